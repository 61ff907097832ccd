"""Measuring each lesion in the best of a series' stacks that shows it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct.contrast import contrasts
from nodulecad.ct.marks import Floats
from nodulecad.ct.measurement.observations import Observation
from nodulecad.ct.measurement.survey import survey
from nodulecad.ct.sightings import CUT_OFF
from nodulecad.ct.volume import Volume

_AS_CLEARLY = 0.75


def survey_stacks(
    volumes: Sequence[Volume], positions: Floats, diameters: Floats
) -> tuple[list[Observation], list[int], NDArray[np.intp]]:
    """``survey`` for several stacks. A lesion that one stack cuts off is tried in the next.

    Returns:
        For each lesion that stays, what was seen and in which volume; and each lesion's owner.
    """
    choices = [_stacks_to_try(volumes, position) for position in positions]
    owners = np.arange(len(positions))
    observations: dict[int, Observation] = {}
    seen_in: dict[int, int] = {}
    while waiting := [row for row, stacks in enumerate(choices) if stacks]:
        stack = choices[waiting[0]][0]
        rows = np.array([row for row in waiting if choices[row][0] == stack])
        seen, local_owners = survey(volumes[stack], positions[rows], diameters[rows])
        owners[rows] = rows[local_owners]
        own = dict(zip(np.unique(owners[rows]).tolist(), seen, strict=True))
        for row in rows.tolist():
            cut_off = row in own and CUT_OFF.intersection(own[row].flags)
            choices[row] = choices[row][1:] if cut_off else []
        observations |= own
        seen_in |= dict.fromkeys(own, stack)
    while (owners != owners[owners]).any():
        owners = owners[owners]
    staying = np.unique(owners).tolist()
    return [observations[row] for row in staying], [seen_in[row] for row in staying], owners


def _stacks_to_try(volumes: Sequence[Volume], position: Floats) -> list[int]:
    """The stacks that hold a point, thinnest first.

    In another breath hold a nodule lies elsewhere, and a vessel might be measured in its place. So a stack
    counts only if it shows something there about as clearly as any other.
    """
    if len(volumes) == 1:
        return [0]
    holding = [index for index, volume in enumerate(volumes) if volume.locate(position)]
    if len(holding) < 2:
        return holding or [0]
    clarity = {index: contrasts(volumes[index], position[None])[0] for index in holding}
    showing = [index for index in holding if clarity[index] >= _AS_CLEARLY * max(clarity.values())]
    return sorted(showing, key=lambda index: (round(volumes[index].blur_mm, 1), -clarity[index]))
