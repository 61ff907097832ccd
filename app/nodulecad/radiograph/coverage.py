"""Whether the whole of both lungs can be seen. Only then does an image without marks count as clear.

The limits lie just beyond nearly all the images of NIH's ``train`` split and of Hannover's bedside chests.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.chest import FIELD_MM, Chest
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.image_quality import detail_fault, flat_areas, flat_shade
from nodulecad.radiograph.lung_fields import LEFT, LUNGS_SIZE, RIGHT, Lungs, convex_hull

Region = NDArray[np.bool_]
Edge = Literal["top", "base", "outer edge"]

_FINE_SIZE = 384
_MM_PER_PX = FIELD_MM / LUNGS_SIZE
_CENTRES = (np.indices((LUNGS_SIZE, LUNGS_SIZE)).T + 0.5).copy() * _MM_PER_PX
"""(rows, columns, 2): the (x, y) of each pixel of the lung mask."""

_MOST_FLAT_LUNG = 0.05
"""Of either lung field."""

_MOST_FLAT_THORAX = 0.10
"""Of both lung fields and what lies between them, since the heart hides lung too."""

_CUTS: tuple[tuple[Edge, float, float], ...] = (
    ("top", 6, 40),
    ("outer edge", 6, 60),
    ("base", 6, 42),
    # The segmenter tends to round a lung off above the picture's lower edge, as if it saw a diaphragm.
    ("base", 11, 52),
    ("base", 17, 72),
)
"""A lung is cut off where it comes within so many mm of the picture's end, along so many mm.

A clipped costophrenic angle is shorter.
"""


@dataclass(frozen=True, kw_only=True)
class BlindSpot:
    """A part of one lung or both (``RIGHT``, ``LEFT``) that cannot be judged."""

    part: Edge | Literal["part", "detail"]
    lungs: tuple[int, ...]
    cause: str

    def sentence(self, *, sides_known: bool) -> str:
        where = "both lungs" if len(self.lungs) > 1 else "one lung"
        if sides_known and len(self.lungs) == 1:
            where = "the right lung" if self.lungs == (RIGHT,) else "the left lung"
        subject = "Part" if self.part == "part" else f"The {self.part}"
        return f"{subject} of {where} was not assessed: it is {self.cause}"


def blind_spots(chest: Chest) -> tuple[BlindSpot, ...]:
    """What is cut off, saturated, black, blank, noisy or blurred. Disease is none of these."""
    fine = chest.sample(_FINE_SIZE)
    field = np.asarray(cv2.resize(fine, chest.lungs.shape, interpolation=cv2.INTER_AREA), np.float32)
    pictured = chest.shows(_CENTRES)
    lungs = chest.lungs * pictured
    thorax = _hull(lungs) & pictured
    flat = flat_areas(field)

    if clipped := _clipped(field, flat, lungs, thorax):
        return (clipped, *_cut_off(lungs, ~pictured))
    # A collimator or a painted area ends the picture as its edge does.
    return (*_without_detail(fine, lungs, thorax & ~flat), *_cut_off(lungs, ~pictured | flat))


def _clipped(field: Picture, flat: Region, lungs: Lungs, thorax: Region) -> BlindSpot | None:
    sides = tuple(side for side in (RIGHT, LEFT) if _share(flat, lungs == side) > _MOST_FLAT_LUNG)
    if not sides and _share(flat, thorax) > _MOST_FLAT_THORAX:
        sides = (RIGHT, LEFT)
    return BlindSpot(part="part", lungs=sides, cause=flat_shade(field[flat & thorax])) if sides else None


def _without_detail(fine: Picture, lungs: Lungs, thorax: Region) -> Iterator[BlindSpot]:
    left, _, width, _ = cv2.boundingRect(lungs)
    right_half = np.arange(LUNGS_SIZE) < left + width / 2
    halves = {RIGHT: thorax & right_half, LEFT: thorax & ~right_half}
    faults = dict(zip(halves, detail_fault(fine, list(halves.values())), strict=True))
    for cause in dict.fromkeys(filter(None, faults.values())):
        yield BlindSpot(part="detail", lungs=tuple(s for s in faults if faults[s] == cause), cause=cause)


def _cut_off(lungs: Lungs, blank: Region) -> Iterator[BlindSpot]:
    cut: dict[Edge, set[int]] = {}
    for edge, within_mm, along_mm in _CUTS:
        for side in (RIGHT, LEFT):
            # Turned so that the edge in question is the lower one.
            quarters = {"base": 0, "top": 2, "outer edge": 1 if side == RIGHT else 3}[edge]
            lung, end = np.rot90((lungs == side) & ~blank, quarters), np.rot90(blank, quarters)
            touching = (lung[:-1] & _reaching_up(end[1:], round(within_mm / _MM_PER_PX))).any(axis=0)
            if touching.sum() * _MM_PER_PX > along_mm:
                cut.setdefault(edge, set()).add(side)
    for edge, sides in cut.items():
        yield BlindSpot(part=edge, lungs=tuple(sorted(sides)), cause="cut off")


def _reaching_up(region: Region, rows: int) -> Region:
    """Where the region holds a pixel or one of those below it, so many rows in all."""
    return np.asarray(cv2.dilate(region.view(np.uint8), np.ones((rows, 1), np.uint8), anchor=(0, 0)) > 0)


def _hull(lungs: Lungs) -> Region:
    hull = np.zeros_like(lungs)
    if lungs.any():
        cv2.fillConvexPoly(hull, convex_hull(lungs), (1,))
    return hull > 0


def _share(marked: Region, region: Region) -> float:
    return float(marked[region].mean()) if region.any() else 0.0
