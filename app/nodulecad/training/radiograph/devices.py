"""Drawn electrodes, buttons, clips and leads: round and bright, but no lesions."""

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.geometry import resample, rotation, scaling, translation
from nodulecad.radiograph.image import Picture
from nodulecad.training.radiograph.simulation import add_shadow

_CANVAS = 160
_MIDDLE = _CANVAS // 2
_RADIUS = 20
"""Of the round part that every device has, on the canvas."""


def add_devices(rng: np.random.Generator, picture: Picture, lesions: NDArray[np.float64]) -> None:
    """Draw a few in place. Leads may cross a lesion (x, y, diameter in pixels), but no device hides one."""
    for _ in range(rng.integers(1, 7)):
        x, y = rng.uniform(0.1, 0.9, 2) * picture.shape[::-1]
        radius = float(np.exp(rng.uniform(np.log(3), np.log(12 if rng.random() < 0.8 else 28))))
        if (np.hypot(*(lesions[:, :2] - (x, y)).T) < lesions[:, 2] / 2 + 2 * radius + 4).any():
            continue
        add_device(rng, picture, x, y, radius, least_contrast=0.17)


def add_device(
    rng: np.random.Generator, picture: Picture, x: float, y: float, radius: float, least_contrast: float
) -> None:
    angle, side = rng.uniform(0, 360), 2 * round(4 * radius) + 1
    to_canvas = (
        translation(_MIDDLE, _MIDDLE)
        @ scaling(_RADIUS / radius)
        @ rotation(angle)
        @ scaling(1, rng.uniform(1, 1.35))
        @ translation(-side / 2, -side / 2)
    )
    shadow = cv2.GaussianBlur(resample(_device(rng), to_canvas, (side, side), fill=0.0), (0, 0), 0.5)
    add_shadow(picture, np.asarray(shadow), x, y, rng.uniform(least_contrast, 0.8), rng.uniform(1.05, 1.3))
    if rng.random() < 0.5:
        _add_lead(rng, picture, x, y)


def _device(rng: np.random.Generator) -> Picture:
    """Thickness from 0 to 1. What gives it away is a flat face, a rim, holes or straight parts."""
    canvas = np.zeros((_CANVAS, _CANVAS), np.float32)
    middle = (_MIDDLE, _MIDDLE)
    cv2.circle(canvas, middle, _RADIUS, (rng.uniform(0.3, 0.8),), cv2.FILLED)
    kind = rng.integers(4)
    if kind == 0:  # A snap, a port or a pacemaker.
        cv2.circle(canvas, middle, _RADIUS, (rng.uniform(0.6, 1),), int(rng.integers(2, 7)))
        stud = (_MIDDLE + int(rng.integers(-4, 5)), _MIDDLE)
        cv2.circle(canvas, stud, int(rng.integers(5, 11)), (1,), int(rng.choice([cv2.FILLED, 4])))
    elif kind == 1:  # A button or a washer.
        for hole in ([(-7, 0), (7, 0)], [(-6, -6), (6, -6), (-6, 6), (6, 6)], [(0, 0)])[rng.integers(3)]:
            radius = int(rng.integers(4, 12)) if hole == (0, 0) else 4
            cv2.circle(canvas, (_MIDDLE + hole[0], _MIDDLE + hole[1]), radius, (0.1,), cv2.FILLED)
    elif kind == 2:  # A clip, with its jaws and spring.
        canvas *= np.float32(rng.uniform(0.2, 1))
        for _ in range(rng.integers(2, 6)):
            start, end = (_MIDDLE + rng.integers(-reach, reach, 2) for reach in (18, 55))
            cv2.line(canvas, start.tolist(), end.tolist(), (rng.uniform(0.6, 1),), int(rng.integers(3, 10)))
    if kind == 3 or rng.random() < 0.4:  # A plug.
        half, length = int(rng.integers(5, 16)), int(rng.integers(35, 75))
        plug = np.zeros_like(canvas)
        cv2.rectangle(plug, (_MIDDLE - 5, _MIDDLE - half), (_MIDDLE + length, _MIDDLE + half), (1,), -1)
        canvas += plug * np.float32(rng.uniform(0.3, 0.7))
    return np.asarray(canvas / canvas.max(), np.float32)


def _add_lead(rng: np.random.Generator, picture: Picture, x: float, y: float) -> None:
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(rng.normal(0, 0.04), 0.04, 60))
    points = (x, y) + 4 * np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
    ink = np.zeros(picture.shape, np.uint8)
    cv2.polylines(
        ink, [(16 * points).astype(np.int32)], False, (255,), int(rng.integers(1, 4)), cv2.LINE_AA, 4
    )
    picture += np.maximum(1.2 - picture, 0) * ink * np.float32(rng.uniform(0.08, 0.35) / 255)
