"""Telling which marks are of one place: two models', or a model's and a reader's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from nodulecad.ct.fusion.grouping import UNSIZED_RADIUS_MM
from nodulecad.storage.tables import Feedback, JsonObject

GEOMETRY = ("x", "y", "z", "diameter_px", "diameter_mm")


@dataclass(frozen=True)
class Circle:
    """In columns of a radiograph, or in mm of a CT."""

    centre: tuple[float, float, float]
    radius: float

    @classmethod
    def of(cls, mark: JsonObject, pixel_aspect: float) -> Self:
        """Of a stored candidate, or of ``geometry_of`` a reader's entry."""
        if mark.get("z") is None:
            return cls((mark["x"], mark["y"] * pixel_aspect, 0), mark["diameter_px"] / 2)
        return cls((mark["x"], mark["y"], mark["z"]), max((mark["diameter_mm"] or 0) / 2, UNSIZED_RADIUS_MM))


def geometry_of(entry: Feedback) -> JsonObject:
    return {name: getattr(entry, name) for name in GEOMETRY}


def is_shown(candidate: JsonObject, false_marks_per_image: float) -> bool:
    """A CT finding has its own operating point."""
    if "shown" in candidate:
        return bool(candidate["shown"])
    return bool(candidate["false_marks_per_image"] <= false_marks_per_image)


def pair_marks(
    marks: Sequence[JsonObject],
    others: Sequence[JsonObject],
    pixel_aspect: float,
    reach: Callable[[float, float], float] = max,
) -> dict[int, int]:
    """One to one and nearest first, by index.

    Args:
        reach: Of two radii. With ``max`` one circle must hold the other's centre, and with ``min`` both.
    """
    first, second = ([Circle.of(each, pixel_aspect) for each in side] for side in (marks, others))
    near = sorted(
        (gap, index, other_index)
        for index, one in enumerate(first)
        for other_index, other in enumerate(second)
        if (gap := math.dist(one.centre, other.centre)) <= reach(one.radius, other.radius)
    )
    pairs: dict[int, int] = {}
    for _, index, other_index in near:
        if index not in pairs and other_index not in pairs.values():
            pairs[index] = other_index
    return pairs
