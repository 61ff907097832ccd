"""What the second look is shown of one candidate: its surroundings, enlarged to a standard size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.chest import FIELD_MM
from nodulecad.radiograph.geometry import Affine, resample, scaling, transform, translation
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.network.peaks import UNIT_MM
from nodulecad.radiograph.network.planes import local_contrast

FINE_PX = 768
"""The side of the field that close-ups are cut from in training."""

CLOSE_UP_PX = 96
CLOSE_UP_SHAPE = (6, CLOSE_UP_PX, CLOSE_UP_PX)
CLOSE_UP_CONTRAST = (8.0, 0.015)
"""As in ``planes.CONTRASTS``."""

SPREAD_FLOOR = 0.04

_DIAMETERS_ACROSS = 2.2
_SURROUNDINGS_MM = 26.0
_CORNERS = [(0, 0), (CLOSE_UP_PX, 0), (0, CLOSE_UP_PX), (CLOSE_UP_PX, CLOSE_UP_PX)]
_FILTER_MARGIN_PX = 6


def close_up_mm(diameter_mm: float) -> float:
    """The side of a candidate's close-up."""
    return _DIAMETERS_ACROSS * diameter_mm + _SURROUNDINGS_MM


def close_up(
    source: NDArray[Any], to_source: Affine, circle: NDArray[np.float64], turn: Affine | None = None
) -> Picture:
    """(96, 96) around a circle: x, y and diameter in field mm. ``to_source`` takes those mm to pixels."""
    x, y, diameter = circle
    to_pixels = (
        to_source
        @ translation(x, y)
        @ scaling(close_up_mm(diameter) / CLOSE_UP_PX)
        @ (scaling(1) if turn is None else turn)
        @ translation(-CLOSE_UP_PX / 2, -CLOSE_UP_PX / 2)
    )
    # Only the part that is needed gets filtered.
    corners = transform(to_pixels, _CORNERS)
    size = np.array(source.shape[::-1])
    left, top = np.clip(corners.min(axis=0) - _FILTER_MARGIN_PX, 0, size - 1).astype(int)
    right, bottom = np.clip(corners.max(axis=0) + _FILTER_MARGIN_PX, 1, size).astype(int)
    part = source[top:bottom, left:right]
    return resample(part, translation(-left, -top) @ to_pixels, (CLOSE_UP_PX, CLOSE_UP_PX))


def to_field_pixels(field: NDArray[Any]) -> Affine:
    """From mm to the pixels of a whole field of any size."""
    return scaling(len(field) / FIELD_MM)


def close_up_planes(picture: Picture, circle: NDArray[np.float64], logit: float) -> NDArray[np.float32]:
    """Local contrast, the standardised picture, ``whereabouts`` (three), and the search's logit."""
    planes = np.empty(CLOSE_UP_SHAPE, np.float32)
    planes[0] = local_contrast(picture, *CLOSE_UP_CONTRAST)
    planes[1] = (picture - picture.mean()) / np.sqrt(picture.var() + SPREAD_FLOOR**2)
    planes[2:5] = whereabouts(circle)[:, np.newaxis, np.newaxis]
    planes[5] = logit
    return planes


def whereabouts(circles: NDArray[np.float64]) -> NDArray[np.float64]:
    """(..., 3): how far out and how far down each circle is, and how large. All lie from about -2 to 2."""
    x, y, diameter = np.moveaxis(circles, -1, 0)
    outward, down = np.abs(x / FIELD_MM - 0.5) * 8 - 2, y / FIELD_MM * 4 - 2
    return np.stack([outward, down, np.log(diameter / UNIT_MM)], axis=-1)
