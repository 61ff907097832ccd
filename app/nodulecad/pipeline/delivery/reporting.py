"""An input's reports: when a new one is due, and its file in each form."""

import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sqlalchemy.orm import Session

from nodulecad.dicom.identity import Identity
from nodulecad.dicom.reports.filing import Filing
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.errors import ConflictError
from nodulecad.pipeline.delivery.report_work import write_report
from nodulecad.pipeline.delivery.shadow_results import mark_as_shadowed
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.modalities.base import Outcomes
from nodulecad.pipeline.modalities.outcome import Outcome
from nodulecad.pipeline.modalities.registry import is_scan, modality_of
from nodulecad.pipeline.review.standing import with_sent_review
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.stored import says_the_same, to_stored
from nodulecad.storage.reports import deliveries_of, find_report, reports_of
from nodulecad.storage.shadow_mode import is_shadow_mode
from nodulecad.storage.studies import lock_owner
from nodulecad.storage.tables import Input, Report, ReportFile

_FILED_BY = ("patient_id", "patient_id_issuer", "patient_name", "birth_date", "sex", "accession_number")
"""A report is replaced when one of these is corrected."""


def record_reports(session: Session, row: Input, outcomes: Outcomes) -> None:
    """Add a report, unless the latest already says the same of the same patient.

    The input's newest report is always that of the outcome which is shown.
    """
    outcomes = with_sent_review(session, row, outcomes)
    reports = list(reports_of(session, row.id))
    latest = reports[0] if reports else None
    deliverable = [report for report in reports if not report.trial]
    has_trial = outcomes.shown is not outcomes.delivered
    if outcomes.delivered:
        compared = next(iter(deliverable), None) if has_trial else latest
        if _is_due(compared, row, outcomes.delivered) or (compared and compared.trial):
            # One that had an obstacle was never written, so nothing needs to replace it.
            if deliverable and deliverable[0].obstacle:
                session.delete(deliverable.pop(0))
            latest = _add_report(session, row, outcomes.delivered, deliverable, trial=False)
            deliverable.insert(0, latest)
    if has_trial and _is_due(latest, row, outcomes.shown):
        _add_report(session, row, outcomes.shown, deliverable, trial=True)


def refile_report(session: Session, row: Input) -> None:
    """Report the latest result again, if the input's identity was corrected and nothing else."""
    for report in reports_of(session, row.id)[:1]:
        outcome = Outcome(result=modality_of(row).stored_result(report.content), obstacle=report.obstacle)
        record_reports(session, row, Outcomes(shown=outcome, delivered=None if report.trial else outcome))


def _is_due(latest: Report | None, row: Input, outcome: Outcome) -> bool:
    if latest is None:
        return not outcome.only_to_replace
    is_alike = latest.obstacle == outcome.obstacle and is_filed_alike(latest, row)
    return not (is_alike and says_the_same(latest.content, outcome.result))


def is_filed_alike(report: Report, row: Input) -> bool:
    """Whether a report that was made now would be filed as this one is."""
    return report.study_uid == row.study.uid and all(
        report.identity.get(field) == row.identity.get(field) for field in _FILED_BY
    )


def _predecessor(session: Session, row: Input, earlier: Sequence[Report]) -> Report | None:
    """It must be in the same study. One that was never sent gives way to the last that was."""
    known = [each for each in earlier if each.study_uid == row.study.uid and not each.obstacle]
    if len(known) > 1:
        reached = {
            report for report, delivery in deliveries_of(session, row.id) if delivery and delivery.reached
        }
        known = [each for each in known if each in reached] or known
    return next(iter(known), None)


def _add_report(
    session: Session, row: Input, outcome: Outcome, earlier: Sequence[Report], *, trial: bool
) -> Report:
    if not trial and is_shadow_mode(session):
        mark_as_shadowed(row)
    predecessor = _predecessor(session, row, earlier)
    report = Report(
        input_id=row.id,
        uid_seed=uuid.uuid4().hex,
        replaces_seed=predecessor.uid_seed if predecessor else None,
        identity=row.identity,
        study_uid=row.study.uid,
        version=1 + sum(not each.obstacle for each in earlier),
        trial=trial,
        content=to_stored(outcome.result),
        negative=outcome.result.is_negative,
        obstacle=outcome.obstacle,
    )
    session.add(report)
    return report


def report_file(
    runtime: Runtime,
    pool: WorkerPool,
    report_id: int,
    form: ReportFormat,
    scan_pool: WorkerPool | None = None,
) -> Path:
    """The report in one form, written now if it has not been before.

    Args:
        scan_pool: Draws a CT's key images, which means reading its series again.
    """
    with runtime.database.reading() as session:
        report, row, written = find_report(session, report_id, form)
        if written:
            return runtime.files.path(written)
        if report.obstacle:
            raise ConflictError(report.obstacle)
        sources = modality_of(row).report_sources(session, row)

    filing = Filing(
        identity=Identity(study_uid=report.study_uid, **report.identity),
        files=tuple(map(runtime.files.path, sources)),
        uid_seed=report.uid_seed,
        replaces_seed=report.replaces_seed,
        version=report.version,
        created_at=report.created_at,
    )
    result = modality_of(row).stored_result(report.content)
    if scan_pool and is_scan(row) and form is ReportFormat.SECONDARY_CAPTURE:
        pool = scan_pool
    data = pool.run(partial(write_report, form, result, filing), urgent=True)

    with runtime.files.create() as file:
        file.write(data)
        file.make_durable()
        with runtime.transaction() as session:
            lock_owner(session, report.input_id)
            if written := find_report(session, report_id, form)[-1]:
                return runtime.files.path(written)
            session.add(ReportFile(report_id=report_id, format=form, file=file.name))
            file.has_row = True
    return file.path
