"""Training scenes for the network: a real field, simulated lesions, and other equipment's look."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.geometry import Affine, resample, rotation, scaling, transform, translation
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.lung_fields import LUNGS_SIZE, bounds
from nodulecad.radiograph.network.planes import FIELD_PX, MM_PER_PX
from nodulecad.radiograph.scale_space.gaussian import blur
from nodulecad.training.fields import STORED_PX, Field
from nodulecad.training.simulation import NoduleSimulator, add_shadow
from nodulecad.training.thumbnails import smooth_noise

ROWS, COLUMNS = 288, 320


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """A (288, 320) part of a field, which starts ``top`` pixels down it.

    Attributes:
        lesions: (n, 3): x, y and diameter in pixels. The first ``real`` are real, of loosely known size.
        complete: As in the field; ``diseased`` likewise.
    """

    picture: Picture
    top: float
    lesions: NDArray[np.float64]
    real: int
    complete: bool
    diseased: bool


def make_scene(rng: np.random.Generator, field: Field, simulator: NoduleSimulator) -> Scene:
    _, lungs_top, _, height = np.multiply(bounds(field.lungs), FIELD_PX)
    top = lungs_top + (height + 20 - ROWS) / 2 + rng.normal(0, 10)
    to_field = _jitter(rng) @ translation((FIELD_PX - COLUMNS) / 2, top)
    picture = resample(field.picture, scaling(STORED_PX / FIELD_PX) @ to_field, (ROWS, COLUMNS))
    lungs = resample(field.lungs > 0, scaling(LUNGS_SIZE / FIELD_PX) @ to_field, (ROWS, COLUMNS), 0.0)

    real = field.lesions / MM_PER_PX
    real[:, :2] = transform(np.linalg.inv(to_field).astype(np.float64), real[:, :2])
    real = real[((real[:, :2] > 0) & (real[:, :2] < (COLUMNS, ROWS))).all(axis=1)]
    count = int(rng.integers(2, 14)) if field.complete else 0
    lesions = add_lesions(rng, picture, lungs, simulator, count, real)
    return Scene(
        picture=_other_equipment(rng, picture),
        top=top,
        lesions=lesions,
        real=len(real),
        complete=field.complete,
        diseased=field.diseased,
    )


def add_lesions(
    rng: np.random.Generator,
    picture: Picture,
    lungs: Picture,
    simulator: NoduleSimulator,
    count: int,
    present: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Draw up to ``count`` lesions into the picture, clear of those present, and list them after those."""
    if lungs.max() < 0.5:
        return present
    places = _places(lungs)
    # Ribs and vessels show how much contrast this image's processing gives to small structures.
    texture = float(np.abs(blur(picture, 1.5) - blur(picture, 6))[lungs > 0.5].mean())
    vividness = np.clip(texture / 0.018, 0.5, 2) ** 0.6
    lesions = list(present)
    for diameter_mm in sorted((_diameter_mm(rng) for _ in range(count)), reverse=True):
        diameter = diameter_mm / MM_PER_PX
        kind = rng.choice(3, p=(0.81, 0.1, 0.09) if diameter_mm < 25 else (0.6, 0.33, 0.07))
        choices = places[kind] if len(places[kind]) else places[0]
        y, x = choices[rng.integers(len(choices))] + 0.5
        if any(np.hypot(x - px, y - py) < 0.6 * (diameter + size) + 12 for px, py, size in lesions):
            continue
        shadow = _roughened(rng, simulator.shadow(rng, diameter))
        if kind != 2 and diameter_mm > 25 and rng.random() < 0.5:
            shadow *= _within(lungs, x, y, len(shadow))
        # The smallest nodules show only when they are dense.
        contrast = 0.078 * (max(diameter_mm, 14) / 10) ** 0.6 * vividness * np.exp(rng.normal(0, 0.3))
        white = max(rng.uniform(1.0, 1.4), picture[int(y), int(x)] + 0.35)
        if kind != 2 and rng.random() < (diameter_mm - 35) / 50:
            # A mass that fills the depth of the chest is as bright as the heart, and hides the vessels.
            white = rng.uniform(0.7, 1.05)
            contrast = (white - 0.3) * rng.uniform(0.7, 0.95)
        add_shadow(picture, shadow, x, y, contrast * (1.15 if kind == 2 else 1), white)
        lesions.append((x, y, diameter))
    return np.reshape(lesions, (-1, 3))


def _jitter(rng: np.random.Generator) -> Affine:
    zoom, stretch = np.exp(rng.normal(0, (0.06, 0.05)))
    return (
        translation(FIELD_PX / 2 + rng.normal(0, 4), FIELD_PX / 2)
        @ rotation(rng.normal(0, 4))
        @ scaling(zoom * stretch * (-1 if rng.random() < 0.35 else 1), zoom / stretch)
        @ translation(-FIELD_PX / 2, -FIELD_PX / 2)
    )


def _diameter_mm(rng: np.random.Generator) -> float:
    low, high = ((5, 10), (10, 24), (24, 50), (50, 140))[rng.choice(4, p=(0.21, 0.46, 0.23, 0.1))]
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _places(lungs: Picture) -> list[NDArray[np.intp]]:
    """(row, column) of pixels in the lungs, along their edges, and behind the heart and the diaphragm."""
    inside = (lungs > 0.5).astype(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
    rows, columns = np.arange(len(lungs))[:, np.newaxis], np.arange(lungs.shape[1])
    behind = cv2.dilate(inside, np.ones((32, 1), np.uint8), anchor=(0, 31))
    behind = np.maximum(behind, cv2.dilate(inside, np.ones((1, 81), np.uint8)))
    used_rows, used_columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    hidden = (
        (behind > inside)
        & (rows > used_rows[0] + 0.55 * np.ptp(used_rows))
        & (np.abs(columns - lungs.shape[1] / 2) > 22)
        & (np.abs(columns - used_columns.mean()) < 0.36 * np.ptp(used_columns))
    )
    return [np.argwhere(region) for region in (inside, (depth > 1) & (depth < 12), hidden)]


def _roughened(rng: np.random.Generator, shadow: Picture) -> Picture:
    """Real lesions range from sharp and even to ill-defined and patchy."""
    side = len(shadow)
    shadow = shadow ** np.float32(rng.uniform(0.5, 1.15))
    shadow *= np.exp(smooth_noise(rng, int(rng.integers(4, 12)), side) * np.float32(rng.uniform(0, 0.2)))
    softness = 0.3 + rng.uniform(0, 0.4) + 0.04 * side * rng.random() ** 4
    shadow = np.asarray(cv2.GaussianBlur(shadow, (0, 0), softness), np.float32)
    return np.asarray(shadow / shadow.max(), np.float32)


def _within(lungs: Picture, x: float, y: float, side: int) -> Picture:
    """A mass against the chest wall or the mediastinum has no edge on that side: it adds only over air."""
    patch = resample(lungs, translation(x - side / 2, y - side / 2), (side, side), fill=0.0)
    return np.asarray(0.15 + 0.85 * np.minimum(1, 1.5 * cv2.blur(patch, (11, 11))), np.float32)


def _other_equipment(rng: np.random.Generator, picture: Picture) -> Picture:
    offset = np.float32(rng.uniform(0.3, 0.7))
    gamma = np.float32(np.exp(rng.normal(0, 0.4)))
    picture = (np.maximum(picture + offset, 0.01) ** gamma - offset**gamma) / (
        (1 + offset) ** gamma - offset**gamma
    )
    if rng.random() < 0.6:
        picture += (picture - blur(picture, float(np.exp(rng.uniform(0, 2.5))))) * np.float32(
            rng.uniform(-0.3, 0.9)
        )
    if rng.random() < 0.4:
        picture += rng.standard_normal(picture.shape, np.float32) * np.float32(rng.uniform(0, 0.02))
    if rng.random() < 0.2:
        ink = np.zeros(picture.shape, np.uint8)
        for _ in range(rng.integers(1, 4)):
            text = "".join(rng.choice(list("ABCDEGLOPRSTU0123689 "), rng.integers(1, 12)))
            corner = int(rng.integers(COLUMNS)), int(rng.integers(ROWS))
            cv2.putText(
                ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.2, 0.7), (255,), rng.choice([1, 2])
            )
        picture += (np.float32(rng.uniform(0.9, 1.25)) - picture) * (ink / np.float32(255))
    return np.asarray(picture, np.float32)
