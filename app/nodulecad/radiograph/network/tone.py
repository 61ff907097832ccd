"""Bringing any equipment's tone curve to the middle of those that the network was trained on."""

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.image import Picture

_USUAL_MEDIAN = 0.62
"""The thorax's median grey in the typical training image."""

_STRONGEST = 2.5


def usual_tone(field: Picture, thorax: NDArray[np.bool_]) -> Picture:
    return with_gain(field, gain_to_usual_tone(field, thorax))


def gain_to_usual_tone(field: Picture, thorax: NDArray[np.bool_]) -> np.float32:
    median = float(np.clip(np.median(cv2.resize(field, thorax.shape[::-1])[thorax]), 0.05, 0.95))
    return np.float32(np.clip(_odds(_USUAL_MEDIAN) / _odds(median), 1 / _STRONGEST, _STRONGEST))


def with_gain(picture: Picture, gain: np.float32) -> Picture:
    """Each grey's odds are multiplied by the gain, so black (0) and white (1) stay."""
    within = picture.clip(0, 1)
    return np.asarray(gain * within / (1 + (gain - 1) * within) + (picture - within), np.float32)


def _odds(grey: float) -> float:
    return grey / (1 - grey)
