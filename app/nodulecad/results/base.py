"""What the results of both modalities share."""

from dataclasses import dataclass
from enum import StrEnum


class Conclusion(StrEnum):
    """How an analysis ended."""

    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True, kw_only=True)
class Result:
    """The answer for one input. It does not say whose the input is.

    Attributes:
        reason: Why the input was skipped or failed.
        not_assessed: A sentence for each part of an analysed input that could not be judged. Every form shows
            them with the marks, and an answer that has one is never a plain "No candidate".
        forced: It would have been skipped. ``not_assessed`` then says why.
    """

    status: Conclusion
    reason: str | None = None
    model: str
    not_assessed: tuple[str, ...] = ()
    forced: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "status", Conclusion(self.status))
        if self.status != Conclusion.DONE and self.shown_count:
            raise ValueError("Only an input that was analysed has marks")

    @property
    def shown_count(self) -> int:
        """How many marks pass the operating point."""
        return 0

    @property
    def is_negative(self) -> bool:
        """Whether all of the input was properly analysed, and nothing passes the operating point."""
        return self.status == Conclusion.DONE and not self.shown_count and not self.not_assessed

    def is_clear_below(self, min_score: float) -> bool:
        """Whether all of the input was properly analysed, and no mark calls for attention at this score."""
        return self.status == Conclusion.DONE and not self.not_assessed and not self._has_mark_from(min_score)

    def _has_mark_from(self, min_score: float) -> bool:
        return False
