"""How a nodule differs from the same place in another scan.

It is outlined in both, and the two are also subtracted. An outline can take in a vessel in one scan only,
and a subtraction can take in a piece of chest wall. They seldom err alike, so a verdict needs both.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nodulecad.ct.growth.places import LEAST_LIKENESS, MatchedPlace, Subtraction
from nodulecad.ct.growth.scan_pair import ScanPair
from nodulecad.ct.marks import Floats, sphere_diameter
from nodulecad.ct.measurement.measuring import measure
from nodulecad.ct.measurement.observations import Measurement
from nodulecad.ct.measurement.segmentation import segment
from nodulecad.ct.risk.lung_rads import GROWTH_MM
from nodulecad.ct.volume import AIR_HU, Volume

_UNOUTLINED_MM = 6.0
_SOLID_HU = -100
_ABSENT_CONTRAST = 0.3
_CENTRED_MM, _ASTRAY_MM = 1.5, 3.0
_THICKEST_MM = 5.5
_LEAST_DOUBT_MM = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class MeasuredNodule:
    centre: Floats
    size: Measurement


@dataclass(frozen=True, kw_only=True, eq=False)
class GrowthVerdict:
    """On a nodule of one scan. ``larger`` means than in the other, in which it may be ``absent``.

    Attributes:
        other_centre: Of the nodule in the other scan, else of its place. None where that was not found.
        excess_mm: The estimate of its diameter less that in the other scan.
        reason: Why it is uncertain.
    """

    kind: Literal["absent", "same", "larger", "smaller", "uncertain"] = "uncertain"
    other_centre: Floats | None = None
    own: Measurement | None = None
    other: Measurement | None = None
    excess_mm: float | None = None
    reason: str | None = None


def judge(
    pair: ScanPair, marker: Floats, listed_mm: float | None, other_marks: Floats, *, in_later: bool
) -> GrowthVerdict:
    """Of the nodule at a marker in the later or the earlier scan. ``other_marks`` are the other one's."""
    locate = pair.in_earlier if in_later else pair.in_later
    own = _outlined(pair.later if in_later else pair.earlier, marker)
    diameter = own.size.diameter_mm if own else listed_mm or _UNOUTLINED_MM
    place = locate(own.centre if own else marker, _reach_mm(own.size) if own else diameter / 2)
    if not place.is_covered:
        return GrowthVerdict(reason="One of the scans does not cover the place")
    if place.likeness < LEAST_LIKENESS:
        return GrowthVerdict(reason="The place could not be found for sure in both scans")
    if max(pair.thicknesses) > _THICKEST_MM:
        return GrowthVerdict(other_centre=place.other_centre, reason="The slices of one scan are too thick")

    return _at_place(pair, place, own, diameter, other_marks)


def _at_place(
    pair: ScanPair, place: MatchedPlace, own: MeasuredNodule | None, diameter: float, other_marks: Floats
) -> GrowthVerdict:
    verdict = GrowthVerdict(other_centre=place.other_centre, own=own.size if own else None)
    marks = other_marks[np.linalg.norm(other_marks - place.other_centre, axis=1) <= place.radius_mm]
    other = _outlined(place.other, marks[0] if len(marks) else place.other_centre)
    astray = float(np.linalg.norm(other.centre - place.other_centre)) if other else np.inf
    subtraction = Subtraction.at(place, diameter / 2)
    # In plain lung an outline settles on the nearest vessel. One in the very middle is the nodule, smaller.
    if subtraction.shared_contrast < _ABSENT_CONTRAST and not len(marks) and astray > _CENTRED_MM:
        if place.other.blur_mm > diameter:
            return replace(verdict, reason="The slices of one scan are too thick to show it")
        return replace(verdict, kind="absent")
    # A nodule may have grown to one side, so the smaller need only lie within the larger.
    if (
        not own
        or not other
        or astray > max(_ASTRAY_MM, abs(diameter - other.size.diameter_mm) / 2, diameter / 4)
    ):
        return replace(verdict, reason="It could not be outlined in both scans")
    if other.size.diameter_mm > diameter:
        subtraction = Subtraction.at(
            replace(place, radius_mm=_reach_mm(other.size)), other.size.diameter_mm / 2
        )
    verdict = replace(verdict, other_centre=other.centre, other=other.size)
    return _by_size(verdict, own.size, other.size, subtraction, _doubt_mm(pair, diameter))


def mean_axis_mm(size: Measurement) -> float:
    """What Lung-RADS goes by."""
    return (size.long_axis_mm + size.short_axis_mm) / 2


def _reach_mm(size: Measurement) -> float:
    return max(size.diameter_mm, size.long_axis_mm) / 2


def _outlined(volume: Volume, marker: Floats) -> MeasuredNodule | None:
    outline = segment(volume, marker) if volume.locate(marker) else None
    return MeasuredNodule(centre=outline.centre, size=measure(volume, outline)) if outline else None


def _doubt_mm(pair: ScanPair, diameter_mm: float) -> float:
    """The change in diameter that the two scans' technique alone could make or hide."""
    thin, thick = sorted(pair.thicknesses)
    from_thickness = 0.2 * (thick - thin) + max(0, thick - diameter_mm / 2) / 4
    return max(_LEAST_DOUBT_MM, 0.2 + 0.01 * diameter_mm + from_thickness + 0.4 * pair.blur_difference_mm)


def _by_size(
    verdict: GrowthVerdict, own: Measurement, other: Measurement, subtraction: Subtraction, doubt_mm: float
) -> GrowthVerdict:
    outlined = own.diameter_mm - other.diameter_mm
    subtracted = _subtracted_mm(own, other, subtraction)
    excess = (outlined + subtracted) / 2
    verdict = replace(verdict, excess_mm=excess)
    is_subsolid = "part-solid" in (own.type, other.type) and "solid" not in (own.type, other.type)
    of_solid_part = own.solid_part_mm - other.solid_part_mm if is_subsolid else 0.0
    for change, support in ((excess, (subtracted, outlined)), (of_solid_part, (subtracted,))):
        if abs(change) > GROWTH_MM and min(np.sign(change) * each for each in support) > doubt_mm:
            return replace(verdict, kind="larger" if change > 0 else "smaller")
    by_outline = (outlined, mean_axis_mm(own) - mean_axis_mm(other), of_solid_part)
    if max(map(abs, by_outline)) > GROWTH_MM or abs(outlined - subtracted) > GROWTH_MM:
        return replace(verdict, reason="The measures of its change leave growth open")
    if max(abs(excess), abs(subtracted)) + doubt_mm > GROWTH_MM:
        reason = "The change is too near the limit of growth, given the scans' thickness and kernel"
        return replace(verdict, reason=reason)
    return replace(verdict, kind="same")


def _subtracted_mm(own: Measurement, other: Measurement, subtraction: Subtraction) -> float:
    """The difference in diameter that the difference in mass stands for, at the mean of the two volumes."""
    is_solid = own.type == other.type == "solid"
    gained = subtraction.gained_mm3(_SOLID_HU if is_solid else AIR_HU)
    mean = (own.volume_mm3 + other.volume_mm3) / 2
    larger, smaller = sphere_diameter(np.maximum([mean + gained / 2, mean - gained / 2], 0))
    return float(larger - smaller)
