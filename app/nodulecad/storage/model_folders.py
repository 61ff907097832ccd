"""Copies of a site's model files, in DATA_DIR, where every process finds them and nothing changes them."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from nodulecad.resources import shipped_folder
from nodulecad.storage.files import FileStore, disk_faults

_FOLDER = "models"
_WEIGHTS = (".onnx", ".npz", ".json")


def replacing_files(folder: Path) -> list[Path]:
    """Those of its files that take the place of a shipped one."""
    names = sorted(file.name for file in shipped_folder("models").iterdir() if file.suffix in _WEIGHTS)
    return [folder / name for name in names if (folder / name).is_file()]


def folder_name(files: Sequence[Path]) -> str | None:
    """What their copy goes by. It is the same wherever the same files lie."""
    sha = hashlib.sha256()
    for file in files:
        sha.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return sha.hexdigest()[:16] if files else None


def kept_folder(store: FileStore, name: str) -> Path:
    return store.root / _FOLDER / name


def keep_folder(store: FileStore, files: Sequence[Path]) -> str | None:
    """Copy them, unless that has been done before, and return the copy's name."""
    name = folder_name(files)
    if name is None or (folder := kept_folder(store, name)).is_dir():
        return name
    unfinished = folder.with_name(f".{uuid.uuid4().hex}")
    with disk_faults():
        try:
            unfinished.mkdir(0o700, parents=True)
            for file in files:
                store.sync(Path(shutil.copyfile(file, unfinished / file.name)))
            unfinished.rename(folder)
        except OSError:
            if not folder.is_dir():  # Else another process was quicker.
                raise
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
    store.sync(folder)
    return name


def kept_files(store: FileStore) -> Iterator[Path]:
    return store.root.glob(f"{_FOLDER}/[!.]*/*")
