"""What a search could not assess. Only where that is nothing may an empty list mean "no candidate"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from nodulecad.ct.lungs import Lungs
from nodulecad.ct.volume import Volume

THICKEST_SLICES_MM = 3.2
_COARSEST_PIXEL_MM = 1.5
# The trachea fills up to 4 cm² of the top slice, and the tips of the costophrenic angles are often left out.
_MOST_AT_HEAD_MM2, _MOST_AT_FEET_MM2 = 600, 1500
_MOST_AT_RIM_MM2 = 600
_LEAST_SIDE_SHARE = 0.2
_LEAST_LUNGS_ML = 1000
_BESIDE_LUNGS_MM = 4.0
_SAMPLED_PIXELS = (slice(None), slice(None, None, 16), slice(None, None, 16))


@dataclass(frozen=True, eq=False)
class AxialChest:
    """An axial stack with its lungs."""

    volume: Volume
    lungs: Lungs

    @cached_property
    def heights(self) -> tuple[float, float]:
        """The lowest and highest z of the lungs that it shows."""
        return float(self.lungs.points[:, 2].min()), float(self.lungs.points[:, 2].max())

    @property
    def lacks_bases(self) -> bool:
        return bool(self.lungs.end_areas[0] > _MOST_AT_FEET_MM2)

    @property
    def lacks_apices(self) -> bool:
        return bool(self.lungs.end_areas[1] > _MOST_AT_HEAD_MM2)


def not_assessed(chests: Sequence[AxialChest]) -> tuple[str, ...]:
    """Sentences on what the stacks of one series leave out between them."""
    upwards = sorted(chests, key=lambda chest: chest.heights[0])
    extent = list(_missing_levels(upwards)) or _airless(chests)
    return tuple(dict.fromkeys([*extent, *(each for chest in chests for each in _faults(chest))]))


def _missing_levels(upwards: Sequence[AxialChest]) -> Iterator[str]:
    if max(upwards, key=lambda chest: chest.heights[1]).lacks_apices:
        yield "The upper part of the lungs is not in the series"
    if upwards[0].lacks_bases:
        yield "The lower part of the lungs is not in the series"
    for lower, upper in pairwise(upwards):
        if upper.heights[0] - lower.heights[1] > 2 * lower.lungs.grid.step:
            yield "Slices are missing within the lungs"


def _faults(chest: AxialChest) -> Iterator[str]:
    volume, lungs = chest.volume, chest.lungs
    depths = lungs.points @ volume.normal
    low, high = depths.min() - _BESIDE_LUNGS_MM, depths.max() + _BESIDE_LUNGS_MM
    if any(start < high and low < end for start, end in volume.gaps):
        yield "Slices are missing within the lungs"
    within = (volume.depths > low - volume.slice_step) & (volume.depths < high + volume.slice_step)
    if (np.ptp(volume.voxels[_SAMPLED_PIXELS][within], axis=(1, 2)) == 0).any():
        yield "Some slices within the lungs are blank"

    beside_gap = np.isin(volume.depths[:-1], [start for start, _ in volume.gaps])
    steps = np.diff(volume.depths)[within[:-1] & within[1:] & ~beside_gap]
    if (thickest := steps.max(initial=volume.thickness or 0)) > THICKEST_SLICES_MM:
        yield f"Slices of {thickest:.3g} mm are too thick to show nodules under {2 * thickest:.0f} mm"
    if (pixel := volume.pixel_mm.max()) > _COARSEST_PIXEL_MM:
        yield f"Pixels of {pixel:.2g} mm are too coarse to show small nodules"

    rim = lungs.grid.points(np.argwhere(lungs.rim))
    for side, cells in (("right", rim[:, 0] < lungs.midline), ("left", rim[:, 0] >= lungs.midline)):
        if cells.sum() * lungs.grid.step**2 > _MOST_AT_RIM_MM2:
            yield f"The field of view cuts off part of the {side} lung"


def _airless(chests: Sequence[AxialChest]) -> Iterator[str]:
    """A nodule cannot be seen in lung that has collapsed or filled."""
    millilitres = {
        side: sum(chest.lungs.millilitres(side) for chest in chests) for side in chests[0].lungs.by_side
    }
    total = sum(millilitres.values())
    for side, own in millilitres.items():
        if own < _LEAST_SIDE_SHARE * total:
            yield f"The {side} lung holds little or no air, or is not in the series"
    if total < _LEAST_LUNGS_ML:
        yield f"Only {total / 1000:.1f} litres of aerated lung were found"
