"""What the network is shown."""

import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.chest import FIELD_MM
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.scale_space.gaussian import blur

FIELD_PX = 384
MM_PER_PX = FIELD_MM / FIELD_PX
STRIDE = 8
"""Pixels per cell of the heat map."""

CONTRASTS = ((12.0, 0.015), (48.0, 0.05))
"""The sigma in pixels and the floor of each plane of local contrast."""


def input_planes(picture: Picture, top: float) -> NDArray[np.float32]:
    """(4, rows, columns): local contrast at the scale of a rib and of a lung, and each pixel's place.

    The picture is centred between the lungs, and starts ``top`` pixels down the field.
    """
    rows, columns = picture.shape
    planes = np.empty((4, rows, columns), np.float32)
    planes[0], planes[1] = (local_contrast(picture, sigma, floor) for sigma, floor in CONTRASTS)
    planes[2] = np.abs(np.arange(columns) - (columns - 1) / 2) * 8 / FIELD_PX - 2
    planes[3] = (np.arange(rows)[:, np.newaxis] + top) * 4 / FIELD_PX - 2
    return planes


def local_contrast(picture: Picture, sigma: float, floor: float) -> Picture:
    """Local normalisation, with a floor that keeps noise in flat parts from being raised to a rib's level."""
    detail = picture - blur(picture, sigma)
    return np.asarray(detail / np.sqrt(blur(detail * detail, sigma) + np.float32(floor**2)), np.float32)
