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
    """The scores, in rising order, of every mark that a method made on ``images`` normal images.

    Attributes:
        weights: A digest of those that gave the scores. Earlier releases wrote none.
        earlier_models: The names that the same weights had with other operating points.
    """

    images: int
    scores: NDArray[np.float64]
    weights: str | None = None
    earlier_models: tuple[str, ...] = ()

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
            scores = np.array(stored["scores"], np.float64)
            rises_within_range = np.all(np.diff([0, *scores, 1]) >= 0)
            if not (stored["images"] >= 1 and rises_within_range):
                raise ValueError("It would hide marks, and leave images looking clear")
            return cls(
                images=stored["images"],
                scores=scores,
                weights=stored.get("weights"),
                earlier_models=tuple(stored.get("earlier_models", ())),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise ConfigurationError(f"The model file {path} is damaged") from error

    def save(self, path: Path) -> None:
        stored = {"format": _FORMAT, **vars(self), "scores": self.scores.round(6).tolist()}
        path.write_text(json.dumps(stored) + "\n")

    def false_marks(self, scores: ArrayLike) -> NDArray[np.float64]:
        """For each score, the marks per normal image that score at least as high."""
        below = np.searchsorted(self.scores, np.round(np.asarray(scores, np.float64), 6), side="left")
        return np.asarray((len(self.scores) - below) / self.images, np.float64)

    def threshold(self, false_marks_per_image: float) -> float:
        """An operating point shows the marks that score above this."""
        counts = np.arange(1, len(self.scores) + 1)
        allowed = int(np.sum(counts / self.images <= false_marks_per_image))
        return float(self.scores[-allowed - 1]) if allowed < len(self.scores) else 0.0
