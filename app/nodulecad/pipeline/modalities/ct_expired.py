"""Analysing a series whose slices have expired, without losing what was found and measured in them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy.orm import Session

from nodulecad.ct.findings import Analysis, Finding
from nodulecad.ct.fusion.grouping import UNSIZED_RADIUS_MM
from nodulecad.ct.lists import MarkerList
from nodulecad.pipeline.modalities.outcome import Outcome
from nodulecad.results.base import Conclusion
from nodulecad.results.ct import CtResult
from nodulecad.results.stored import from_stored
from nodulecad.storage.marker_lists import lists_of
from nodulecad.storage.reports import reports_of
from nodulecad.storage.studies import candidates_of, last_done_analysis
from nodulecad.storage.tables import Input


@dataclass(frozen=True, kw_only=True)
class ExpiredSeries:
    """Its last result, with the candidates and details of its last analysis."""

    result: CtResult
    candidates: tuple[Finding, ...]
    details: dict[str, Any]
    has_new_list: bool

    @classmethod
    def find(cls, session: Session, row: Input, held: Collection[str], *, with_trials: bool) -> Self | None:
        """None unless the last result rests on images that are not ``held`` any more."""
        reports = (each for each in reports_of(session, row.id) if with_trials or not each.trial)
        done = next((each for each in reports if each.content["status"] == Conclusion.DONE), None)
        result = from_stored(CtResult, done.content) if done else None
        if result is None or all(image.instance_uid in held for image in result.images):
            return None
        if result.images[0].series_uid != row.uid:  # The report was handed over by another series.
            return None
        if (analysis := last_done_analysis(session, row.id)) is None:
            return None
        candidates = tuple(map(Finding.model_validate, candidates_of(session, [analysis])[analysis.id]))
        lists = (each for each in lists_of(session, row.id) if with_trials or not each.trial)
        has_new_list = any(each.received_at > analysis.created_at for each in lists)
        return cls(result=result, candidates=candidates, details=analysis.details, has_new_list=has_new_list)

    def could_only_lose(self, lists: Sequence[MarkerList]) -> bool:
        """Whether nothing new has come, and a system's list went with the slices."""
        voters = {system.name for each in lists for system in each.systems}
        return not self.has_new_list and not self.details["calibrations"].keys() <= voters

    def unchanged(self) -> Outcome:
        return Outcome(
            result=self.result,
            suspicion=max((each.nodule_score for each in self.candidates), default=0.0),
            candidates=[each.model_dump(mode="json") for each in self.candidates],
            details=self.details,
        )

    def with_lost_findings(self, analysis: Analysis) -> Analysis:
        """Keep the findings of a system that cannot vote without the slices, unless they are shown anyway."""
        shown = [each for each in analysis.findings if each.shown]
        lost = [
            earlier
            for earlier in self.result.findings
            if not set(earlier.systems) <= analysis.calibrations.keys()
            and not any(_lies_in(each, earlier) for each in shown)
        ]
        if not lost:
            return analysis
        findings = [each for each in analysis.findings if not any(_lies_in(each, other) for other in lost)]
        findings = sorted([*lost, *findings], key=lambda each: (each.score is None, -(each.score or 0)))
        note = f"The slices have expired; {len(lost)} finding(s) that needed them stand as they were."
        return analysis.model_copy(update={"findings": tuple(findings), "notes": (*analysis.notes, note)})


def _lies_in(finding: Finding, other: Finding) -> bool:
    return math.dist(finding.position, other.position) <= max((other.diameter_mm or 0) / 2, UNSIZED_RADIUS_MM)
