"""Operating points from a site's own normal images: what they change, and the folder that holds them."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.proportions import Share
from nodulecad.radiograph.detection import save_operating_points
from nodulecad.radiograph.markers import Method
from nodulecad.radiograph.operating_points import OperatingPoints

FEWEST_NORMALS = 100
"""High confidence then rests on five marks, and the usual operating point on fifty."""

PARTLY_SEEN = "partly seen or forced"
"""The service keeps the candidates of such an image only if one is shown, so it would bias the points."""

_RESAMPLES = 1000


@dataclass(kw_only=True)
class Normals:
    """The scores of every candidate in each normal image, and how many images were left out, by cause."""

    scores: list[tuple[float, ...]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    _seen: set[tuple[float, ...]] = field(default_factory=set)

    def add(self, scores: Sequence[float]) -> None:
        """The same scores twice are the same picture under another name."""
        if scores and tuple(scores) in self._seen:
            self.left_out["copies of another image"] += 1
        else:
            self._seen.add(tuple(scores))
            self.scores.append(tuple(scores))

    def measure(self) -> OperatingPoints:
        if len(self.scores) < FEWEST_NORMALS:
            raise InvalidInputError(
                f"Operating points need {FEWEST_NORMALS} normal images, and there are {len(self.scores)}"
            )
        return OperatingPoints.measure(self.scores)

    def threshold_interval(self, false_marks_per_image: float) -> tuple[float, float]:
        """95%, from resamples of the images, since one image's marks come together."""
        rng, images = np.random.default_rng(0), len(self.scores)
        scores = np.concatenate(self.scores)
        order = np.argsort(scores)
        scores, owners = scores[order], np.repeat(np.arange(images), list(map(len, self.scores)))[order]
        draws = (np.bincount(rng.integers(images, size=images), minlength=images) for _ in range(_RESAMPLES))
        resampled = (OperatingPoints(images=images, scores=np.repeat(scores, each[owners])) for each in draws)
        low, high = np.percentile([each.threshold(false_marks_per_image) for each in resampled], (2.5, 97.5))
        return float(low), float(high)


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What one operating point does to the normal images. Marks that score above ``threshold`` are shown."""

    threshold: float
    marks_per_image: float
    flagged: Share

    @classmethod
    def of(cls, points: OperatingPoints, false_marks_per_image: float, normals: Normals) -> Self:
        threshold = points.threshold(false_marks_per_image)
        return cls(
            threshold=threshold,
            marks_per_image=float(np.sum(np.concatenate(normals.scores) > threshold)) / len(normals.scores),
            flagged=share_above([max(scores, default=0) for scores in normals.scores], threshold),
        )


def share_above(suspicions: Sequence[float], threshold: float) -> Share:
    return Share.of(sum(suspicion > threshold for suspicion in suspicions), len(suspicions))


def write_models_folder(
    out: Path, points: OperatingPoints, method: Method, models: Path | None, same_scores: Sequence[str]
) -> None:
    """The site's own files in ``models`` go along, so that ``out`` can take that folder's place."""
    out.mkdir(parents=True, exist_ok=True)
    for file in models.iterdir() if models else ():
        if file.is_file():
            shutil.copyfile(file, out / file.name)
    save_operating_points(replace(points, earlier_models=tuple(same_scores)), method, out)
