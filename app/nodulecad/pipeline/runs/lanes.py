"""The jobs of a run. Each takes one item and queues the next job of its lane.

So the queue holds a few jobs however long the run is, and a stored result stays in view until its own turn.
"""

from sqlalchemy.orm import Session

from nodulecad.pipeline.execution.jobs import BACKGROUND_QUEUE, BACKGROUND_SCAN_QUEUE, Task
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.runs.reanalysing import reanalyse_item
from nodulecad.pipeline.runs.trying import CandidateModel, try_item
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.heartbeats import live_workers
from nodulecad.storage.runs import claim_item, update_item
from nodulecad.storage.tables import InputKind

_JOBS = {
    InputKind.RADIOGRAPH: (BACKGROUND_QUEUE, Task.ADVANCE_RUN),
    InputKind.CT: (BACKGROUND_SCAN_QUEUE, Task.ADVANCE_RUN_OF_SCANS),
}
_LANES_PER_WORKER = 4
"""So that a worker finds the next job waiting."""


def start_lanes(runtime: Runtime, session: Session, run_id: int) -> None:
    """Each process has one child for scans."""
    workers = [count for count in live_workers(session).values() if count] or [runtime.settings.workers or 1]
    lanes = {InputKind.RADIOGRAPH: _LANES_PER_WORKER * sum(workers), InputKind.CT: len(workers)}
    for kind, count in lanes.items():
        for lane in range(count):
            runtime.jobs.add(session, *_JOBS[kind], run_id, lane)


def advance(runtime: Runtime, pool: WorkerPool, kind: InputKind, run_id: int, lane: int) -> None:
    """Where a job runs twice, only the one that finishes the item carries the lane on."""
    with pool.reserved(urgent=False, background=True):
        with runtime.transaction() as session:
            claimed = claim_item(session, run_id, kind, lane)
        if claimed is None:
            return
        run, item = claimed
        if run.rerun:
            values = reanalyse_item(runtime, pool, item, run.rerun)
        else:
            values = try_item(runtime, pool, item, CandidateModel.model_validate(run.candidate))
    with runtime.transaction() as session:
        if update_item(session, item.id, **values):
            runtime.jobs.add(session, *_JOBS[kind], run_id, lane)
