"""What was seen at a lesion and on which slice, now or in an analysis whose slices have expired since."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nodulecad.ct.findings import Finding
from nodulecad.ct.fusion.grouping import UNSIZED_RADIUS_MM
from nodulecad.ct.marks import Floats
from nodulecad.ct.measurement.observations import Measurement, Observation
from nodulecad.ct.volume import Volume

CUT_OFF = frozenset({"slices_missing", "outside_volume"})
"""The flags of a lesion that a volume does not hold whole."""

_UNSIZED_CIRCLE_MM = 10.0


@dataclass(frozen=True, kw_only=True)
class SliceCircle:
    """Where a finding is drawn, under the names of its fields."""

    image_uid: str | None
    image_frame: int | None
    image_x: float
    image_y: float
    radius_px: float
    pixel_aspect: float


@dataclass(frozen=True)
class Sighting:
    observation: Observation
    circle: SliceCircle | None = None
    is_earlier: bool = False

    @classmethod
    def of(cls, observation: Observation, volume: Volume, position: Floats, listed_mm: float | None) -> Self:
        if not (located := volume.locate(position)):
            return cls(observation)
        index, row, column = located
        row_mm, column_mm = volume.pixel_mm.tolist()
        diameter = observation.measurement.diameter_mm if observation.measurement else listed_mm
        circle = SliceCircle(
            image_uid=volume.slice_uids[index] if volume.slice_uids else None,
            image_frame=volume.slice_frames[index] if volume.slice_frames else None,
            image_x=column + 0.5,
            image_y=row + 0.5,
            radius_px=(diameter or _UNSIZED_CIRCLE_MM) / 2 / column_mm,
            pixel_aspect=row_mm / column_mm,
        )
        return cls(observation, circle)


UNSEEN = Sighting(Observation())


def with_earlier(
    sightings: Sequence[Sighting], positions: Floats, earlier: Sequence[Finding]
) -> tuple[list[Sighting], NDArray[np.intp]]:
    """Give the lesions that cannot be seen any more what was seen there before.

    Returns:
        A sighting for each lesion that stays, and each lesion's owner: the first one on its earlier nodule.
    """
    seen_before = [each for each in earlier if each.radius_px]
    measurements = [_measurement(each) for each in seen_before]
    centres = np.reshape([each.position for each in seen_before], (-1, 3))
    radii = np.array([max(size.diameter_mm / 2 if size else 0, UNSIZED_RADIUS_MM) for size in measurements])
    owners, kept = np.arange(len(positions)), dict(enumerate(sightings))
    first_on: dict[int, int] = {}
    for row, sighting in enumerate(sightings):
        if not seen_before or not (sighting is UNSEEN or CUT_OFF.intersection(sighting.observation.flags)):
            continue
        remoteness = np.linalg.norm(centres - positions[row], axis=1) / radii
        if remoteness.min() <= 1:
            nearest = int(remoteness.argmin())
            finding, measurement = seen_before[nearest], measurements[nearest]
            if measurement:
                owners[row] = first_on.setdefault(nearest, row)
            lobe = finding.lobe if finding.lobe_estimated else None
            seen = Observation(measurement=measurement, side=finding.side, lobe=lobe, flags=finding.flags)
            kept[row] = Sighting(seen, _circle(finding), is_earlier=True)
    return [kept[row] for row in np.unique(owners).tolist()], owners


def _circle(finding: Finding) -> SliceCircle:
    return SliceCircle(**finding.model_dump(include=set(SliceCircle.__annotations__)))


def _measurement(finding: Finding) -> Measurement | None:
    """Only a measured finding has a solid part. Of its density, only whether it is calcified was kept."""
    diameter, long_axis, short_axis = finding.diameter_mm, finding.long_axis_mm, finding.short_axis_mm
    kind = finding.measured_type or finding.type
    if not (diameter and long_axis and short_axis and kind) or finding.solid_part_mm is None:
        return None
    calcified = "calcified" in finding.flags
    return Measurement(
        diameter_mm=diameter,
        long_axis_mm=long_axis,
        short_axis_mm=short_axis,
        solid_part_mm=finding.solid_part_mm,
        type=kind,
        spiculated=finding.spiculated,
        calcified_share=float(calcified),
        peak_hu=np.inf if calcified else 0,
    )
