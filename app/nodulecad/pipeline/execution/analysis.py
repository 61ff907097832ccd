"""The job that analyses one input and stores what it found."""

from sqlalchemy.orm import Session

from nodulecad.errors import NodulecadError, NotReadyError, UnavailableError
from nodulecad.logs import event
from nodulecad.pipeline.admin.erasure import releasing_files
from nodulecad.pipeline.archive.priors import seek_prior
from nodulecad.pipeline.delivery.reporting import record_reports
from nodulecad.pipeline.delivery.routing import plan_deliveries
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.execution.scheduling import schedule
from nodulecad.pipeline.intake.resends import compare_resend
from nodulecad.pipeline.modalities.base import Outcomes
from nodulecad.pipeline.modalities.outcome import failure_of
from nodulecad.pipeline.modalities.registry import modality_of
from nodulecad.pipeline.priors.revisiting import revisit
from nodulecad.pipeline.runtime import Runtime
from nodulecad.pipeline.timing import note_result
from nodulecad.results.base import Result
from nodulecad.storage.studies import add_analysis, lock_input, summarise
from nodulecad.storage.tables import WAITING, Answer, Input, Status, StoredAnalysis, now


def analyse(runtime: Runtime, pool: WorkerPool, input_id: int, revision: int, *, urgent: bool) -> None:
    """Raises only ``UnavailableError``; any other fault makes a failed input."""
    with runtime.transaction() as session:
        row = _begin(runtime, session, input_id, revision, urgent=urgent)
    if row is None:
        return
    try:
        if row.held:
            compare_resend(runtime, pool, row, urgent=urgent)
        else:
            _finish(runtime, row, modality_of(row).analyse(runtime, pool, row, urgent=urgent))
    except UnavailableError:
        raise
    except NotReadyError as error:
        with runtime.transaction() as session:
            if due := _due(session, input_id, revision):
                schedule(runtime, session, due, urgent=urgent, delay=error.seconds, rerun=due.rerun)
                summarise(session, due.study)
    except Exception as error:  # noqa: BLE001 - the edge, where any fault must become a failed input
        if not isinstance(error, NodulecadError):
            event("unexpected error", error=error, input=input_id)
        failure = failure_of(error)
        outcomes = Outcomes(shown=failure, delivered=None)
        if not row.held:
            with runtime.database.reading() as session:
                outcomes = modality_of(row).failed(session, row, failure)
        _finish(runtime, row, outcomes)


def _due(session: Session, input_id: int, revision: int) -> Input | None:
    row = lock_input(session, input_id)
    return row if row and row.revision == revision and row.status in WAITING else None


def _begin(runtime: Runtime, session: Session, input_id: int, revision: int, *, urgent: bool) -> Input | None:
    row = _due(session, input_id, revision)
    if row is None:
        return None
    if not row.held and (delay := modality_of(row).seconds_until_ready(runtime, session, row)) > 0:
        schedule(runtime, session, row, urgent=urgent, delay=delay, rerun=row.rerun)
        return None
    row.status = Status.RUNNING
    summarise(session, row.study)
    return row


def _answer(result: Result) -> Answer:
    if result.shown_count:
        return Answer.CANDIDATES
    return Answer.NO_CANDIDATE if result.is_negative else Answer.INCOMPLETE


def _finish(runtime: Runtime, begun: Input, outcomes: Outcomes) -> None:
    with releasing_files(runtime) as (session, released):
        row = _due(session, begun.id, begun.revision)
        if row is None:
            return
        outcome, result = outcomes.shown, outcomes.shown.result
        row.status, row.reason, row.suspicion = Status(result.status), result.reason, outcome.suspicion
        row.answer, row.model, row.partly_seen = _answer(result), result.model, bool(result.not_assessed)
        note_result(row)
        seconds = outcome.seconds | {"total": (now() - row.queued_at).total_seconds()}
        analysis = StoredAnalysis(
            input_id=row.id,
            status=row.status,
            reason=result.reason,
            model=result.model,
            suspicion=outcome.suspicion,
            details=outcome.details | ({"not_assessed": result.not_assessed} if result.not_assessed else {}),
            seconds=seconds,
            prior_input_id=outcome.prior_input_id,
        )
        add_analysis(session, analysis, outcome.candidates)
        if not row.held:
            affected = modality_of(row).settle(session, row, outcome)
            record_reports(session, row, outcomes)
            released += revisit(runtime, session, row)
            for each in affected:
                each.study = row.study
                schedule(runtime, session, each, rerun=row.rerun)
            plan_deliveries(runtime, session, row)
            if not row.rerun:  # A prior that came would have the result replaced, and sent.
                seek_prior(runtime, session, row)
        summarise(session, row.study)
    event("input analysed", input=row.id, status=row.status, seconds=round(seconds["total"], 3))
