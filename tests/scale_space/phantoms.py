"""Pictures with a known answer. Places are (x, y), with (0, 0) the corner of the first pixel."""

import numpy as np

from nodulecad.radiograph.chest import FIELD_MM, Chest
from nodulecad.radiograph.exposure import Exposure
from nodulecad.radiograph.geometry import scaling


def grid(size):
    y, x = np.indices((size, size)) + 0.5
    return x, y


def gaussian_spot(size, x, y, sigma, height=1.0):
    columns, rows = grid(size)
    return (height * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))).astype(np.float32)


def ellipse(size, x, y, half_width, half_height):
    columns, rows = grid(size)
    return (((columns - x) / half_width) ** 2 + ((rows - y) / half_height) ** 2 <= 1).astype(np.float32)


def noise(size, deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, (size, size)).astype(np.float32)


def chest_of(picture):
    """A chest whose field is the picture, and all of it lung."""
    exposure = Exposure(pixels=picture, to_stored=np.eye(3))
    return Chest(
        exposure=exposure, to_exposure=scaling(len(picture) / FIELD_MM), lungs=np.ones((256, 256), np.uint8)
    )
