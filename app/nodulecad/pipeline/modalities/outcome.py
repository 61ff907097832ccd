"""What the analysis of an input hands back to be stored."""

from dataclasses import dataclass, field
from typing import Any

from nodulecad import __version__
from nodulecad.logs import describe
from nodulecad.results.base import Conclusion, Result

NO_MODEL = f"nodulecad-{__version__}"
"""Stands for the model in a result that none made."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A result, and what the service keeps beside it.

    Attributes:
        candidates: Every marker or finding, shown or not, as JSON.
        details: How the result came about, as the markers document gives it.
        obstacle: Why no report can be written yet.
        only_to_replace: Nobody expects a report, unless an earlier one has to be taken back.
        prior_input_id: The earlier scan that it shows something of.
    """

    result: Result
    suspicion: float | None = None
    candidates: list[dict[str, Any]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    obstacle: str | None = None
    only_to_replace: bool = False
    prior_input_id: int | None = None


def not_analysed(status: Conclusion, reason: str, model: str, *, expected: bool = True) -> Outcome:
    return Outcome(result=Result(status=status, reason=reason, model=model), only_to_replace=not expected)


def failure_of(error: Exception) -> Outcome:
    """Of an analysis that raised, perhaps before it had a model."""
    return not_analysed(Conclusion.FAILED, describe(error), NO_MODEL)
