"""Keeping comparisons current when a scan is analysed, corrected or erased.

The caller holds that scan's study. Later studies are locked after it, so locks are taken in order of date.
Each function returns the names of the report files that have to go once the transaction has committed.
"""

from collections.abc import Collection, Sequence

from sqlalchemy.orm import Session

from nodulecad.ct.growth.categories import without_prior
from nodulecad.pipeline.delivery.reporting import record_reports
from nodulecad.pipeline.delivery.routing import plan_deliveries
from nodulecad.pipeline.execution.scheduling import schedule
from nodulecad.pipeline.modalities.base import Outcomes
from nodulecad.pipeline.modalities.outcome import Outcome
from nodulecad.pipeline.modalities.registry import modality_of
from nodulecad.pipeline.priors.earlier_scans import earlier_scan, later_inputs
from nodulecad.pipeline.priors.forgetting import COMPARISON, PRIOR_REVISION, broken_links, forget_in_analyses
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.ct import CtResult
from nodulecad.results.stored import from_stored, to_stored
from nodulecad.storage.priors import delete_report_files, inputs_compared_with
from nodulecad.storage.reports import reports_of
from nodulecad.storage.studies import inputs_of, last_done_analysis, lock_input, study_of, summarise
from nodulecad.storage.tables import Input, InputKind, Report, Status, Study


def revisit(runtime: Runtime, session: Session, row: Input) -> list[str]:
    """After a series was analysed or its identity was corrected: its own comparison, and those with it."""
    if row.kind is not InputKind.CT:
        return []
    row.study = study_of(session, row)
    session.flush()
    released = []
    for each in (row, *_followers(session, [row])):
        released += _update(runtime, session, each, broken_links(session, each), changed=row)
    return released


def forget_study(runtime: Runtime, session: Session, study: Study) -> list[str]:
    """Before it is erased."""
    erased, released = inputs_of(session, study, InputKind.CT), []
    for each in _followers(session, erased):
        released += _update(runtime, session, each, {row.id for row in erased}, changed=None)
    return released


def _followers(session: Session, rows: Sequence[Input]) -> list[Input]:
    """The series in other studies that show something of these, or might, locked."""
    found = [
        each for row in rows for each in (*later_inputs(session, row), *inputs_compared_with(session, row.id))
    ]
    in_order = sorted({(each.identity.get("study_date", ""), each.study_id, each.id) for each in found})
    locked = (lock_input(session, number) for _, _, number in in_order)
    return [each for each in locked if each and each.study_id != rows[0].study_id]


def _update(
    runtime: Runtime, session: Session, row: Input, lost: Collection[int], *, changed: Input | None
) -> list[str]:
    """Forget the ``lost`` inputs at once, and queue an analysis if there is another scan to compare with."""
    forgotten = forget_in_analyses(session, row, lost)
    if _is_outdated(session, row, changed) and modality_of(row).can_analyse(session, row):
        schedule(runtime, session, row, rerun=changed.rerun if changed and not forgotten else None)
        summarise(session, row.study)
    if not forgotten:
        return []
    # A report may have been handed over to a better series of the study.
    holders = inputs_of(session, row.study, InputKind.CT)
    return [name for each in holders for name in _forget_in_reports(runtime, session, each, forgotten)]


def _is_outdated(session: Session, row: Input, changed: Input | None) -> bool:
    """``changed`` is None for an erasure. An analysis that is under way may have read what has changed."""
    if row.status is Status.RUNNING:
        return (
            changed is None
            or changed.status is Status.DONE
            or bool(inputs_compared_with(session, changed.id))
        )
    if row.status is not Status.DONE or (analysis := last_done_analysis(session, row.id)) is None:
        return False
    if changed is None:
        return analysis.prior_input_id is None
    earlier = earlier_scan(session, row)
    return earlier is not None and earlier.revision_for(row) != analysis.details.get(PRIOR_REVISION)


def _forget_in_reports(
    runtime: Runtime, session: Session, row: Input, series_uids: Collection[str]
) -> list[str]:
    """A report that stands is replaced first, since a destination holds it under its UID."""
    reports = reports_of(session, row.id)
    cleared = {
        report: _without_comparison(report)
        for report in reports
        if (report.content.get(COMPARISON) or {}).get("series_uid") in series_uids
    }
    latest, deliverable = next(iter(reports), None), next((each for each in reports if not each.trial), None)
    if latest and (latest in cleared or deliverable in cleared):
        outcomes = {
            each: Outcome(
                result=cleared.get(each) or from_stored(CtResult, each.content), obstacle=each.obstacle
            )
            for each in (latest, deliverable)
            if each
        }
        row.rerun = None
        record_reports(
            session,
            row,
            Outcomes(shown=outcomes[latest], delivered=outcomes[deliverable] if deliverable else None),
        )
        plan_deliveries(runtime, session, row)
    for report, result in cleared.items():
        report.content = to_stored(result)
    return delete_report_files(session, [report.id for report in cleared])


def _without_comparison(report: Report) -> CtResult:
    result = from_stored(CtResult, report.content)
    return result.compared(tuple(map(without_prior, result.findings)), None)
