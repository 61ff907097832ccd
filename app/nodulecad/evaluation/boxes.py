"""A lesion of the reference standard on a radiograph, and the two rules for hitting it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LARGEST_NODULE_MM = 60.0
"""Larger boxes are masses, which are reported apart and left out of the FROC curve."""


class HitRule(StrEnum):
    """When a marker finds a lesion."""

    CENTRE = "centre"
    ANY_OVERLAP = "any-overlap"


@dataclass(frozen=True, kw_only=True)
class Box:
    """In the stored image's pixels, with (x, y) the top left corner.

    Attributes:
        size_mm: The side of a square of the same area, where the data set gives a scale.
        round: The lesion is the circle inside the box, as in JSRT.
    """

    x: float
    y: float
    width: float
    height: float
    size_mm: float | None = None
    round: bool = False

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def is_nodule(self) -> bool:
        """A box of unknown size counts as a nodule."""
        return self.size_mm is None or self.size_mm <= LARGEST_NODULE_MM

    def hit_by(self, circles: "NDArray[np.float64]", rule: HitRule = HitRule.CENTRE) -> "NDArray[np.bool_]":
        """Which of the (n, 3) circles, given as x, y and diameter, find this lesion."""
        offsets = abs(circles[:, :2] - self.centre)
        reach = circles[:, 2] / 2 * (rule is HitRule.ANY_OVERLAP)
        if self.round:
            reach = reach + self.width / 2
        else:
            offsets = (offsets - (self.width / 2, self.height / 2)).clip(min=0)
        hits: NDArray[np.bool_] = (offsets**2).sum(axis=1) <= reach**2
        return hits
