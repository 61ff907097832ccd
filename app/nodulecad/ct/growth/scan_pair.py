"""Two scans that have been registered, and whether they are of the same lungs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from nodulecad.ct.growth.changes import Point
from nodulecad.ct.growth.places import MatchedPlace, Subtraction
from nodulecad.ct.growth.registration import Registration
from nodulecad.ct.lungs import Lungs, lungs_of
from nodulecad.ct.marks import Floats
from nodulecad.ct.volume import Volume
from nodulecad.errors import NotAnalysableError

SAME_LUNGS_LIKENESS = 0.65
_PROBES, _FEWEST_PROBES = 16, 6
# Any two chests are alike at the pleura, so the probes keep to where there are only vessels.
_PROBE_DEPTH_MM = 10
_LEAST_LUNG_HEIGHT_MM = 40
_LANDMARK_STEP_MM = 15


@dataclass(frozen=True, kw_only=True, eq=False)
class ScanPair:
    """Attributes:
    registration: From the later scan to the earlier.
    likeness: The median correlation of the vessels at places spread over the lungs.
    blur_difference_mm: Between their kernels, as the images show it.
    """

    later: Volume
    earlier: Volume
    lungs: Lungs
    registration: Registration
    likeness: float = 0
    blur_difference_mm: float = 0

    @classmethod
    def of(cls, later: Volume, earlier: Volume) -> Self:
        """Raises ``NotAnalysableError`` where the two have too little lung in common."""
        lungs, earlier_lungs = _lungs(later, "This"), _lungs(earlier, "The earlier")
        pair = cls(
            later=later, earlier=earlier, lungs=lungs, registration=Registration.of(lungs, earlier_lungs)
        )
        probes = [pair.in_earlier(point, 0) for point in pair._probe_points()]
        best = sorted(probes, key=lambda place: -place.likeness)[:_FEWEST_PROBES]
        return replace(
            pair,
            likeness=float(np.median([place.likeness for place in probes])),
            blur_difference_mm=float(np.median([Subtraction.at(place).blur_difference_mm for place in best])),
        )

    @property
    def lungs_match(self) -> bool:
        return self.likeness >= SAME_LUNGS_LIKENESS

    @property
    def thicknesses(self) -> tuple[float, float]:
        return self.later.blur_mm, self.earlier.blur_mm

    def in_earlier(self, point: Floats, radius_mm: float) -> MatchedPlace:
        """For a ball of the later scan."""
        expected, jacobian = self.registration.forward(point[None])[0], self.registration.jacobian(point)
        return MatchedPlace.find(self.later, self.earlier, point, radius_mm, expected, jacobian)

    def in_later(self, point: Floats, radius_mm: float) -> MatchedPlace:
        """For a ball of the earlier scan."""
        expected = self.registration.backward(point[None])[0]
        jacobian = np.asarray(np.linalg.pinv(self.registration.jacobian(expected)))
        return MatchedPlace.find(self.earlier, self.later, point, radius_mm, expected, jacobian)

    def landmarks(self) -> tuple[tuple[Point, Point], ...]:
        """The middle of the lungs at each height, and where that slab lies in the earlier scan."""
        points = self.lungs.points[::7]
        moved, slabs = self.registration.forward(points), points[:, 2] // _LANDMARK_STEP_MM
        return tuple(
            (as_point(points[slabs == slab].mean(axis=0)), as_point(moved[slabs == slab].mean(axis=0)))
            for slab in np.unique(slabs)
        )

    def _probe_points(self) -> Floats:
        grid = self.lungs.grid
        # The closing fills the vessels, which are what is to be looked at.
        filled = ndimage.minimum_filter(ndimage.maximum_filter(self.lungs.mask, 3), 3)
        deep = ndimage.minimum_filter(filled, 2 * round(_PROBE_DEPTH_MM / grid.step) - 1, mode="constant")
        points = np.random.default_rng(0).permutation(grid.points(np.argwhere(deep)))[: 20 * _PROBES]
        moved = self.registration.forward(points)
        shared = [
            point
            for point, there in zip(points, moved, strict=True)
            if self.earlier.locate(there) and self.earlier.covers(there[None], 2 * _PROBE_DEPTH_MM)
        ]
        if len(shared) < _FEWEST_PROBES:
            raise NotAnalysableError("The two scans have too little lung in common")
        return np.array(shared[:_PROBES])


def as_point(position: Floats) -> Point:
    x, y, z = position.round(1).tolist()
    return x, y, z


def _lungs(volume: Volume, which: str) -> Lungs:
    lungs = lungs_of(volume)
    if lungs is None or np.ptp(lungs.points, axis=0).min() < _LEAST_LUNG_HEIGHT_MM:
        raise NotAnalysableError(f"{which} scan holds too little lung")
    return lungs
