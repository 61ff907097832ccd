"""The answer for one radiograph."""

from dataclasses import dataclass
from typing import Self

from nodulecad.radiograph.markers import DEFAULT_FALSE_MARKS_PER_IMAGE, Detection, Marker
from nodulecad.results.base import Conclusion, Result


@dataclass(frozen=True, kw_only=True)
class RadiographResult(Result):
    """Marks in the stored image's pixels.

    Attributes:
        markers: Those shown at the operating point ``false_marks_per_image``, best first.
        other_markers: Those below it.
    """

    markers: tuple[Marker, ...] = ()
    other_markers: tuple[Marker, ...] = ()
    false_marks_per_image: float = DEFAULT_FALSE_MARKS_PER_IMAGE

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.status != Conclusion.DONE and self.other_markers:
            raise ValueError("Only an image that was analysed has candidates")
        if not all(0 <= marker.score <= 1 for marker in self.candidates):
            raise ValueError("A marker's score runs from 0 to 1")

    @classmethod
    def of(
        cls,
        detection: Detection,
        false_marks_per_image: float,
        *,
        force: bool = False,
        overruled: str | None = None,
    ) -> Self:
        """A partly seen chest without a mark is skipped, unless forced. ``overruled`` is an earlier skip."""
        not_assessed, skip_reason = detection.not_assessed, detection.skip_reason(false_marks_per_image)
        if skip_reason and not force:
            return cls(status=Conclusion.SKIPPED, reason=skip_reason, model=detection.model)
        if overruled or skip_reason:
            why = overruled or "The lungs were not seen whole"
            not_assessed = (f"The analysis was forced, and may be wrong. {why}", *not_assessed)
        shown = detection.shown(false_marks_per_image)
        return cls(
            status=Conclusion.DONE,
            model=detection.model,
            not_assessed=not_assessed,
            forced=bool(overruled or skip_reason),
            markers=shown,
            other_markers=tuple(marker for marker in detection.markers if marker not in shown),
            false_marks_per_image=false_marks_per_image,
        )

    @property
    def shown_count(self) -> int:
        return len(self.markers)

    @property
    def candidates(self) -> tuple[Marker, ...]:
        return self.markers + self.other_markers

    def _has_mark_from(self, min_score: float) -> bool:
        return any(marker.score >= min_score for marker in self.markers)
