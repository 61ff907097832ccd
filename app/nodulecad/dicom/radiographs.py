"""A DICOM image as a radiograph: its grey values and its geometry."""

from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from nodulecad.dicom.files import frame_shape, read_dataset
from nodulecad.dicom.grey_values import displayed
from nodulecad.dicom.pixels import decode_pixels
from nodulecad.dicom.values import numbers, text, words
from nodulecad.radiograph.exposure import WORKING_SIDE
from nodulecad.radiograph.image import Radiograph

_SPACING_KEYWORDS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
_MIRRORED_ORIENTATIONS = {("R", "F"), ("F", "L"), ("L", "H"), ("H", "R")}


def read_radiograph(path: Path) -> Radiograph:
    """Decode a DICOM image, without judging what it shows."""
    dataset = read_dataset(path)
    shape = frame_shape(dataset)
    # Indices into a palette cannot be averaged.
    halve = min(shape) >= 2 * WORKING_SIDE and text(dataset, "PhotometricInterpretation") != "PALETTE COLOR"
    pixels = displayed(decode_pixels(dataset, halve=halve), dataset)
    return Radiograph(
        pixels=pixels.astype(np.int16) if pixels.dtype == np.int8 else pixels,  # OpenCV lacks int8 filters
        stored_shape=shape,
        spacing_mm=pixel_spacing(dataset),
        pixel_aspect=pixel_aspect(dataset),
        mirrored=tuple(word[:1] for word in words(dataset, "PatientOrientation")) in _MIRRORED_ORIENTATIONS,
    )


def pixel_spacing(header: Dataset) -> tuple[float, float] | None:
    """Millimetres between rows and between columns."""
    return next(filter(None, (_positive_pair(header, keyword) for keyword in _SPACING_KEYWORDS)), None)


def pixel_aspect(header: Dataset) -> float:
    """A pixel's height over its width."""
    height, width = pixel_spacing(header) or _positive_pair(header, "PixelAspectRatio") or (1, 1)
    return height / width


def _positive_pair(header: Dataset, keyword: str) -> tuple[float, float] | None:
    values = numbers(header, keyword)
    if len(values) == 1 and keyword in _SPACING_KEYWORDS:
        values *= 2
    if len(values) == 2 and min(values) > 0 and max(values) <= 4 * min(values):
        return values[0], values[1]
    return None
