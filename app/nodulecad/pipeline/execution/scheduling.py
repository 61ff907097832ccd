"""Making an input's analysis due."""

from typing import NamedTuple

from sqlalchemy.orm import Session

from nodulecad.pipeline.execution.jobs import (
    ANALYSIS_QUEUE,
    BACKGROUND_QUEUE,
    BACKGROUND_SCAN_QUEUE,
    INTERACTIVE_QUEUE,
    INTERACTIVE_SCAN_QUEUE,
    SCAN_QUEUE,
    Task,
)
from nodulecad.pipeline.modalities.registry import is_scan
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.tables import WAITING, Input, Rerun, Status, now


class _Jobs(NamedTuple):
    """The queue and the task for each priority."""

    urgent: tuple[str, Task]
    live: tuple[str, Task]
    background: tuple[str, Task]


_JOBS = _Jobs(
    urgent=(INTERACTIVE_QUEUE, Task.ANALYSE_URGENTLY),
    live=(ANALYSIS_QUEUE, Task.ANALYSE),
    background=(BACKGROUND_QUEUE, Task.ANALYSE_IN_BACKGROUND),
)
_SCAN_JOBS = _Jobs(
    urgent=(INTERACTIVE_SCAN_QUEUE, Task.ANALYSE_SCAN_URGENTLY),
    live=(SCAN_QUEUE, Task.ANALYSE_SCAN),
    background=(BACKGROUND_SCAN_QUEUE, Task.ANALYSE_SCAN_IN_BACKGROUND),
)


def schedule(
    runtime: Runtime,
    session: Session,
    row: Input,
    *,
    urgent: bool = False,
    delay: float = 0,
    rerun: Rerun | None = None,
) -> None:
    """Queue an analysis. One that is under way is outdated by this, and its result is dropped.

    Args:
        rerun: Where nothing but a bulk reanalysis calls for it.
    """
    make_due(row, rerun)
    session.flush()
    jobs = _SCAN_JOBS if is_scan(row) else _JOBS
    queue, task = jobs.urgent if urgent else jobs.background if row.background or row.rerun else jobs.live
    runtime.jobs.add(session, queue, task, row.id, row.revision, delay)


def make_due(row: Input, rerun: Rerun | None) -> None:
    """The caller sees to the job. A bulk reanalysis does not silence an analysis that was due anyway."""
    if rerun is None or row.status not in WAITING or row.rerun is Rerun.SILENT:
        row.rerun = rerun
    if row.status is not Status.QUEUED:
        row.queued_at = now()
    row.status, row.reason, row.revision = Status.QUEUED, None, (row.revision or 0) + 1


def bring_forward(runtime: Runtime, session: Session, row: Input) -> None:
    """Make live work of an input that was in the background."""
    if row.background or (row.rerun and row.status in WAITING):
        row.background = False
        if row.status in WAITING:
            row.queued_at = now()
            schedule(runtime, session, row)
