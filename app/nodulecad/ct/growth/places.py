"""One place in two scans, lined up by the vessels and pleura around it, and how the two differ there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft, ndimage

from nodulecad.ct.lungs import Mask
from nodulecad.ct.marks import Floats
from nodulecad.ct.volume import Volume

LEAST_LIKENESS = 0.5
"""From which a place counts as found."""

_SURROUNDINGS_CELLS = 9
_SEARCH_CELLS = 5
_SEARCH_STEP_MM = 1.5
_CELLS_PER_RADIUS = 8
# The pleura is far brighter than vessels, but cannot show a slide along itself.
_VESSEL_RANGE_HU = (-1000, -450)
_NODULE_WEIGHT = 0.25
"""Beside its surroundings. Enough to settle a slide, and too little to draw a new nodule onto a vessel."""
_LEAST_SEEN_SHARE = 0.5
_SHIFT_COST_PER_CELL = 0.01
_MARGIN_CELLS, _SHELL_CELLS = 3.0, 7
_LUNG_HU, _TISSUE_HU = -850, 0
_CORE = 0.6
_LEAST_CONTRAST_HU = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class MatchedPlace:
    """A ball in one scan, and its centre in the other.

    Attributes:
        jacobian: From a step in the one to that step in the other.
        likeness: The correlation of its surroundings in the two.
    """

    own: Volume
    other: Volume
    centre: Floats
    radius_mm: float
    other_centre: Floats
    jacobian: Floats
    likeness: float

    @classmethod
    def find(
        cls, own: Volume, other: Volume, centre: Floats, radius_mm: float, expected: Floats, jacobian: Floats
    ) -> Self:
        """Search within some 7 mm of where it is ``expected``."""
        step = max(_SEARCH_STEP_MM, radius_mm / _CELLS_PER_RADIUS)
        reach = int(radius_mm / step) + _SURROUNDINGS_CELLS
        near, wide = step * _cube(reach), step * _cube(reach + _SEARCH_CELLS)
        template, searched = own.sample(centre + near), other.sample(expected + wide @ jacobian.T)
        distances = np.linalg.norm(near, axis=-1)
        is_around = (distances > radius_mm + step if radius_mm else True) & (distances <= reach * step)
        is_seen = is_around & ~np.isnan(template)
        shift, likeness = np.zeros(3), 0.0
        if is_seen.sum() > _LEAST_SEEN_SHARE * is_around.sum():
            is_within = (distances <= radius_mm + 2 * step) & ~np.isnan(template)
            vessels = _vessels(template), _vessels(searched)
            around = _correlations(*vessels, is_seen)
            within = _correlations(*vessels, is_within) if radius_mm and is_within.any() else 0
            shift, likeness = _peak(around + _NODULE_WEIGHT * within, around)
        return cls(
            own=own,
            other=other,
            centre=centre,
            radius_mm=radius_mm,
            other_centre=expected + jacobian @ (step * shift),
            jacobian=jacobian,
            likeness=likeness,
        )

    @property
    def is_covered(self) -> bool:
        """Whether both scans hold all of the ball, with no slice missing."""
        ends = (self.radius_mm + 1) * _cube(1).reshape(-1, 3)
        return all(
            volume.covers(centre + ends) and not np.isnan(volume.sample(centre + ends)).any()
            for volume, centre in ((self.own, self.centre), (self.other, self.other_centre))
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Subtraction:
    """One scan less the other around a place. It needs no outline, and blur does not change its sum.

    Attributes:
        own: (x, y, z) HU, slightly smoothed; ``other`` likewise.
        distances: Of each cell from the centre, in mm.
        nodule_radius_mm: Of a sphere of the nodule's volume; ``radius_mm`` reaches its furthest point.
    """

    own: Floats
    other: Floats
    distances: Floats
    step: float
    radius_mm: float
    nodule_radius_mm: float

    @classmethod
    def at(cls, place: MatchedPlace, nodule_radius_mm: float = 0) -> Self:
        """A nodule turns with the lung around it, but does not stretch with it."""
        step = max(1.0, place.radius_mm / _CELLS_PER_RADIUS)
        offsets = step * _cube(int(place.radius_mm / step + _MARGIN_CELLS) + _SHELL_CELLS)
        left, _, right = np.linalg.svd(place.jacobian)
        distances = np.linalg.norm(offsets, axis=-1)
        within = offsets * np.minimum(1, place.radius_mm / np.maximum(distances, 1e-6))[..., None]
        steps = within @ (left @ right).T + (offsets - within) @ place.jacobian.T
        own, other = place.own.sample(place.centre + offsets), place.other.sample(place.other_centre + steps)
        is_unseen = np.isnan(own + other)
        own, other = (ndimage.gaussian_filter(np.where(is_unseen, _LUNG_HU, hu), 0.8) for hu in (own, other))
        return cls(
            own=own,
            other=other,
            distances=distances,
            step=step,
            radius_mm=place.radius_mm,
            nodule_radius_mm=nodule_radius_mm,
        )

    @property
    def blur_difference_mm(self) -> float:
        """Within the axial plane, as the standard deviation of the Gaussian that makes one the other."""
        return float(self.step * np.sqrt(2 * abs(self._fit[1][-1])))

    def gained_mm3(self, least_hu: float) -> float:
        """What the ball holds more than in the other scan, as dense as its core or ``least_hu``."""
        edge = self.radius_mm + _MARGIN_CELLS * self.step
        window = ((edge - self.distances) / (2 * self.step) + 0.5).clip(0, 1)
        core = max(least_hu, *(float(np.median(hu[self._core])) for hu in (self.own, self.other)))
        return float((window * self._fit[0]).sum() * self.step**3 / max(core - self._lung_hu, 1))

    @property
    def shared_contrast(self) -> float:
        """How much of the core's density over lung the other scan has there: 1 for all, 0 for plain lung."""
        contrast = np.median(self.own[self._core]) - self._lung_hu
        return float(1 - np.median(self._fit[0][self._core]) / max(contrast, _LEAST_CONTRAST_HU))

    @cached_property
    def _core(self) -> Mask:
        return np.asarray(self.distances <= max(_CORE * self.nodule_radius_mm, self.step))

    @cached_property
    def _shell(self) -> Mask:
        inner = self.radius_mm + _MARGIN_CELLS * self.step
        return np.asarray(
            (self.distances > inner) & (self.distances < inner + (_SHELL_CELLS - 1) * self.step)
        )

    @cached_property
    def _lung_hu(self) -> float:
        return float(np.percentile(self.own[self._shell], 25))

    @cached_property
    def _fit(self) -> tuple[Floats, Floats]:
        """The difference less what breath, shift and blur explain around the ball, and their weights."""
        mean = (self.own + self.other) / 2
        aeration = ((_TISSUE_HU - np.maximum(self.own, self.other)) / (_TISSUE_HU - _LUNG_HU)).clip(0, 1)
        along_x, along_y, along_z = (ndimage.correlate1d(mean, [1, -2, 1], axis) for axis in range(3))
        causes = np.stack([aeration, *np.gradient(mean), along_z, along_x + along_y], axis=-1)
        difference = self.own - self.other
        weights = np.linalg.lstsq(causes[self._shell], difference[self._shell])[0]
        return difference - causes @ weights, weights


def _cube(reach: int) -> Floats:
    """(x, y, z, 3): whole steps from -reach to reach."""
    return np.moveaxis(np.indices((2 * reach + 1,) * 3, dtype=np.float64), 0, -1) - reach


def _vessels(hu: Floats) -> Floats:
    return np.asarray(ndimage.gaussian_filter(np.nan_to_num(hu, nan=_LUNG_HU), 0.6).clip(*_VESSEL_RANGE_HU))


def _correlations(template: Floats, searched: Floats, cells: Mask) -> Floats:
    """Pearson's, over these cells, for each position of the template within what is searched."""
    shape = [fft.next_fast_len(side, real=True) for side in searched.shape]
    weights = cells.astype(np.float64)
    centred = weights * (template - np.average(template, weights=weights))
    values, squares, of_template, of_weights = (
        fft.rfftn(each, shape) for each in (searched, searched**2, centred, weights)
    )

    def sums(one: Floats, other: Floats) -> Floats:
        return np.asarray(fft.irfftn(one * other.conj(), shape)[(slice(2 * _SEARCH_CELLS + 1),) * 3])

    spread = sums(squares, of_weights) - sums(values, of_weights) ** 2 / weights.sum()
    # One HU of noise in each cell keeps flat surroundings from matching.
    return np.asarray(
        sums(values, of_template) / np.sqrt((spread + weights.sum()) * (centred**2 + weights).sum())
    )


def _peak(correlations: Floats, likeness: Floats) -> tuple[Floats, float]:
    """Its offset from the middle, refined by a parabola, and the likeness there. One on the edge is none."""
    shifts = _cube(_SEARCH_CELLS)
    favoured = correlations - _SHIFT_COST_PER_CELL * np.linalg.norm(shifts, axis=-1)
    best = np.array(np.unravel_index(favoured.argmax(), favoured.shape))
    shift, height = shifts[tuple(best)], float(correlations[tuple(best)])
    if np.abs(shift).max() == _SEARCH_CELLS:
        return np.zeros(3), 0.0
    before, after = (correlations[tuple((best + side * np.eye(3, dtype=int)).T)] for side in (-1, 1))
    return shift + ((after - before) / np.maximum(2 * (2 * height - before - after), 1e-6)).clip(
        -0.5, 0.5
    ), float(likeness[tuple(best)])
