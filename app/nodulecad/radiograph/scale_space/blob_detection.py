"""Section 4.2: Lindeberg's multi-scale detector of bright blobs."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.chest import FIELD_MM
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.lung_fields import Lungs
from nodulecad.radiograph.scale_space.gaussian import gaussian_derivative

DETECTION_SIZE = 256
DETECTION_PIXEL_MM = FIELD_MM / DETECTION_SIZE
DETECTION_SIGMA_LN_PX = 8.0
SCALES_PX = np.geomspace(1, 16, 10)

ENLARGEMENT = 1.5
"""The paper's plain blob has a radius of one sigma, and matches a nodule best when enlarged by this."""

_OVERLAP_RADIUS = np.sqrt(2)
"""In sigmas: the radius of the disc to which the Laplacian responds most."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Blobs:
    """Bright spots, strongest first.

    Attributes:
        pixels: (n, 2), as (column, row) of the detection image.
        sigmas_px: (n,), the scale of detection.
        hessians: (n, 3), Lxx, Lxy and Lyy at that place and scale, times sigma squared.
    """

    pixels: NDArray[np.intp]
    sigmas_px: NDArray[np.float64]
    hessians: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.sigmas_px)

    @property
    def centres(self) -> NDArray[np.float64]:
        """(x, y) in field mm."""
        return (self.pixels + 0.5) * DETECTION_PIXEL_MM

    @property
    def diameters(self) -> NDArray[np.float64]:
        """Of the enlarged blobs, in field mm."""
        return np.asarray(2 * ENLARGEMENT * DETECTION_PIXEL_MM * self.sigmas_px)

    def take(self, which: NDArray[np.intp] | NDArray[np.bool_]) -> "Blobs":
        return Blobs(
            pixels=self.pixels[which], sigmas_px=self.sigmas_px[which], hessians=self.hessians[which]
        )


def detect_blobs(normalised: Picture, lungs: Lungs) -> Blobs:
    """Maxima of the negative Laplacian over place and scale, with their centre in a lung."""
    hessian = np.array(
        [
            [gaussian_derivative(normalised, sigma, 2 - dy, dy) * sigma**2 for dy in range(3)]
            for sigma in SCALES_PX.tolist()
        ]
    )
    strength = -(hessian[:, 0] + hessian[:, 2])
    around = np.array([cv2.dilate(level, np.ones((3, 3), np.uint8)) for level in strength])
    peaks = (strength >= around) & (strength > 0) & (lungs > 0)
    # Fine grain is strongest at the first level and stronger still below it, so it is no maximum.
    peaks[0] = False
    peaks[1:] &= strength[1:] >= around[:-1]
    peaks[:-1] &= strength[:-1] >= around[1:]

    levels, rows, columns = np.unravel_index(np.flatnonzero(peaks), peaks.shape)
    blobs = Blobs(
        pixels=np.column_stack([columns, rows]),
        sigmas_px=SCALES_PX[levels],
        hessians=hessian[levels, :, rows, columns],
    )
    return _without_overlaps(blobs.take(np.argsort(-strength[levels, rows, columns], kind="stable")))


def _without_overlaps(blobs: Blobs) -> Blobs:
    """Of blobs that overlap, the strongest."""
    radii = _OVERLAP_RADIUS * blobs.sigmas_px
    places = blobs.pixels[:, 0] + 1j * blobs.pixels[:, 1]
    kept = np.ones(len(blobs), np.bool_)
    for index in range(len(blobs)):
        if kept[index]:
            weaker = slice(index + 1, None)
            kept[weaker] &= np.abs(places[weaker] - places[index]) >= radii[weaker] + radii[index]
    return blobs.take(kept)
