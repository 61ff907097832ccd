"""Finding, naming and running trained weights."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from nodulecad import __version__
from nodulecad.errors import ConfigurationError
from nodulecad.resources import shipped_folder


def model_file(name: str, folder: Path | None = None) -> Path:
    """The file in a site's own folder where it is there, else the shipped one."""
    if folder is not None and not folder.is_dir():
        raise ConfigurationError(f"The models folder {folder} does not exist")
    for place in (folder, shipped_folder("models")):
        if place is not None and (place / name).is_file():
            return place / name
    raise ConfigurationError(f"The model file {name} is missing")


def digest(files: Iterable[Path], release: str = __version__) -> str:
    """A short name that changes whenever one of the files does, or the release that runs them."""
    sha = hashlib.sha256(release.encode())
    for file in files:
        sha.update(file.read_bytes())
    return sha.hexdigest()[:10]


def run_network(file: Path, planes: NDArray[np.float32]) -> NDArray[np.float32]:
    """An ONNX network's output for one input of shape (channels, [slices,] rows, columns)."""
    (output,) = load_network(file).run(None, {"input": planes[np.newaxis]})
    if np.isnan(output).any():  # NaN passes no threshold, so it would read as "no nodule".
        raise ConfigurationError(f"The model file {file.name} gives values that are not numbers")
    return np.asarray(output[0], np.float32)


def load_network(file: Path) -> onnxruntime.InferenceSession:
    return _session(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _session(file: Path, _written: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Cores are used by running one image on each, which scales better than threads within an image.
    options.intra_op_num_threads = 1
    # A plan is kept for every input shape, and shapes differ from chest to chest.
    options.enable_mem_pattern = False
    try:
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise ConfigurationError(f"The model file {file} is damaged") from error
