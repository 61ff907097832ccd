"""What training yields, and the file that holds it."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from nodulecad.errors import ConfigurationError
from nodulecad.radiograph.scale_space.candidate_selection import Selector
from nodulecad.radiograph.scale_space.classification import Classifier

WEIGHTS_FILE = "scale-space.npz"


@dataclass(frozen=True, kw_only=True, eq=False)
class Weights:
    """One trained scheme.

    Attributes:
        selector: None in the schemes without selection.
        segments: Whether features are measured within segmented outlines, or within enlarged blobs.
        trained_on: Fingerprints of the training images, by which an evaluation recognises them.
    """

    selector: Selector | None
    segments: bool
    classifier: Classifier
    trained_on: frozenset[str] = frozenset()

    def save(self, path: Path) -> None:
        arrays = _as_arrays("classifier", self.classifier)
        if self.selector:
            arrays |= _as_arrays("selector", self.selector.classifier) | {
                "threshold": self.selector.threshold
            }
        np.savez_compressed(path, segments=self.segments, trained_on=sorted(self.trained_on), **arrays)

    @classmethod
    def load(cls, path: Path) -> "Weights":
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                selector = None
                if "threshold" in arrays:
                    first = _from_arrays("selector", arrays)
                    selector = Selector(classifier=first, threshold=float(arrays["threshold"]))
                return cls(
                    selector=selector,
                    segments=bool(arrays["segments"]),
                    classifier=_from_arrays("classifier", arrays),
                    trained_on=frozenset(arrays["trained_on"].tolist()),
                )
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ConfigurationError(f"{path.name} does not hold scale-space weights") from error


def _as_arrays(prefix: str, classifier: Classifier) -> dict[str, Any]:
    arrays = {field.name: getattr(classifier, field.name) for field in fields(Classifier)}
    # Scaled samples need three digits at most, and are nearly all of the file.
    arrays |= {name: arrays[name].astype(np.float16) for name in ("nodules", "others")}
    return {f"{prefix}_{name}": array for name, array in arrays.items()}


def _from_arrays(prefix: str, stored: Any) -> Classifier:
    arrays = {field.name: stored[f"{prefix}_{field.name}"] for field in fields(Classifier)}
    if any(np.isnan(each).any() for each in arrays.values()):
        raise ValueError("No blob would pass, and every image would look clear")
    return Classifier(**arrays | {name: arrays[name].astype(np.float32) for name in ("nodules", "others")})
