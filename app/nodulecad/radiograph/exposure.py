"""The exposed part of a radiograph, at working size and with square pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.errors import NotAnalysableError
from nodulecad.radiograph.geometry import Affine, can_halve, halved, resample, scaling, translation
from nodulecad.radiograph.grey_range import within_anatomy
from nodulecad.radiograph.image import Picture, Radiograph

WORKING_SIDE = 1024
SMALLEST_SIDE = 200
"""Below this a pixel spans nearly 2 mm of a chest, and a small nodule cannot show."""

_FLAT = 0.01
"""A border's rows and columns vary by less than this share of the picture's range."""

_NEARLY_FLAT = 0.08
"""The same for a noisy border, once blocks of pixels are averaged."""

_BLOCKS = 128
_WIDE_BORDERS = 0.25

_MOST_FLOATS_AT_ONCE = 2**23
"""Above 32 MB, glibc takes new memory from the system for each array, and that has to be cleared."""

_STRIP_ROWS = 64


@dataclass(frozen=True, kw_only=True, eq=False)
class Exposure:
    """Grey values from 0 to 1, and the map from their coordinates to the stored image's."""

    pixels: Picture
    to_stored: Affine

    def inverted(self) -> "Exposure":
        return Exposure(pixels=1 - self.pixels, to_stored=self.to_stored)

    def mirrored(self) -> "Exposure":
        back = translation(self.pixels.shape[1], 0) @ scaling(-1, 1)
        return Exposure(pixels=self.pixels[:, ::-1].copy(), to_stored=self.to_stored @ back)

    def turned(self, quarters: int) -> "Exposure":
        """Turned anticlockwise by that many right angles."""
        if quarters % 4 == 0:
            return self
        back = np.array([[0.0, -1.0, self.pixels.shape[1]], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
        once = Exposure(pixels=np.rot90(self.pixels).copy(), to_stored=self.to_stored @ back)
        return once.turned(quarters - 1)

    def whole(self) -> Affine:
        """The map from the unit square to the smallest centred square that holds the picture."""
        rows, columns = self.pixels.shape
        side = max(rows, columns)
        return translation((columns - side) / 2, (rows - side) / 2) @ scaling(side)

    def thumbnail(self, square: Affine, size: int) -> Picture:
        """A square of the picture as the view and lung networks take it."""
        return equalise(self.resample(square @ scaling(1 / size), size, fill=0.0))

    def resample(self, to_pixels: Affine, size: int, fill: float | None = None) -> Picture:
        """``geometry.resample`` to a square. Several looks at one picture share the work of halving it."""
        if can_halve(self.pixels, to_pixels):
            return self._halved.resample(scaling(0.5) @ to_pixels, size, fill)
        return resample(self.pixels, to_pixels, (size, size), fill)

    @cached_property
    def _halved(self) -> "Exposure":
        return Exposure(pixels=halved(self.pixels), to_stored=self.to_stored @ scaling(2))


def equalise(picture: Picture) -> Picture:
    """Grey values replaced by their rank, from -1 to 1, so that no tone curve changes the result."""
    levels = cv2.normalize(picture, picture.copy(), 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    return cv2.equalizeHist(levels).astype(np.float32) / np.float32(127.5) - np.float32(1)


def expose(radiograph: Radiograph, smallest_side: int = SMALLEST_SIDE) -> Exposure:
    """Cut off black or white borders and shrink the rest to at most ``WORKING_SIDE``."""
    top, left, inside = _without_noisy_borders(*_without_borders(within_anatomy(radiograph.pixels), _FLAT))
    rows, columns = inside.shape
    if min(rows, columns) < smallest_side:
        raise NotAnalysableError(
            f"The picture inside the borders has {columns} x {rows} pixels; "
            f"the detector needs at least {smallest_side} a side"
        )
    row_step, column_step = np.divide(radiograph.stored_shape, radiograph.pixels.shape)
    height = rows * radiograph.pixel_aspect * row_step / column_step
    shrink = min(1.0, WORKING_SIDE / max(height, columns))
    size = max(1, round(columns * shrink)), max(1, round(height * shrink))
    small = shrink_from_zero(inside, size)
    return Exposure(
        pixels=np.asarray(cv2.normalize(small, small, 0, 1, cv2.NORM_MINMAX), np.float32),
        to_stored=scaling(column_step, row_step)
        @ translation(left, top)
        @ scaling(columns / size[0], rows / size[1]),
    )


def shrink_from_zero(pixels: NDArray[Any], size: tuple[int, int]) -> Picture:
    """The area means of the picture less its lowest value, as (width, height) floats.

    From zero, so that an offset in the stored values, as an inverted encoding has, rounds no differently.
    """
    lowest, width = pixels.min(), size[0]
    if pixels.size < _MOST_FLOATS_AT_ONCE:
        floats = np.subtract(pixels, lowest, dtype=np.float32)
    else:  # OpenCV too narrows each row before it joins rows, so the sums are the same.
        floats = np.empty((len(pixels), width), np.float32)
        for top in range(0, len(pixels), _STRIP_ROWS):
            strip = np.subtract(pixels[top : top + _STRIP_ROWS], lowest, dtype=np.float32)
            floats[top : top + len(strip)] = cv2.resize(
                strip, (width, len(strip)), interpolation=cv2.INTER_AREA
            )
    return np.asarray(cv2.resize(floats, size, interpolation=cv2.INTER_AREA), np.float32)


def _without_noisy_borders(top: int, left: int, pixels: NDArray[Any]) -> tuple[int, int, NDArray[Any]]:
    """Scatter behind a collimator. This cut is rough, so it is made only where it takes much of the area."""
    step = 1 + max(pixels.shape) // (4 * _BLOCKS)
    rows, columns = np.array(pixels.shape) // (4 * step)
    if min(rows, columns) < 4:
        return top, left, pixels
    samples = pixels[: 4 * step * rows : step, : 4 * step * columns : step].astype(np.float32)
    blocks = cv2.resize(samples, (columns, rows), interpolation=cv2.INTER_AREA)
    row, column, inside = _without_borders(blocks, _NEARLY_FLAT)
    if inside.size > (1 - _WIDE_BORDERS) * blocks.size:
        return top, left, pixels
    down, right, height, width = (4 * step * count for count in (row, column, *inside.shape))
    return top + down, left + right, pixels[down : down + height, right : right + width]


def _without_borders(pixels: NDArray[Any], flat: float) -> tuple[int, int, NDArray[Any]]:
    top = left = 0
    # Side borders of another shade hide that the top border is flat, and the reverse: hence the passes.
    for _ in range(3):
        first_row, last_row = _varying_span(pixels[:, ::4], flat)
        first_column, last_column = _varying_span(pixels[first_row:last_row:4].T, flat)
        inside = pixels[first_row:last_row, first_column:last_column]
        if inside.shape == pixels.shape:
            break
        top, left, pixels = top + first_row, left + first_column, inside
    return top, left, pixels


def _varying_span(lines: NDArray[Any], flat: float) -> tuple[int, int]:
    """The first line that is not flat, and the one after the last."""
    spread = lines.max(axis=1).astype(np.float64) - lines.min(axis=1)
    varying = np.flatnonzero(spread >= flat * spread.max())
    return int(varying[0]), int(varying[-1]) + 1
