"""One input's turn in a bulk reanalysis."""

from sqlalchemy.orm import Session

from nodulecad.pipeline.admin.retry import read_identity_again
from nodulecad.pipeline.delivery.routing import add_routes, routes_for
from nodulecad.pipeline.execution.analysis import analyse
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.execution.scheduling import make_due
from nodulecad.pipeline.modalities.registry import modality_of
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.runs import update_item
from nodulecad.storage.studies import find_input, lock_input, summarise
from nodulecad.storage.tables import WAITING, Input, JsonObject, Rerun, RunItem, RunItemState, Status


def reanalyse_item(runtime: Runtime, pool: WorkerPool, item: RunItem, rerun: Rerun) -> JsonObject:
    """Returns the item's new values. This job is the analysis's job too, and resumes it after a crash."""
    revision = item.revision
    if revision is None:
        with runtime.transaction() as session:
            row = lock_input(session, item.input_id)
            if row is None:
                return {"state": RunItemState.LEFT_OUT}
            if state := _prepare(runtime, session, row, rerun):
                return {"state": state}
            before = _answer(row)
            make_due(row, rerun)
            if rerun is Rerun.DELIVERED and not row.routes:
                add_routes(runtime, session, row, routes_for(runtime, row.study, row.caller))
            summarise(session, row.study)
            revision = row.revision
            update_item(session, item.id, revision=revision, answer_before=before)
    analyse(runtime, pool, item.input_id, revision, urgent=False)
    with runtime.database.reading() as session:
        row = find_input(session, item.input_id)
    if row is None or row.status in WAITING:  # Something has come since, with a job of its own.
        return {"state": RunItemState.LEFT_OUT}
    state = RunItemState.FAILED if row.status is Status.FAILED else RunItemState.DONE
    return {"state": state, "answer_after": _answer(row)}


def _prepare(runtime: Runtime, session: Session, row: Input, rerun: Rerun) -> RunItemState | None:
    """Returns why it is not to be analysed by this job, if it is not."""
    modality = modality_of(row)
    if modality.has_expired(session, row):
        return RunItemState.EXPIRED
    modality.prepare_again(runtime, session, row)
    if not modality.can_analyse(session, row):
        return RunItemState.LEFT_OUT
    if row.status in WAITING:
        if row.rerun is Rerun.SILENT:
            row.rerun = rerun
        return RunItemState.LEFT_OUT
    read_identity_again(runtime, session, row.study, row)
    return None


def _answer(row: Input) -> str:
    return str(row.answer if row.status is Status.DONE else row.status)
