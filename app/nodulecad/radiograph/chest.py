"""The standard field in which every method works: an upright chest, scaled and centred by its lungs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodulecad.errors import NotAnalysableError
from nodulecad.radiograph.exposure import Exposure, expose
from nodulecad.radiograph.geometry import Affine, resample, scaling, transform, translation
from nodulecad.radiograph.image import Picture, Radiograph
from nodulecad.radiograph.image_quality import likely_fault
from nodulecad.radiograph.lung_fields import (
    LEFT,
    LUNGS_SIZE,
    RIGHT,
    SEGMENTER_SIZE,
    SURE,
    Bounds,
    Lungs,
    check_plausible,
    confidence,
    label_lungs,
    lung_probabilities,
    soft_bounds,
)
from nodulecad.radiograph.view import confirm_chest, set_upright

FIELD_MM = 358.0
"""The side of the paper's images. Field millimetres are nominal: spacing is too often absent or wrong."""

_FIELD_OVER_WIDTH = 1.26
_FIELD_OVER_HEIGHT = 1.25
_MOST_CLOSER_LOOKS = 2
_LEAST_LUNG_CONFIDENCE = 0.72
_LOWEST_UNSURE_APICES = 0.25
"""As a share of the picture's height. Lower down, the segmenter has taken bowel gas for lungs."""

_SMALLEST_FORCED_SIDE = 16
_ASSUMED_MARGIN = 20
"""Pixels of the lung mask, around lungs that were not found."""

_Value = TypeVar("_Value", bound=np.generic)


@dataclass(frozen=True, kw_only=True, eq=False)
class Chest:
    """A chest with the patient's right on the left. Points are (x, y) in mm from the field's corner.

    Attributes:
        exposure: Upright, with the grey values of the thorax running from about 0 to about 1.
        to_exposure: From field mm to the exposure's pixels.
        lungs: Over the whole field.
    """

    exposure: Exposure
    to_exposure: Affine
    lungs: Lungs

    def sample(self, size: int) -> Picture:
        """The whole field as (size, size) pixels."""
        return self.exposure.resample(self.to_exposure @ scaling(FIELD_MM / size), size)

    def to_stored(self, points: ArrayLike) -> NDArray[np.float64]:
        return transform(self._to_stored, points)

    def from_stored(self, points: ArrayLike) -> NDArray[np.float64]:
        return transform(np.linalg.inv(self._to_stored).astype(np.float64), points)

    def shows(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Which points lie in the exposed picture, beyond which the field may reach."""
        x, y = np.moveaxis(transform(self.to_exposure, points), -1, 0)
        rows, columns = self.exposure.pixels.shape
        return np.asarray((x >= 0) & (x < columns) & (y >= 0) & (y < rows))

    @property
    def stored_px_per_mm(self) -> float:
        """Stored columns per field millimetre."""
        return float(np.hypot(*self._to_stored[0, :2]))

    @property
    def _to_stored(self) -> Affine:
        return self.exposure.to_stored @ self.to_exposure


def find_chest(radiograph: Radiograph, models: Path | None = None) -> Chest:
    """Locate the chest, or raise ``NotAnalysableError`` where the picture shows no frontal one."""
    exposure = expose(radiograph)
    try:
        upright = set_upright(exposure, models)
        upright = upright.mirrored() if radiograph.mirrored else upright
        chest, lungs_sure = _by_its_lungs(upright, models)
        confirm_chest(upright, chest.to_exposure @ scaling(FIELD_MM), models, lungs_sure=lungs_sure)
    except NotAnalysableError as error:
        raise NotAnalysableError(_refusal(exposure)) from error
    return chest


def assume_chest(radiograph: Radiograph, models: Path | None = None) -> Chest:
    """The best guess for a picture that ``find_chest`` refuses. At worst, all of it is searched."""
    exposure = expose(radiograph, _SMALLEST_FORCED_SIDE)
    with suppress(NotAnalysableError):
        exposure = set_upright(exposure, models)
    exposure = exposure.mirrored() if radiograph.mirrored else exposure
    with suppress(NotAnalysableError):
        return _by_its_lungs(exposure, models)[0]
    halves = np.repeat(np.array([[RIGHT, LEFT]], np.uint8), LUNGS_SIZE // 2 - _ASSUMED_MARGIN, axis=1)
    return Chest(
        exposure=_windowed(exposure, exposure.whole(), (0.1, 0.1, 0.8, 0.8)),
        to_exposure=exposure.whole() @ scaling(1 / FIELD_MM),
        lungs=np.pad(np.repeat(halves, halves.shape[1], axis=0), _ASSUMED_MARGIN),
    )


def _refusal(exposure: Exposure) -> str:
    """A spoilt chest is refused like any other picture, and its reader should learn the true cause."""
    rows, columns = exposure.pixels.shape
    fault = likely_fault(exposure.resample(scaling(columns / 384, rows / 384), 384))
    if fault:
        return f"No frontal chest was recognised in the pixels, and much of the picture is {fault}"
    return (
        "No whole frontal chest was recognised in the pixels: "
        "it is another view or body part, or a chest that is partly cut off or opaque on one side"
    )


def _by_its_lungs(exposure: Exposure, models: Path | None) -> tuple[Chest, bool]:
    """The chest, and whether the segmenter is sure of its lungs."""
    # A first look finds the lungs wherever they are; a closer one outlines them, and another if need be.
    closer = exposure.whole()
    probabilities = lung_probabilities(exposure.thumbnail(closer, SEGMENTER_SIZE), models)
    lungs = label_lungs(probabilities)
    for _ in range(_MOST_CLOSER_LOOKS):
        closer = closer @ _field_around(soft_bounds(probabilities, lungs))
        probabilities = lung_probabilities(exposure.thumbnail(closer, SEGMENTER_SIZE), models)
        lungs = label_lungs(probabilities)
        if sure := confidence(probabilities, lungs) > SURE:
            break
    check_plausible(probabilities, lungs, _LEAST_LUNG_CONFIDENCE)

    box = soft_bounds(probabilities, lungs)
    _, apices = transform(closer, box[:2])
    if not sure and apices > _LOWEST_UNSURE_APICES * len(exposure.pixels):
        raise NotAnalysableError("What looks like lungs lies too low in the picture")
    shift = _field_around(box)
    to_closer = scaling(LUNGS_SIZE) @ shift @ scaling(1 / LUNGS_SIZE)
    chest = Chest(
        exposure=_windowed(exposure, closer, box),
        to_exposure=closer @ shift @ scaling(1 / FIELD_MM),
        lungs=label_lungs(resample(probabilities, to_closer, (LUNGS_SIZE, LUNGS_SIZE), fill=0.0)),
    )
    return chest, sure


def mask_at(mask: NDArray[_Value], points: NDArray[np.float64]) -> NDArray[_Value]:
    """What a mask over the whole field holds at points in field mm; at its edge, for points beyond."""
    columns, rows = np.clip(points * len(mask) / FIELD_MM, 0, len(mask) - 1).astype(int).T
    return np.asarray(mask[rows, columns])


def _field_around(box: Bounds) -> Affine:
    """From the field's unit square to the mask's. It sits low, since lung lies behind the diaphragm."""
    left, top, width, height = box
    side = max(_FIELD_OVER_WIDTH * width, _FIELD_OVER_HEIGHT * height)
    return translation(left + width / 2 - side / 2, top + height / 2 - 0.47 * side) @ scaling(side)


def _windowed(exposure: Exposure, square: Affine, box: Bounds) -> Exposure:
    """Grey values scaled by the box around the lungs, so that borders and labels have no say."""
    left, top, width, height = box
    thorax = square @ translation(left, top) @ scaling(width / 96, height / 96)
    low, high = np.percentile(exposure.resample(thorax, 96), [1, 99])
    pixels = exposure.pixels - np.float32(low)
    pixels /= np.float32(max(high - low, 1e-6))
    return Exposure(pixels=np.clip(pixels, -0.25, 1.25, out=pixels), to_stored=exposure.to_stored)
