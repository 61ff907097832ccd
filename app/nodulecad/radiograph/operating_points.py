"""From scores to false marks per image, as measured on normal images."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodulecad.errors import ConfigurationError

_FORMAT = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class OperatingPoints:
    """The scores, in rising order, of every mark that a method made on ``images`` normal images."""

    images: int
    scores: NDArray[np.float64]

    @classmethod
    def measure(cls, scores_per_normal_image: Sequence[ArrayLike]) -> "OperatingPoints":
        scores = np.concatenate([np.asarray(scores, np.float64) for scores in scores_per_normal_image])
        return cls(images=len(scores_per_normal_image), scores=np.sort(scores))

    @classmethod
    def load(cls, path: Path) -> "OperatingPoints":
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] != _FORMAT:
                raise ConfigurationError(f"{path.name} was written by a later release")
            return cls(images=stored["images"], scores=np.array(stored["scores"], np.float64))
        except (KeyError, TypeError, ValueError) as error:
            raise ConfigurationError(f"The model file {path} is damaged") from error

    def save(self, path: Path) -> None:
        scores = self.scores.round(6).tolist()
        path.write_text(json.dumps({"format": _FORMAT, "images": self.images, "scores": scores}) + "\n")

    def false_marks(self, scores: ArrayLike) -> NDArray[np.float64]:
        """For each score, the marks per normal image that score at least as high."""
        below = np.searchsorted(self.scores, np.round(np.asarray(scores, np.float64), 6), side="left")
        return np.asarray((len(self.scores) - below) / self.images, np.float64)
