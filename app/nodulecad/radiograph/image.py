"""A radiograph as the detector takes it, whatever file it came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulecad.errors import InvalidInputError
from nodulecad.radiograph.markers import SizePlane

Picture = NDArray[np.float32]
"""Grey values of shape (rows, columns)."""

MOST_OBLONG = 4
"""A pixel whose sides differ by a larger factor is a fault in the header."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Radiograph:
    """Grey values with their geometry.

    Attributes:
        pixels: (rows, columns), any range, with bone brighter than air.
        stored_shape: (rows, columns) of the image as stored. Markers use these coordinates. It is larger
            than ``pixels.shape`` where the file was decoded at reduced resolution.
        spacing_mm: Distance between the stored image's (rows, columns), where the file gives one.
        spacing_at: Where that distance holds.
        pixel_aspect: A stored pixel's height over its width.
        mirrored: The header says that, seen upright, the patient's right is on the viewer's right.
        towards_feet: The (x, y) direction in which the header says that the feet lie, where it does.
    """

    pixels: NDArray[Any]
    stored_shape: tuple[int, int]
    spacing_mm: tuple[float, float] | None = None
    spacing_at: SizePlane = "unknown"
    pixel_aspect: float = 1.0
    mirrored: bool = False
    towards_feet: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.pixels.ndim != 2 or self.pixels.size == 0:
            raise InvalidInputError(f"A radiograph is one grey picture, not an array of {self.pixels.shape}")
        if self.pixels.dtype.kind == "f" and not np.isfinite(self.pixels).all():
            raise InvalidInputError("The image holds values that are not numbers")
        if all((row == self.pixels[0, 0]).all() for row in self.pixels):
            raise InvalidInputError("The image is blank: every pixel has the same value")
