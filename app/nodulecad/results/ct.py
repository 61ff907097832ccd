"""The answer for one CT series."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from nodulecad.ct import MIN_NODULE_SCORE
from nodulecad.ct.findings import Analysis, Finding
from nodulecad.ct.growth.changes import Comparison
from nodulecad.ct.risk.lung_rads import Category
from nodulecad.results.base import Conclusion, Result
from nodulecad.results.references import ImageReference

GROWN_UNMARKED = "A nodule that was marked in the earlier scan has grown, but has no mark now"


@dataclass(frozen=True, kw_only=True)
class ResultReview:
    """A reader's part in a result.

    Attributes:
        notes: For each finding, what the reader did with it.
        unreviewed: How many of the findings came after the review.
    """

    reader: str
    notes: tuple[str, ...]
    rejected: int
    unreviewed: int
    has_later_slices: bool

    @property
    def is_whole(self) -> bool:
        return not self.unreviewed and not self.has_later_slices


@dataclass(frozen=True, kw_only=True)
class CtResult(Result):
    """Findings in patient coordinates.

    Attributes:
        findings: Those shown at the operating point ``min_nodule_score``, best first.
        frame_of_reference_uid: Of their coordinates. Empty until a list or a slice has given it.
        images: The slices of the series, where we hold it.
        set_aside: A sentence for each list or mark of another system that could not be used.
        comparison: With the patient's earlier scan, if there is one.
        review: Where a reader has judged the findings, which are then theirs.
    """

    findings: tuple[Finding, ...] = ()
    min_nodule_score: float = MIN_NODULE_SCORE
    frame_of_reference_uid: str = ""
    images: tuple[ImageReference, ...] = ()
    set_aside: tuple[str, ...] = ()
    comparison: Comparison | None = None
    review: ResultReview | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(0 <= finding.nodule_score <= 1 for finding in self.findings):
            raise ValueError("A finding's nodule score runs from 0 to 1")

    @classmethod
    def of(
        cls, analysis: Analysis, frame_of_reference_uid: str = "", images: tuple[ImageReference, ...] = ()
    ) -> Self:
        return cls(
            status=Conclusion.DONE,
            model=analysis.model,
            findings=tuple(finding for finding in analysis.findings if finding.shown),
            frame_of_reference_uid=frame_of_reference_uid,
            images=images,
        )

    @property
    def shown_count(self) -> int:
        return len(self.findings)

    @property
    def lung_rads(self) -> Category | Literal["0"] | None:
        """The exam's category, which is its findings' highest.

        It is 0 where a part was not assessed, unless a suspicious finding settles it. It is None where a
        finding without a category could make a negative exam positive.
        """
        if self.status != Conclusion.DONE:
            return None
        categories = [finding.lung_rads for finding in self.findings]
        highest: Category = max(filter(None, categories), default="1")
        if self.not_assessed and highest < "4":
            return "0"
        return None if None in categories and highest < "3" else highest

    def with_set_aside(self, sentences: tuple[str, ...]) -> Self:
        """What was set aside may be a nodule, so without another finding the answer is not a clear one."""
        if self.findings:
            return replace(self, set_aside=sentences)
        return replace(self, not_assessed=self.not_assessed + sentences)

    def compared(self, findings: tuple[Finding, ...], comparison: Comparison | None) -> Self:
        """With this comparison in place of any other. A growing nodule without a mark leaves it unclear."""
        not_assessed = tuple(each for each in self.not_assessed if each != GROWN_UNMARKED)
        if comparison and any(each.change == "growing" for each in comparison.unmarked):
            not_assessed += (GROWN_UNMARKED,)
        return replace(self, findings=findings, comparison=comparison, not_assessed=not_assessed)

    def image_of(self, finding: Finding) -> ImageReference | None:
        """The slice that a finding is drawn on."""
        return next((image for image in self.images if image.instance_uid == finding.image_uid), None)

    def _has_mark_from(self, min_score: float) -> bool:
        """A score does not weigh a reader's word, growth, or a mark that could not be used."""
        is_confirmed = self.review is not None and len(self.findings) > self.review.unreviewed
        is_growing = any(each.prior and each.prior.change == "growing" for each in self.findings)
        passes = any(each.passes(min_score) for each in self.findings)
        return passes or is_confirmed or is_growing or bool(self.set_aside)
