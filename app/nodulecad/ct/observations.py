"""What the images show at a marker."""

import math
from dataclasses import dataclass

from nodulecad.ct.findings import Flag
from nodulecad.ct.lists import Lobe, NoduleType


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A segmented nodule's size and make-up.

    Attributes:
        long_axis_mm: The longest distance across it in any axial plane.
        short_axis_mm: Its width at right angles to that, in the same plane.
        solid_part_mm: The mean of the solid part's two axes; 0 if it has none.
        calcified_share: Of its core, from 0 to 1.
    """

    volume_mm3: float
    long_axis_mm: float
    short_axis_mm: float
    solid_part_mm: float
    type: NoduleType
    calcified_share: float

    @property
    def diameter_mm(self) -> float:
        """Of a sphere with this volume, which is what LUNA16's diameters are."""
        return math.cbrt(6 * self.volume_mm3 / math.pi)


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A lesion without a measurement has a flag that says why."""

    measurement: Measurement | None = None
    lobe: Lobe | None = None
    flags: tuple[Flag, ...] = ()
