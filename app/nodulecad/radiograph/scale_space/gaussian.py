"""Gaussian blurring and derivatives, on which every step is built."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.image import Picture

TRUNCATE = 4.0
"""A kernel's half width, in sigmas."""

_LEAST_REDUCED_SIGMA_PX = 3.0


@cache
def gaussian_kernel(sigma_px: float, order: int = 0) -> NDArray[np.float32]:
    """Weights whose correlation with a signal is its Gaussian derivative of order 0, 1 or 2.

    They are scaled to be exact on polynomials up to that order, which plain sampling is not at small sigma.
    """
    reach = round(TRUNCATE * sigma_px)
    x = np.arange(-reach, reach + 1, dtype=np.float64)
    weights = np.exp(-0.5 * (x / sigma_px) ** 2)
    weights /= weights.sum()
    if order == 1:
        weights *= x / (weights @ x**2)
    elif order == 2:
        weights *= x**2 - weights @ x**2
        weights *= 2 / (weights @ x**2)
    return weights.astype(np.float32)


def gaussian_derivative(image: Picture, sigma_px: float, dx: int = 0, dy: int = 0) -> Picture:
    """The derivative of order ``dx`` along rows and ``dy`` down columns, per pixel, with mirrored borders."""
    along, down = gaussian_kernel(sigma_px, dx), gaussian_kernel(sigma_px, dy)
    return np.asarray(cv2.sepFilter2D(image, -1, along, down, borderType=cv2.BORDER_REFLECT))


def shrink(image: Picture, factor: int) -> Picture:
    """The mean of each square of ``factor`` pixels a side, which must divide the image's sides."""
    rows, columns = image.shape
    small = cv2.resize(image, (columns // factor, rows // factor), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.float32)


def blur(image: Picture, sigma_px: float) -> Picture:
    """A Gaussian blur. A wide one is taken on a reduced copy, so that its cost does not grow with sigma."""
    rows, columns = image.shape
    factor = 1
    while sigma_px >= 2 * factor * _LEAST_REDUCED_SIGMA_PX and not (rows | columns) % (2 * factor):
        factor *= 2
    if factor == 1:
        return gaussian_derivative(image, sigma_px)
    # Averaging down and interpolating up blur too, with variances of 1/12 and 1/6 of a reduced pixel.
    rest = np.sqrt((sigma_px / factor) ** 2 - 1 / 4)
    blurred = gaussian_derivative(shrink(image, factor), float(rest))
    return np.asarray(cv2.resize(blurred, (columns, rows), interpolation=cv2.INTER_LINEAR))
