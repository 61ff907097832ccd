"""What the analysis of one radiograph yields."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

DEFAULT_FALSE_MARKS_PER_IMAGE = 0.5

Side = Literal["right", "left"]


class Method(StrEnum):
    """The detectors that a user can choose between."""

    DEFAULT = "default"
    SCALE_SPACE = "scale-space"
    NETWORK = "network"


class LungSegmenter(StrEnum):
    """The ways of outlining the lung fields."""

    LEARNED = "learned"
    SHAPE_MODEL = "shape-model"


@dataclass(frozen=True, kw_only=True)
class Marker:
    """A nodule candidate in the stored image's pixels; (0, 0) is the top left corner of the first pixel.

    Attributes:
        diameter_px: In columns. In rows it is this over the image's ``pixel_aspect``.
        diameter_mm: None where the image gives no usable spacing.
        score: From 0 to 1.
        false_marks_per_image: The strictest operating point that shows this marker: how many marks that
            score at least as high the model makes on an average normal image.
        side: The patient's.
        outline: (x, y) points around the lesion, where they were asked for.
    """

    x: float
    y: float
    diameter_px: float
    diameter_mm: float | None
    score: float
    false_marks_per_image: float
    side: Side
    outline: tuple[tuple[float, float], ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Detection:
    """Every candidate of an image that was properly analysed, best first.

    Attributes:
        model: The method and a digest of its weights.
        suspicion: One score from 0 to 1 for the whole image, for sorting a worklist.
    """

    model: str
    markers: tuple[Marker, ...]
    suspicion: float

    def shown(self, false_marks_per_image: float = DEFAULT_FALSE_MARKS_PER_IMAGE) -> tuple[Marker, ...]:
        """The markers that pass an operating point."""
        return tuple(m for m in self.markers if m.false_marks_per_image <= false_marks_per_image)
