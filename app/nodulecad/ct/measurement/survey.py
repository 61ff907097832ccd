"""Looking at the images at each of a scan's lesions."""

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct.lungs import Lungs, lungs_of
from nodulecad.ct.marks import Floats
from nodulecad.ct.measurement.measuring import measure
from nodulecad.ct.measurement.observations import Observation
from nodulecad.ct.measurement.outline import Outline
from nodulecad.ct.measurement.segmentation import segment
from nodulecad.ct.volume import Volume
from nodulecad.threads import map_in_threads

MOST_MEASURED = 300
_SLICE_MARGIN_MM = 2.0
_LEAST_SLICES_THROUGH = 2
_THICK_SLICES_MM = 5.5


def survey(
    volume: Volume, positions: Floats, diameters: Floats
) -> tuple[list[Observation], NDArray[np.intp]]:
    """Measure and place lesions, given best first. Their listed diameters, or NaN, guide the first look.

    Returns:
        An observation for each lesion that stays, and each lesion's owner: itself, or a better one whose
        outline holds it. Lists without sizes often mark a large nodule several times.
    """
    lungs = lungs_of(volume)
    rows = np.arange(len(positions))
    guesses = np.nan_to_num(diameters)
    seen = map_in_threads(
        lambda row: _observe(volume, lungs, positions[row], guesses[row], wanted=row < MOST_MEASURED),
        range(len(rows)),
    )
    owners = rows.copy()
    for row, (_, outline) in enumerate(seen):
        if outline and owners[row] == row:
            later = rows[(owners == rows) & (rows > row)]
            owners[later[outline.holds(positions[later])]] = row
    return [seen[row][0] for row in np.unique(owners)], owners


def _observe(
    volume: Volume, lungs: Lungs | None, position: Floats, guess_mm: float, *, wanted: bool
) -> tuple[Observation, Outline | None]:
    if not volume.locate(position):
        return Observation(flags=("outside_volume",)), None
    side, lobe = (lungs.side(position), lungs.lobe(position)) if lungs else (None, None)
    outline = segment(volume, position, guess_mm) if wanted else None
    extent = outline.points if outline else position[None]
    if not volume.covers(extent, _SLICE_MARGIN_MM):
        return Observation(side=side, lobe=lobe, flags=("slices_missing",)), None
    if lungs and not (lungs.touch(outline.points) if outline else lungs.adjoin(position, guess_mm)):
        return Observation(flags=("outside_lungs",)), None
    if outline is None or _too_few_slices(volume, outline) or np.isnan(volume.sample(extent)).any():
        return Observation(side=side, lobe=lobe, flags=("not_measured",)), outline
    measurement = measure(volume, outline)
    return Observation(measurement=measurement, side=side, lobe=lobe, flags=measurement.flags), outline


def _too_few_slices(volume: Volume, outline: Outline) -> bool:
    step = volume.slice_step
    return step > _THICK_SLICES_MM and outline.diameter_mm < _LEAST_SLICES_THROUGH * step
