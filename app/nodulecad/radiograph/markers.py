"""What the analysis of one radiograph yields."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

DEFAULT_FALSE_MARKS_PER_IMAGE = 0.5

MASS_ABOVE_MM = 30.0
"""The Fleischner Society's glossary calls a larger opacity a mass."""

Side = Literal["right", "left"]
Zone = Literal["upper", "middle", "lower"]
Confidence = Literal["high", "moderate", "low"]
SizePlane = Literal["patient", "detector", "unknown"]
"""Where a length holds. The beam spreads, so a lesion's shadow at the detector is larger than the lesion."""

HIGH_UP_TO, MODERATE_UP_TO = 1 / 20, 1 / 4
"""In false marks per normal image. Each model's own are measured, so its limits in score follow it."""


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
        side: The patient's. None where the header and the pixels leave it in doubt.
        zone: The third of the lungs' height. None only in results that release 0.1.0 stored.
        diameter_at: Where ``diameter_mm`` holds, if there is one.
        outline: (x, y) points around the lesion, where they were asked for.
    """

    x: float
    y: float
    diameter_px: float
    diameter_mm: float | None
    score: float
    false_marks_per_image: float
    side: Side | None
    zone: Zone | None = None
    diameter_at: SizePlane | None = None
    outline: tuple[tuple[float, float], ...] | None = None

    @property
    def confidence(self) -> Confidence:
        """By how rarely the model makes so strong a mark on a normal image."""
        if self.false_marks_per_image <= HIGH_UP_TO:
            return "high"
        return "moderate" if self.false_marks_per_image <= MODERATE_UP_TO else "low"

    @property
    def is_mass(self) -> bool:
        return self.diameter_mm is not None and self.diameter_mm > MASS_ABOVE_MM

    @property
    def size_in_words(self) -> str | None:
        """Whole millimetres, unless those would make a mass look too small to be one."""
        if self.diameter_mm is None:
            return None
        decimals = int(self.is_mass and round(self.diameter_mm) <= MASS_ABOVE_MM)
        return f"{self.diameter_mm:.{decimals}f} mm"

    @property
    def description(self) -> str:
        """The words of every form, such as "right upper zone, 14 mm, high confidence"."""
        place = " ".join(filter(None, [self.side, self.zone and f"{self.zone} zone"]))
        size = f"{self.size_in_words} mass" if self.is_mass else self.size_in_words
        doubt = None if self.side else "side uncertain"
        return ", ".join(filter(None, [place, doubt, size, f"{self.confidence} confidence"]))


@dataclass(frozen=True, kw_only=True)
class Detection:
    """Every candidate of an image, best first.

    Attributes:
        model: The method and a digest of its weights.
        suspicion: One score from 0 to 1 for the whole image, for sorting a worklist.
        not_assessed: A sentence for each part of the lungs that could not be judged.
        overruled: Why the pixels would have been skipped, had the analysis not been forced.
        orientation: Where the stored rows and columns run to, such as ("L", "F"), if a chest was recognised.
    """

    model: str
    markers: tuple[Marker, ...]
    suspicion: float
    not_assessed: tuple[str, ...] = ()
    overruled: str | None = None
    orientation: tuple[str, str] | None = None

    def shown(self, false_marks_per_image: float = DEFAULT_FALSE_MARKS_PER_IMAGE) -> tuple[Marker, ...]:
        """The markers that pass an operating point."""
        return tuple(m for m in self.markers if m.false_marks_per_image <= false_marks_per_image)

    def skip_reason(self, false_marks_per_image: float = DEFAULT_FALSE_MARKS_PER_IMAGE) -> str | None:
        """Why there is no answer: "no candidate" needs the whole of both lungs to have been seen."""
        if self.not_assessed and not self.shown(false_marks_per_image):
            return ". ".join([*self.not_assessed, "Nothing was marked"])
        return None
