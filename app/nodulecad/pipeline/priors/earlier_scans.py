"""Which of a patient's series a CT is compared with, and what is stored of it."""

from dataclasses import dataclass
from datetime import date
from typing import Self

from sqlalchemy.orm import Session

from nodulecad.ct.findings import Finding
from nodulecad.ct.growth.changes import Comparison
from nodulecad.ct.growth.matching import match
from nodulecad.pipeline.priors.linking import patients_inputs
from nodulecad.results.base import Conclusion
from nodulecad.results.ct import GROWN_UNMARKED, CtResult
from nodulecad.results.stored import from_stored
from nodulecad.storage.ct_series import slice_files
from nodulecad.storage.reports import reports_of
from nodulecad.storage.studies import candidates_of, last_done_analysis
from nodulecad.storage.tables import WAITING, Input, Report, Status, StoredAnalysis


@dataclass(frozen=True, kw_only=True)
class AnalysedScan:
    """A series with its last analysis, its reports (newest first) and the slices that are held."""

    row: Input
    analysis: StoredAnalysis
    reports: list[Report]
    slices: list[str]

    @classmethod
    def of(cls, session: Session, row: Input) -> Self | None:
        """One that is being analysed again counts as it last was."""
        analysis = last_done_analysis(session, row.id) if row.status in (Status.DONE, *WAITING) else None
        if analysis is None:
            return None
        reports = [each for each in reports_of(session, row.id) if each.content["status"] == Conclusion.DONE]
        slices = list(slice_files(session, row.id).values())
        return cls(row=row, analysis=analysis, reports=reports, slices=slices)

    def revision_for(self, later: Input) -> str:
        """Changes whenever a comparison with it might."""
        report_id = self.reports[0].id if self.reports else 0
        return f"{self.row.id}/{report_id}/{len(self.slices)}/{days_between(self.row, later)}"

    def candidates(self, session: Session) -> list[Finding]:
        return list(map(Finding.model_validate, candidates_of(session, [self.analysis])[self.analysis.id]))

    def findings(self, session: Session, *, with_trials: bool) -> list[Finding]:
        """Those of its report, as shown, and then its other candidates."""
        report = next((each for each in self.reports if with_trials or not each.trial), None)
        reported = from_stored(CtResult, report.content).findings if report else ()
        candidates = self.candidates(session)
        same = match(candidates, reported)
        others = [each for row, each in enumerate(candidates) if row not in same]
        # A report from before nodules were tracked stands for as long as it says the same.
        uids = {other: candidates[row].tracking_uid for row, other in same.items()}
        shown = [
            each.model_copy(update={"shown": True, "tracking_uid": each.tracking_uid or uids.get(row)})
            for row, each in enumerate(reported)
        ]
        return [*shown, *(each.model_copy(update={"shown": False}) for each in others)]

    def named_for(self, later: Input) -> Comparison:
        return Comparison(
            study_uid=self.row.study.uid,
            series_uid=self.row.uid,
            study_date=self.row.identity["study_date"],
            interval_days=days_between(self.row, later),
        )


def days_between(earlier: Input, later: Input) -> int:
    first, last = (date.fromisoformat(each.identity["study_date"]) for each in (earlier, later))
    return (last - first).days


def earlier_scan(session: Session, row: Input) -> AnalysedScan | None:
    """The latest from an earlier day. One with its slices, and then one of both whole lungs, goes first."""
    others = reversed(patients_inputs(session, row))
    return _most_useful(session, [other for other in others if days_between(other, row) > 0])


def later_scan(session: Session, row: Input) -> AnalysedScan | None:
    return _most_useful(session, later_inputs(session, row))


def later_inputs(session: Session, row: Input) -> list[Input]:
    return [other for other in patients_inputs(session, row) if days_between(row, other) > 0]


def _most_useful(session: Session, nearest_first: list[Input]) -> AnalysedScan | None:
    def usefulness(scan: AnalysedScan) -> tuple[bool, bool]:
        lacking = set(scan.analysis.details.get("not_assessed", ())) - {GROWN_UNMARKED}
        return bool(scan.slices), not lacking

    return max(
        filter(None, (AnalysedScan.of(session, row) for row in nearest_first)), key=usefulness, default=None
    )
