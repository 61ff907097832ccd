"""A scan's lists merged into lesions, with what the images show at each. No rule has been applied yet."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.findings import Finding
from nodulecad.ct.fusion.calibration import Calibration, as_probabilities
from nodulecad.ct.fusion.merging import Merged, merge
from nodulecad.ct.list_fit import misfit
from nodulecad.ct.marks import System, known
from nodulecad.ct.measurement.observations import Observation
from nodulecad.ct.sightings import UNSEEN, Sighting, with_earlier
from nodulecad.ct.volume import Volume


@dataclass(frozen=True, kw_only=True)
class Examined:
    """Attributes:
    sightings: One for each lesion.
    misfits: A note for each system whose positions do not fit the images.
    """

    merged: Merged
    sightings: Sequence[Sighting]
    misfits: Mapping[str, str] = field(default_factory=dict)


def examine(
    systems: Sequence[System],
    calibrations: Mapping[str, Calibration],
    volumes: Sequence[Volume] = (),
    earlier: Sequence[Finding] = (),
) -> Examined:
    """Calibrate, merge, and measure where there are images.

    Args:
        earlier: The scan's last findings, whose measurements stand where their slices are no longer held.
    """
    systems = sorted(systems, key=lambda system: system.name)
    probabilities = [as_probabilities(s.name, s.marks.scores, calibrations.get(s.name)) for s in systems]
    merged = replace(merge(systems, probabilities), may_mix_passes=len(volumes) > 1)
    sightings, misfits = [UNSEEN] * len(merged.members), {}
    if volumes and sightings:
        misfits = {
            system.name: note
            for system, own in zip(systems, probabilities, strict=True)
            if system.name != OUR_SYSTEM
            and (note := misfit(system.name, system.marks.positions, own, volumes))
        }
        merged, sightings = _looked_at(merged, volumes, misfits)
    if earlier:
        sightings, owners = with_earlier(sightings, merged.positions, earlier)
        merged = merged.join(owners)
    return Examined(merged=merged, sightings=sightings, misfits=misfits)


def _looked_at(
    merged: Merged, volumes: Sequence[Volume], misplaced: Collection[str]
) -> tuple[Merged, list[Sighting]]:
    """The lesions, joined where they share an outline, and what the images show at each."""
    from nodulecad.ct.stack_choice import survey_stacks  # needs scipy, which is slow to import

    trusted = [system.name not in misplaced for system in merged.systems]
    rows = np.flatnonzero((merged.members[:, trusted] >= 0).any(axis=1))
    listed_sizes = merged.lesions(merged.votes.max(axis=1)).sizes
    observations, stacks, local_owners = survey_stacks(volumes, merged.positions[rows], listed_sizes[rows])
    owners = np.arange(len(merged.members))
    owners[rows] = rows[local_owners]
    seen = dict(zip(np.unique(owners[rows]).tolist(), zip(observations, stacks, strict=True), strict=True))

    joined, sightings = merged.join(owners), []
    sizes = joined.lesions(joined.votes.max(axis=1)).sizes
    for row, position, size in zip(np.unique(owners).tolist(), joined.positions, sizes, strict=True):
        if row in seen:
            observation, stack = seen[row]
            sightings.append(Sighting.of(observation, volumes[stack], position, known(size)))
        else:
            inside = any(volume.locate(position) for volume in volumes)
            sightings.append(
                Sighting(Observation(flags=("position_doubtful" if inside else "outside_volume",)))
            )
    return joined, sightings
