"""The places that the second look learns from: lesions, false marks, and things that are round and bright."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.network.thorax import in_thorax
from nodulecad.training.radiograph.fields import Field
from nodulecad.training.radiograph.foreign_bodies import bright_spots

_BOX_TO_LESION = 0.85
"""Boxes are loose."""

_HARDNESS = 0.55
"""A candidate is drawn in proportion to this power of its odds, up to even odds."""

_DISEASED_WEIGHT = 2.0
"""Many real lesions lie in diseased lungs, and disease must not count as a sign of one."""

_PLAIN_SPOT, _STRIKING_SPOT = 0.035, 0.08


class Sort(Enum):
    FALSE_MARK = auto()
    BRIGHT_SPOT = auto()
    """The search has learnt these fields' electrodes, so it does not mark them as it would new ones."""
    DRAWN_DEVICE = auto()
    SIMULATED = auto()
    REAL = auto()

    @property
    def is_lesion(self) -> bool:
        return self in (Sort.SIMULATED, Sort.REAL)


@dataclass(frozen=True, eq=False)
class Sight:
    """A circle (x, y and diameter in mm) in a field, with or without one of its overlays."""

    sort: Sort
    overlay: int | None
    circle: NDArray[np.float64]
    weight: float


def sights_in(field: Field, simulated: NDArray[np.float64], marks: Sequence[Candidates]) -> Iterator[Sight]:
    """For each of the field's overlays: its lesions in mm, and the search's candidates with logits."""
    for circle in field.lesions:
        # Else the few chests that are full of metastases would give most of the real lesions.
        yield Sight(Sort.REAL, None, circle * (1, 1, _BOX_TO_LESION), len(field.lesions) ** -0.5)
    if field.complete:
        spots = bright_spots(field.at_network_size()[0])
        spots = spots.take(in_thorax(spots, field.lungs) & (spots.scores > _PLAIN_SPOT))
        for circle, score in zip(spots.circles, spots.scores, strict=True):
            yield Sight(Sort.BRIGHT_SPOT, None, circle, min(score, _STRIKING_SPOT) - _PLAIN_SPOT)

    for overlay, (drawn, found) in enumerate(zip(simulated, marks, strict=False)):
        hits = _within(found, drawn, 0.35)
        apart = ~_within(found, np.vstack([drawn, field.lesions]), 0.7)
        # Where lesions may lack a box, only what was cleared is known to be none.
        false = apart & (field.complete | _within(found, field.cleared, 0.45))
        weights = np.exp(_HARDNESS * found.scores.clip(max=0))
        for circle, weight, is_hit, is_false in zip(found.circles, weights, hits, false, strict=True):
            if is_hit:
                yield Sight(Sort.SIMULATED, overlay, circle, weight)
            if is_false:
                yield Sight(
                    Sort.FALSE_MARK, overlay, circle, weight * (_DISEASED_WEIGHT if field.diseased else 1)
                )
                yield Sight(Sort.DRAWN_DEVICE, overlay, np.append(circle[:2], min(circle[2], 25)), 1)


def _within(found: Candidates, circles: NDArray[np.float64], diameters: float) -> NDArray[np.bool_]:
    """Which candidates lie within so many diameters of a circle's centre, give or take 2 mm."""
    distances = np.linalg.norm(found.centres[:, np.newaxis] - circles[:, :2], axis=2)
    return np.asarray(((distances < diameters * circles[:, 2] + 2) & (circles[:, 2] > 0)).any(axis=1))
