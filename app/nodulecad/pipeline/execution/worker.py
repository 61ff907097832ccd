"""Running jobs in this process, and taking over those of processes that have died."""

import logging
import threading
import time
import uuid
from collections.abc import Callable

from nodulecad.errors import UnavailableError
from nodulecad.logs import describe, event
from nodulecad.pipeline.admin.erasure import apply_retention, sweep_files
from nodulecad.pipeline.archive.polling import Poller
from nodulecad.pipeline.archive.priors import fetch_prior
from nodulecad.pipeline.delivery.sending import DestinationClient, deliver
from nodulecad.pipeline.execution.analysis import analyse
from nodulecad.pipeline.execution.jobs import (
    ANALYSIS_QUEUE,
    BACKGROUND_QUEUE,
    BACKGROUND_SCAN_QUEUE,
    INTERACTIVE_QUEUE,
    INTERACTIVE_SCAN_QUEUE,
    JOBS_PER_WORKER,
    PRIORS_QUEUE,
    SCAN_QUEUE,
    Task,
    delivery_queue,
)
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.modalities.ct_search_work import use_one_thread
from nodulecad.pipeline.runs.lanes import advance
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage import heartbeats
from nodulecad.storage.tables import InputKind

_BEAT_SECONDS = 1.5
_CHORE_SECONDS = 30
_DRAIN_SECONDS = 20
_CHECKPOINT_SECONDS = 0.05
_SCAN_NICENESS = 10
"""A radiograph gets three quarters of a core that the two share, yet a busy host starves no scan."""
_SCAN_IDLE_SECONDS = 30


class Worker:
    """Runs from construction until ``drain``. With no workers it still delivers, and does the chores."""

    def __init__(self, runtime: Runtime, pool: WorkerPool) -> None:
        self._runtime, self._pool = runtime, pool
        settings = runtime.settings
        self._scan_pool = WorkerPool(
            1, settings.ct_job_seconds, use_one_thread, niceness=_SCAN_NICENESS, on_demand=True
        )
        self._clients = {
            target.label: DestinationClient(target, settings) for target in settings.destinations
        }
        self._executor = uuid.uuid4().hex
        self._stopping = threading.Event()
        runtime.jobs.start(self._executor, self._slots(self._beat()), self._run)
        self._threads = [
            self._repeat(self._watch, _BEAT_SECONDS),
            self._repeat(self._do_chores, _CHORE_SECONDS),
        ]
        if (archive := settings.archive) and archive.poll_seconds:
            self._repeat(Poller(runtime, archive, self._executor, self._stopping).poll, archive.poll_seconds)

    def drain(self) -> None:
        """Finish the jobs in hand. Any that take too long are left for the next process."""
        self._stopping.set()
        self._threads[0].join(_BEAT_SECONDS)
        self._runtime.jobs.stop(_DRAIN_SECONDS)
        try:
            with self._runtime.database.writing() as session:
                heartbeats.sign_off(session, self._executor)
        except UnavailableError as error:
            event("could not sign off", logging.WARNING, cause=describe(error))

    def _slots(self, alive: dict[str, int]) -> dict[str, int]:
        most = max(self._runtime.settings.workers, *alive.values(), 1)
        slots = dict.fromkeys(map(delivery_queue, self._clients), 2 * JOBS_PER_WORKER * most)
        if self._runtime.settings.workers:
            slots |= {INTERACTIVE_QUEUE: most, ANALYSIS_QUEUE: JOBS_PER_WORKER * most}
            slots |= {INTERACTIVE_SCAN_QUEUE: JOBS_PER_WORKER, SCAN_QUEUE: JOBS_PER_WORKER}
            slots |= {BACKGROUND_QUEUE: JOBS_PER_WORKER * most, BACKGROUND_SCAN_QUEUE: 1}
        if self._runtime.settings.archive:
            slots[PRIORS_QUEUE] = 1
        return slots

    def _run(self, task: Task, row: int, revision: int) -> None:
        """A job that ended by raising would be lost, so it waits out whatever it cannot record."""
        pause = 0.5
        while True:
            try:
                if task is Task.DELIVER:
                    deliver(self._runtime, self._pool, self._scan_pool, self._clients, row, revision)
                elif task is Task.FETCH_PRIOR:
                    fetch_prior(self._runtime, row, revision)
                elif task is Task.ADVANCE_RUN:
                    advance(self._runtime, self._pool, InputKind.RADIOGRAPH, row, revision)
                elif task is Task.ADVANCE_RUN_OF_SCANS:
                    advance(self._runtime, self._scan_pool, InputKind.CT, row, revision)
                elif task in (Task.ANALYSE_IN_BACKGROUND, Task.ANALYSE_SCAN_IN_BACKGROUND):
                    pool = self._pool if task is Task.ANALYSE_IN_BACKGROUND else self._scan_pool
                    with pool.reserved(urgent=False, background=True):
                        analyse(self._runtime, pool, row, revision, urgent=False)
                elif task in (Task.ANALYSE_SCAN, Task.ANALYSE_SCAN_URGENTLY):
                    urgent = task is Task.ANALYSE_SCAN_URGENTLY
                    with self._scan_pool.reserved(urgent=urgent):
                        analyse(self._runtime, self._scan_pool, row, revision, urgent=urgent)
                else:
                    analyse(self._runtime, self._pool, row, revision, urgent=task is Task.ANALYSE_URGENTLY)
            except Exception as error:  # noqa: BLE001
                event("job postponed", logging.WARNING, error, task=task, row=row)
                time.sleep(pause)
                pause = min(2 * pause, 10)
            else:
                return

    def _beat(self) -> dict[str, int]:
        with self._runtime.database.writing() as session:
            heartbeats.beat(session, self._executor, self._runtime.settings.workers)
            return heartbeats.live_workers(session)

    def _watch(self) -> None:
        self._scan_pool.end_idle(_SCAN_IDLE_SECONDS)
        busy = self._runtime.jobs.executors_with_jobs()
        alive = self._beat()
        self._runtime.jobs.set_slots(self._slots(alive))
        if dead := busy - alive.keys() - {self._executor}:
            event("taking over jobs", processes=len(dead))
            self._runtime.jobs.take_over(dead)
        if self._runtime.database.holds_deleted_rows:
            self._runtime.database.forget_deleted(_CHECKPOINT_SECONDS)

    def _do_chores(self) -> None:
        self._runtime.jobs.prune()
        self._runtime.jobs.release_delayed_from_the_future()
        sweep_files(self._runtime)
        apply_retention(self._runtime, self._pool)
        with self._runtime.database.writing() as session:
            heartbeats.forget_dead(session)

    def _repeat(self, action: Callable[[], None], seconds: float) -> threading.Thread:
        def loop() -> None:
            while not self._stopping.is_set():
                try:
                    action()
                except Exception as error:  # noqa: BLE001 - the next turn tries again
                    event("upkeep failed", logging.WARNING, error)
                self._stopping.wait(seconds)

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        return thread
