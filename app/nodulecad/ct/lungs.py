"""The lungs in a CT volume: where they are, and a marker's side and likely lobe."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from nodulecad.ct.findings import Side
from nodulecad.ct.grid import Grid, Levels, level, resample
from nodulecad.ct.lists import Lobe
from nodulecad.ct.marks import Floats
from nodulecad.ct.volume import Volume

STEP_MM = 3.0
Mask = NDArray[np.bool_]

_MOST_CELLS = 16_000_000
_TISSUE = level(-400)
# Vessels and alveolar walls lift lung above the gas in bowel, sinuses and the room.
_DENSER_THAN_GAS = level(-940)
_LEAST_CORE_ML = 10
_LEAST_PARENCHYMA_SHARE = 0.6
# Emphysema leaves less, but no pocket of gas that has any is this large.
_LARGE_CORE_ML, _LEAST_SHARE_IF_LARGE = 500, 0.1
_LEAST_OPEN_LUNG_MM2 = 1500
_SMALLEST_BODY_PART = 1 / 12
_MIDLINE_REACH_MM = 60
# Lobes need a lung's height, so it must taper to this share of its widest plane at both ends.
_TAPERED = 0.3
_LESION_REACH, _PLEURA_MM = 0.6, 7.0
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, kw_only=True, eq=False)
class Lungs:
    """Aerated lung on a coarse grid over the whole volume.

    Attributes:
        levels: The volume on that grid.
        rim: The cells of ``mask`` that the edge of the field of view cuts.
        imaged: For each plane, whether there are slices; false in a gap, where ``mask`` is interpolated.
        midline: The x that parts the two lungs.
    """

    grid: Grid
    levels: Levels
    mask: Mask
    rim: Mask
    imaged: Mask
    midline: float

    @classmethod
    def find(cls, volume: Volume) -> Self | None:
        """The large pockets within the body that are as dense as lung, or None if there is none."""
        crowding = np.prod(Grid.spanning(volume, STEP_MM).shape) / _MOST_CELLS
        grid = Grid.spanning(volume, STEP_MM * max(1.0, float(np.cbrt(crowding))))
        levels = resample(volume, grid)
        depths = grid.points(np.outer(np.arange(len(levels)), [1, 0, 0])) @ volume.normal
        imaged = np.ones(len(levels), np.bool_)
        for start, end in volume.gaps:
            imaged &= (depths < start + grid.step / 2) | (depths > end - grid.step / 2)
        body, air, rim = np.stack([_body_air_and_rim(plane, grid.step) for plane in levels], axis=1)
        mask = _lung_pockets(air, levels, grid.step)
        if not mask[imaged].any():
            return None

        # The sagittal plane with the least lung, among those near the middle of the body.
        columns = np.arange(grid.shape[2])
        middle = np.average(columns, weights=body[mask.any(axis=(1, 2))].sum(axis=(0, 1)))
        profile = mask.sum(axis=(0, 1))
        off_centre = (columns - middle) * grid.step / _MIDLINE_REACH_MM
        column = int(np.argmin(profile / profile.max() + off_centre**2))
        midline = float(grid.points([grid.shape[0] / 2, grid.shape[1] / 2, column])[0])
        return cls(grid=grid, levels=levels, mask=mask, rim=rim & mask, imaged=imaged, midline=midline)

    @cached_property
    def points(self) -> Floats:
        """(n, 3): the patient coordinates of each cell of lung."""
        return self.grid.points(np.argwhere(self.mask))

    @cached_property
    def by_side(self) -> dict[Side, Floats]:
        right = self.points[:, 0] < self.midline
        return {"right": self.points[right], "left": self.points[~right]}

    @cached_property
    def areas(self) -> Floats:
        """Of lung in each plane, in mm²; 0 in a gap."""
        return np.asarray(self.mask.sum(axis=(1, 2)) * self.imaged * self.grid.step**2)

    @cached_property
    def end_areas(self) -> tuple[float, float]:
        """In mm², where the slices end within the lungs, at the feet and at the head. 0 where they go on."""
        first, last = np.flatnonzero(self.areas)[[0, -1]]
        seen = np.pad(self.imaged, 1)
        return (0.0 if seen[first] else self.areas[first], 0.0 if seen[last + 2] else self.areas[last])

    def millilitres(self, side: Side | None = None) -> float:
        """Of one lung, or of both."""
        return len(self.by_side[side] if side else self.points) * self.grid.step**3 / 1000

    def near(self, point: Floats, mm: float) -> bool:
        """Whether there is aerated lung within that distance."""
        centre, reach = self.grid.indices(point), mm / self.grid.step
        low, high = (np.ceil(centre + side * reach).astype(int).clip(min=0) for side in (-1, 1))
        cells = np.argwhere(self.mask[tuple(map(slice, low, high))]) + low
        return bool((np.linalg.norm(cells - centre, axis=1) <= reach).any())

    def adjoin(self, centre: Floats, diameter_mm: float) -> bool:
        """Whether a lesion may lie in the lungs. It is no aerated lung itself, and may sit on the pleura."""
        return self.near(centre, _LESION_REACH * diameter_mm + _PLEURA_MM)

    def touch(self, points: Floats) -> bool:
        """Whether any of a lesion's (n, 3) points lies in or beside aerated lung."""
        cells = np.rint(self.grid.indices(points)).astype(int).clip(0, np.subtract(self.grid.shape, 1))
        return bool(self._widened[tuple(cells.T)].any())

    def side(self, point: Floats) -> Side:
        return "right" if point[0] < self.midline else "left"

    def lobe(self, point: Floats) -> Lobe | None:
        """An estimate, from where the fissures usually run. None if the series ends within the lungs.

        The oblique fissure falls from three quarters of the lung's height at the back to its base near the
        front. The horizontal fissure lies at half its height.
        """
        side = self.side(point)
        if side not in self._boxes:
            return None
        low, high = self._boxes[side]
        _, back, up = (point - low) / np.maximum(high - low, STEP_MM)
        if up < 0.85 * back - 0.1:
            return "RLL" if side == "right" else "LLL"
        return "LUL" if side == "left" else "RUL" if up > 0.5 else "RML"

    @cached_property
    def _widened(self) -> Mask:
        return np.asarray(ndimage.maximum_filter(self.mask, 3))

    @cached_property
    def _boxes(self) -> dict[Side, Floats]:
        """Each lung's lowest and highest coordinates."""
        if max(self.end_areas) > _TAPERED * self.areas.max():
            return {}
        return {side: np.percentile(own, [1, 99], axis=0) for side, own in self.by_side.items() if len(own)}


_FOUND: WeakKeyDictionary[Volume, Lungs | None] = WeakKeyDictionary()


def lungs_of(volume: Volume) -> Lungs | None:
    """``Lungs.find``, once for all the steps that look at a volume. Its voxels must not change after that."""
    if volume not in _FOUND:
        _FOUND[volume] = Lungs.find(volume)
    return _FOUND[volume]


def _body_air_and_rim(plane: Levels, step: float) -> Mask:
    """In one plane: the body's convex hull, its air that may be lung, and where that meets the outside."""
    thin = (plane < _TISSUE).astype(np.uint8)
    # The opening cuts the couch's thin shell, whose inside would pass for lung.
    tissue = cv2.morphologyEx(1 - thin, cv2.MORPH_OPEN, _SQUARE)
    body = np.zeros_like(thin)
    if outlines := cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        areas = np.array([cv2.contourArea(outline) for outline in outlines])
        large = [
            outlines[each] for each in np.flatnonzero(areas >= areas.max() * _SMALLEST_BODY_PART).tolist()
        ]
        cv2.fillConvexPoly(body, cv2.convexHull(np.concatenate(large)), (1,))
    air = thin & body
    rim = (cv2.dilate(thin & (1 - body), _SQUARE, borderValue=(1,)) > 0) & (air > 0)

    # A pocket that is open to the outside is a fold of the skin, or a lung that the field of view cuts.
    count, labels = cv2.connectedComponents(air, connectivity=4)
    core = cv2.erode(air, _SQUARE, iterations=2) > 0
    lung_like = np.bincount(labels[core & (plane > _DENSER_THAN_GAS)], minlength=count)
    large_lung = lung_like > np.maximum(
        _LEAST_OPEN_LUNG_MM2 / step**2, np.bincount(labels[core], minlength=count) / 2
    )
    kept = large_lung | (np.bincount(labels[rim], minlength=count) == 0)
    kept[0] = False
    return np.stack([body > 0, kept[labels], rim])


def _lung_pockets(air: Mask, levels: Levels, step: float) -> Mask:
    """Judged by their cores, since the blurred edge of any pocket is as dense as lung."""
    labels, count = ndimage.label(air)
    core = np.stack([cv2.erode(plane, _SQUARE) for plane in air.view(np.uint8)]) > 0
    above_and_below = np.pad(air, ((1, 1), (0, 0), (0, 0)))
    core &= above_and_below[2:] & above_and_below[:-2]
    core_ml, parenchyma_ml = (
        np.bincount(labels[cells], minlength=count + 1) * step**3 / 1000
        for cells in (core, core & (levels > _DENSER_THAN_GAS))
    )
    least_share = np.where(core_ml > _LARGE_CORE_ML, _LEAST_SHARE_IF_LARGE, _LEAST_PARENCHYMA_SHARE)
    return np.asarray(((core_ml >= _LEAST_CORE_ML) & (parenchyma_ml > least_share * core_ml))[labels])
