"""One list from the searches of several passes. Each breath puts a nodule in another place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct.detection.coverage import AxialChest
from nodulecad.ct.detection.peaks import CtCandidates
from nodulecad.ct.growth.places import LEAST_LIKENESS, MatchedPlace
from nodulecad.ct.marks import Floats
from nodulecad.ct.volume import Volume

_BREATH_MM = 25.0
"""How far a nodule may move from one breath hold to the next."""
_CENTRED_MM = 3.0
_WHOLE_MM = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class _PassMark:
    """A candidate, with the stack that it was found in."""

    volume: Volume
    centre: Floats
    diameter_mm: float
    logit: float

    @property
    def is_whole(self) -> bool:
        return self.volume.covers(self.centre[None], self.diameter_mm / 2 + _WHOLE_MM)

    def is_same_nodule(self, other: "_PassMark") -> bool:
        """By the vessels around the two, so that a second nodule close by is not taken for the first."""
        if np.linalg.norm(self.centre - other.centre) > _BREATH_MM:
            return False
        radius = max(self.diameter_mm, other.diameter_mm) / 2
        place = MatchedPlace.find(self.volume, other.volume, self.centre, radius, other.centre, np.eye(3))
        is_centred = np.linalg.norm(place.other_centre - other.centre) < max(radius / 2, _CENTRED_MM)
        return bool(place.likeness >= LEAST_LIKENESS and is_centred)


def join_passes(chests: Sequence[AxialChest], found: Sequence[CtCandidates]) -> CtCandidates:
    """A later pass adds what the earlier ones may not have seen.

    A nodule that two passes show is kept once, with its better score, in the first that holds it whole.
    """
    marks: list[_PassMark] = []
    for index, (chest, own) in enumerate(zip(chests, found, strict=True)):
        own = own.take(~well_within(chests[:index], own.centres[:, 2], _BREATH_MM))
        unmatched = list(range(len(marks)))
        for centre, diameter, logit in zip(own.centres, own.diameters, own.logits, strict=True):
            mark = _PassMark(volume=chest.volume, centre=centre, diameter_mm=diameter, logit=logit)
            row = next((row for row in unmatched if marks[row].is_same_nodule(mark)), None)
            if row is None:
                marks.append(mark)
                continue
            unmatched.remove(row)
            kept = mark if mark.is_whole and not marks[row].is_whole else marks[row]
            marks[row] = replace(kept, logit=max(mark.logit, marks[row].logit))
    return CtCandidates(
        centres=np.reshape([mark.centre for mark in marks], (-1, 3)),
        diameters=np.array([mark.diameter_mm for mark in marks]),
        logits=np.array([mark.logit for mark in marks]),
    )


def well_within(chests: Sequence[AxialChest], heights: Floats, margin: float) -> NDArray[np.bool_]:
    """Which heights lie in the lungs that one of the passes shows, at least a margin from their ends."""
    low, high = np.reshape([chest.heights for chest in chests], (-1, 2)).T
    return np.asarray(((heights[:, None] >= low + margin) & (heights[:, None] <= high - margin)).any(axis=1))
