"""Affine maps between pictures.

A map is a 3 x 3 matrix on (x, y, 1), where (0, 0) is the top left corner of the first pixel, as in DICOM
SCOORD. OpenCV counts from pixel centres instead; the functions here convert.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodulecad.radiograph.image import Picture

Affine = NDArray[np.float64]


def scaling(x: float, y: float | None = None) -> Affine:
    return np.diag([x, x if y is None else y, 1.0])


def translation(x: float, y: float) -> Affine:
    return np.array([[1.0, 0.0, x], [0.0, 1.0, y], [0.0, 0.0, 1.0]])


def rotation(degrees: float) -> Affine:
    """About the origin, clockwise on screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def transform(affine: Affine, points: ArrayLike) -> NDArray[np.float64]:
    """Map (x, y) points of shape (..., 2)."""
    return np.asarray(points, np.float64) @ affine[:2, :2].T + affine[:2, 2]


def magnification(affine: Affine) -> float:
    """The factor by which lengths grow, averaged over directions."""
    return float(np.sqrt(abs(affine[0, 0] * affine[1, 1] - affine[0, 1] * affine[1, 0])))


def fill_polygon(picture: NDArray[Any], corners: NDArray[np.float64], value: float) -> None:
    """In place, with the (n, 2) corners kept to a sixteenth of a pixel."""
    cv2.fillPoly(picture, [np.round((corners - 0.5) * 16).astype(np.int32)], (value,), shift=4)


def resample(
    source: NDArray[Any], to_source: Affine, shape: tuple[int, int], fill: float | None = None
) -> Picture:
    """A picture of (rows, columns) whose point p shows ``source`` at ``to_source`` p, without aliasing.

    Beyond the source's edge it holds ``fill``, or else repeats the edge.
    """
    picture: NDArray[Any] = source.astype(np.float32, copy=False)
    while can_halve(picture, to_source):
        picture, to_source = halved(picture), scaling(0.5) @ to_source
    if (step := magnification(to_source)) > 1.1:
        picture = cv2.GaussianBlur(picture, (5, 5), 0.4 * np.sqrt(step**2 - 1))
    centred = translation(-0.5, -0.5) @ to_source @ translation(0.5, 0.5)
    resampled = cv2.warpAffine(
        picture,
        centred[:2],
        shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
        borderValue=(fill or 0.0,) * 4,
    )
    return np.asarray(resampled, np.float32)


def can_halve(source: Picture, to_source: Affine) -> bool:
    """Whether ``resample`` would begin by halving it."""
    return magnification(to_source) >= 2 and min(source.shape[:2]) >= 2


def halved(picture: Picture) -> Picture:
    """The means of 2 x 2 pixels. An odd last row or column is dropped."""
    rows, columns = picture.shape[0] // 2, picture.shape[1] // 2
    half = cv2.resize(picture[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(half, np.float32)
