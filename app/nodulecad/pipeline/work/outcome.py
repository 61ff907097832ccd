"""What an analysis hands back, in the form in which it is stored."""

from dataclasses import dataclass, field
from typing import Any, Literal

Document = dict[str, Any]
FinalStatus = Literal["done", "skipped", "failed"]


@dataclass(frozen=True, kw_only=True)
class Reportable:
    """What the PACS is to be told.

    Attributes:
        content: The fields of a ``dicom.reports.results.Result`` that come from the analysis, as JSON.
        negative: It was properly analysed, and nothing passes the operating point.
        obstacle: Why no report can be written yet.
    """

    content: Document
    negative: bool = False
    obstacle: str | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: FinalStatus
    reason: str | None = None
    model: str
    suspicion: float | None = None
    candidates: list[Document] = field(default_factory=list)
    details: Document = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    report: Reportable | None


def not_analysed(status: FinalStatus, reason: str, model: str, *, reported: bool = True) -> Outcome:
    report = Reportable(content={"status": status, "reason": reason, "model": model}) if reported else None
    return Outcome(status=status, reason=reason, model=model, report=report)
