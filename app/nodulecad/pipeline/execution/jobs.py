"""The durable queue. This is the only module that knows DBOS.

A job names a row and a revision of it, and nothing else, so the queue holds no patient data. It runs at least
once, and may run twice.
"""

from collections.abc import Callable, Collection, Mapping
from contextvars import Context
from datetime import timedelta
from enum import StrEnum
from threading import get_ident

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy.orm import Session

from nodulecad.storage.database import Database, explained_faults
from nodulecad.storage.tables import now

INTERACTIVE_QUEUE = "interactive"
ANALYSIS_QUEUE = "analysis"
SCAN_QUEUE, INTERACTIVE_SCAN_QUEUE = "scans", "interactive-scans"
"""Work on a CT series' pixels takes seconds, so it has queues and a child process of its own."""
BACKGROUND_QUEUE, BACKGROUND_SCAN_QUEUE = "background", "background-scans"
PRIORS_QUEUE = "priors"
JOBS_PER_WORKER = 6
"""Enough to keep a worker busy from one poll to the next."""

_APPLICATION = "nodulecad"
_VERSION = "1"
"""DBOS runs only the jobs of its own version, and would otherwise derive one from our source."""

_POLL_SECONDS, _INTERACTIVE_POLL_SECONDS = 0.5, 0.2
"""Only work that another process queued, or that joins a backlog, waits for a poll."""

_CLOCK_TOLERANCE = timedelta(minutes=1)


class Task(StrEnum):
    ANALYSE = "analyse"
    ANALYSE_URGENTLY = "analyse-urgently"
    ANALYSE_SCAN = "analyse-scan"
    ANALYSE_SCAN_URGENTLY = "analyse-scan-urgently"
    ANALYSE_IN_BACKGROUND = "analyse-in-background"
    ANALYSE_SCAN_IN_BACKGROUND = "analyse-scan-in-background"
    ADVANCE_RUN = "advance-run"
    ADVANCE_RUN_OF_SCANS = "advance-run-of-scans"
    """These two name a run and a lane."""
    FETCH_PRIOR = "fetch-prior"
    DELIVER = "deliver"


def delivery_queue(destination: str) -> str:
    """Each destination has its own, so that one that is down holds up no other."""
    return f"delivery:{destination}"


class JobQueue:
    """Any process can queue jobs; one that calls ``start`` also runs them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )
        self._served: dict[str, int] = {}
        self._analysing: set[int] = set()
        """The threads that hold an analysis that nobody waits for."""

    def migrate(self) -> None:
        with explained_faults():
            DBOS.migrate(self._database.url.render_as_string(hide_password=False))

    def add(
        self, session: Session, queue: str, task: Task, row: int, revision: int, delay: float = 0
    ) -> None:
        """The job exists if, and only if, the session's transaction commits."""
        options: EnqueueOptions = {"workflow_name": "job", "queue_name": queue, "app_version": _VERSION}
        if delay > 0:
            options["delay_seconds"] = delay
        else:
            session.info.setdefault("queues", set()).add(queue)
        self._client.enqueue_in_transaction(session, options, str(task), row, revision)

    def committed(self, session: Session) -> None:
        """Have this process look at once at the queues that a transaction added to.

        Claiming jobs costs much the same for one as for many, so a backlog is left to be claimed in batches.
        """
        workers = self._served.get(ANALYSIS_QUEUE, 0) // JOBS_PER_WORKER
        backlog = len(self._analysing) > 2 * workers
        for queue in session.info.pop("queues", ()):
            if queue in self._served and (
                queue in (INTERACTIVE_QUEUE, INTERACTIVE_SCAN_QUEUE) or not backlog
            ):
                DBOS.wake_queue(queue)

    def start(self, executor: str, slots: Mapping[str, int], run: Callable[[Task, int, int], None]) -> None:
        """Run jobs in threads, at most ``slots[queue]`` at a time. ``run`` must not raise."""

        # What can crash runs in child processes, so an interrupted job is not to blame and is never parked.
        @DBOS.workflow(name="job", max_recovery_attempts=None)
        def job(task: str, row: int, revision: int) -> None:
            if task == Task.ANALYSE:
                self._analysing.add(get_ident())
            try:
                # A job has nothing to checkpoint, so it is no step. Outside DBOS's context it may add jobs.
                Context().run(run, Task(task), row, revision)
            finally:
                self._analysing.discard(get_ident())

        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": executor,
                "system_database_url": self._database.url.render_as_string(hide_password=False),
                # If a power cut undoes a job's bookkeeping, the job merely runs again.
                "system_database_engine": self._database.new_engine(patient=True, durable=False),
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        DBOS.listen_queues(list(slots))
        self.set_slots(slots)
        DBOS.launch()
        self._served = dict(slots)

    def set_slots(self, slots: Mapping[str, int]) -> None:
        """DBOS keeps one figure for each queue, which holds for every process."""
        for queue, count in slots.items():
            if self._served.get(queue) != count:
                self._client.register_queue(
                    queue,
                    worker_concurrency=count,
                    polling_interval_sec=_INTERACTIVE_POLL_SECONDS
                    if queue == INTERACTIVE_QUEUE
                    else _POLL_SECONDS,
                    on_conflict="always_update",
                )
                if queue in self._served:
                    self._served[queue] = count

    def executors_with_jobs(self) -> set[str]:
        running = self._client.list_workflows(status="PENDING", load_input=False, load_output=False)
        return {job.executor_id for job in running if job.executor_id}

    def take_over(self, executors: Collection[str]) -> None:
        """Queue again the jobs that these dead processes had begun."""
        DBOS.recover_workflows(list(executors))

    def prune(self, most: int = 500) -> None:
        done = self._client.list_workflows(status="SUCCESS", limit=most, load_input=False, load_output=False)
        if done:
            self._client.delete_workflows([job.workflow_id for job in done])

    def release_delayed_from_the_future(self) -> None:
        """Jobs that were put off before the clock was set back would wait as much longer."""
        soon = (now() + _CLOCK_TOLERANCE).isoformat()
        for job in self._client.list_workflows(
            status="DELAYED", start_time=soon, load_input=False, load_output=False
        ):
            self._client.set_workflow_delay(job.workflow_id, delay_seconds=0)

    def stop(self, grace_seconds: int) -> None:
        """Take no more jobs, and wait for those that are running."""
        self._served = {}
        DBOS.destroy(workflow_completion_timeout_sec=grace_seconds)
