"""What a message says to one destination, whichever form it takes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from nodulecad.dicom.identity import Identity
from nodulecad.dicom.reports.codes import OUR_SCHEME, Code
from nodulecad.messages.marks import Mark
from nodulecad.results.base import Conclusion, Result
from nodulecad.results.wording import headline, sentences

REPORT = Code("NODULECAD", OUR_SCHEME, "Lung nodule CAD (research)")
ANSWER = Code("ANSWER", OUR_SCHEME, "Lung nodule CAD answer")
FINDING = Code("FINDING", OUR_SCHEME, "Lung nodule CAD finding")

ABNORMAL, INDETERMINATE, NORMAL = "A", "IND", "N"
"""Of HL7 table 0078. Their alphabetical order is that in which a worklist should show them."""

WITHDRAWN = sentences(
    ["Withdrawn, since it was filed wrongly", "This says nothing about whether there is a nodule"]
)
GONE = "No longer reported."

_ID_LENGTH = 20
"""The longest message control ID of HL7 v2.5.1."""
_WITHOUT_ANALYSIS = {Conclusion.SKIPPED: "not_analysed", Conclusion.FAILED: "failed"}


@dataclass(frozen=True, kw_only=True)
class HeldResult:
    """An earlier result that the destination has, or may have."""

    result_id: str
    identity: Identity
    mark_count: int


@dataclass(frozen=True, kw_only=True)
class Statement:
    """A report, and what it does to those before it.

    Attributes:
        input_uid: Of the radiograph or the CT series.
        message_id: Of this report to this destination.
        result_id: What the destination keeps the result under. It lasts while the patient and the study do.
        is_correction: The destination may know the ``result_id``.
        held: What this replaces there. One with another ``result_id`` has to be withdrawn.
        review_url: The study on the review page.
    """

    result: Result
    marks: Sequence[Mark]
    identity: Identity
    input_uid: str
    created_at: datetime
    message_id: str
    result_id: str
    review_url: str
    is_correction: bool = False
    held: Sequence[HeldResult] = ()

    @property
    def answer(self) -> Code:
        result = self.result
        if result.status != Conclusion.DONE:
            value = _WITHOUT_ANALYSIS[result.status]
        elif result.shown_count:
            value = "candidates"
        else:
            value = "no_candidate" if result.is_negative else "incomplete"
        return Code(value, OUR_SCHEME, headline(result))

    @property
    def flag(self) -> str:
        """Never empty, since a RIS takes a result without a flag for a normal one."""
        if self.result.is_negative:
            return NORMAL
        return ABNORMAL if self.result.shown_count else INDETERMINATE

    @property
    def gone_ranks(self) -> range:
        """Marks are kept by their rank, so those beyond the present last one have to be taken back."""
        counts = (each.mark_count for each in self.held if each.result_id == self.result_id)
        return range(len(self.marks) + 1, max(counts, default=0) + 1)

    @property
    def withdrawn(self) -> list[HeldResult]:
        """One for each other result, with the most marks that it had."""
        by_size = sorted(self.held, key=lambda each: each.mark_count)
        return list({each.result_id: each for each in by_size if each.result_id != self.result_id}.values())


def derived_id(*parts: str) -> str:
    """Always the same for the same parts."""
    return hashlib.sha256("/".join(parts).encode()).hexdigest()[:_ID_LENGTH]
