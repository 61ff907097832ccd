"""Section 4.1.2: local normalisation."""

import cv2
import numpy as np

from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.scale_space.gaussian import blur

_FLOOR = 0.01
"""The least local deviation, over that of the whole image. Without it a flat border is all noise."""


def normalise_locally(image: Picture, sigma_px: float) -> Picture:
    """Equation 1: each pixel's distance from the local mean, in local standard deviations."""
    overall_mean, overall_deviation = (value.item() for value in cv2.meanStdDev(image))
    # Centring first keeps the difference of squares accurate in single precision.
    standard = (image.astype(np.float32, copy=False) - overall_mean) / (overall_deviation or 1.0)
    mean = blur(standard, sigma_px)
    variance = blur(standard * standard, sigma_px) - mean * mean
    return np.asarray((standard - mean) / np.sqrt(np.maximum(variance, _FLOOR**2)), np.float32)
