"""What the network is shown. Training and detection share this, so that they cannot drift apart."""

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.chest import FIELD_MM
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.lung_fields import Lungs
from nodulecad.radiograph.scale_space.gaussian import blur

FIELD_PX = 384
MM_PER_PX = FIELD_MM / FIELD_PX
STRIDE = 8
"""Pixels per cell of the heat map."""


def input_planes(picture: Picture, top: float) -> NDArray[np.float32]:
    """(4, rows, columns): local contrast at the scale of a rib and of a lung, and each pixel's place.

    The picture is centred between the lungs, and starts ``top`` pixels down the field.
    """
    rows, columns = picture.shape
    planes = np.empty((4, rows, columns), np.float32)
    planes[0] = _contrast(picture, 12.0, floor=0.015)
    planes[1] = _contrast(picture, 48.0, floor=0.05)
    planes[2] = np.abs(np.arange(columns) - (columns - 1) / 2) * 8 / FIELD_PX - 2
    planes[3] = (np.arange(rows)[:, np.newaxis] + top) * 4 / FIELD_PX - 2
    return planes


def search_region(lungs: Lungs) -> NDArray[np.bool_]:
    """Where a lesion can lie: the lungs, what is between them, and the recesses behind the diaphragm."""
    px_per_mm = lungs.shape[0] / FIELD_MM
    hull = cv2.convexHull(np.argwhere(lungs.T > 0).astype(np.int32)[::7])
    lowered = hull + np.array([0, round(40 * px_per_mm)], np.int32)
    region = cv2.fillConvexPoly(np.zeros_like(lungs), cv2.convexHull(np.concatenate([hull, lowered])), (1,))
    margin = 2 * round(12 * px_per_mm) + 1
    return np.asarray(cv2.dilate(region, np.ones((margin, margin), np.uint8)) > 0)


def _contrast(picture: Picture, sigma: float, floor: float) -> Picture:
    """Local normalisation, with a floor that keeps noise in flat parts from being raised to a rib's level."""
    detail = picture - blur(picture, sigma)
    return np.asarray(detail / np.sqrt(blur(detail * detail, sigma) + np.float32(floor**2)), np.float32)
