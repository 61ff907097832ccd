"""Liveness, readiness and Prometheus metrics. Metrics come from the database, so they cover every worker."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from pydantic import BaseModel
from sqlalchemy.orm import Session

from nodulecad import __version__
from nodulecad.api.dependencies import Service
from nodulecad.errors import UnavailableError
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage import statistics
from nodulecad.storage.archive import find_poll
from nodulecad.storage.heartbeats import live_workers
from nodulecad.storage.pairing import try_writing
from nodulecad.storage.shadow_mode import is_shadow_mode, shadow_mode_since
from nodulecad.storage.tables import WAITING, ArchivePoll, DeliveryStatus, Status, now

router = APIRouter(tags=["Operations"])

_RECENT_ANALYSES = 500
_READY_SECONDS = 10


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str = __version__


class Readiness(Health):
    workers: int
    shadow_mode: bool


class ServiceStatus(Readiness):
    shadow_mode_since: datetime | None


@router.get("/health")
async def health() -> Health:
    """The process answers."""
    return Health()


@router.get("/ready")
async def ready(runtime: Service) -> Readiness:
    """An image sent now would be accepted: the database and the disk can be written, and there is room."""
    try:
        # Not in one of FastAPI's threads: in an outage, other calls may hold them all.
        return await asyncio.wait_for(asyncio.to_thread(_readiness, runtime), _READY_SECONDS)
    except TimeoutError:
        raise UnavailableError("The database or the disk does not answer") from None


def _readiness(runtime: Runtime) -> Readiness:
    runtime.files.check_writable()
    runtime.audit.check_writable()
    with runtime.database.writing() as session:
        try_writing(session)
        return Readiness(workers=sum(live_workers(session).values()), shadow_mode=is_shadow_mode(session))


@router.get("/status")
def service_status(runtime: Service) -> ServiceStatus:
    """What holds for every process of the service."""
    with runtime.database.reading() as session:
        since, workers = shadow_mode_since(session), sum(live_workers(session).values())
    return ServiceStatus(workers=workers, shadow_mode=since is not None, shadow_mode_since=since)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(runtime: Service, request: Request) -> bytes:
    """In the Prometheus text format."""
    return generate_latest(_Collector(runtime)) + generate_latest(request.app.state.quality_metrics)


@dataclass
class _Collector:
    runtime: Runtime

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("nodulecad_disk_free_bytes", "In DATA_DIR", self.runtime.files.free_bytes())
        with self.runtime.database.reading() as session:
            yield GaugeMetricFamily("nodulecad_workers", "Live workers", sum(live_workers(session).values()))
            yield GaugeMetricFamily(
                "nodulecad_shadow_mode", "1 while nothing is sent", is_shadow_mode(session)
            )
            yield from _inputs(session)
            yield from _deliveries(session, [target.label for target in self.runtime.settings.destinations])
            yield _stage_times(session)
            archive = self.runtime.settings.archive
            if archive and archive.poll_seconds and (poll := find_poll(session)):
                yield from _archive_poll(poll)


def _inputs(session: Session) -> Iterator[GaugeMetricFamily]:
    counts = statistics.inputs_by_status(session)
    inputs = GaugeMetricFamily("nodulecad_inputs", "Stored inputs", labels=["status"])
    for status in Status:
        inputs.add_metric([status], counts.get(status, 0))
    yield inputs
    waiting, background = sum(counts.get(s, 0) for s in WAITING), statistics.waiting_in_background(session)
    yield GaugeMetricFamily("nodulecad_queue_depth", "Live inputs not yet analysed", waiting - background)
    yield GaugeMetricFamily("nodulecad_background_depth", "Inputs that wait behind live work", background)
    oldest = statistics.oldest_waiting_input(session)
    yield GaugeMetricFamily(
        "nodulecad_queue_age_seconds", "Of the oldest live input not yet analysed", _age(oldest)
    )


def _deliveries(session: Session, configured: list[str]) -> Iterator[GaugeMetricFamily]:
    found = statistics.deliveries_by_destination(session)
    counts = GaugeMetricFamily("nodulecad_deliveries", "Stored deliveries", labels=["destination", "status"])
    ages = GaugeMetricFamily("nodulecad_delivery_age_seconds", "Of the oldest queued", labels=["destination"])
    for name in sorted({*configured, *(name for name, _ in found)}):
        for status in DeliveryStatus:
            count, oldest = found.get((name, status), (0, None))
            counts.add_metric([name, status], count)
            if status is DeliveryStatus.QUEUED:
                ages.add_metric([name], _age(oldest))
    yield from (counts, ages)
    misfiled = statistics.misfiled_reports(session)
    yield GaugeMetricFamily("nodulecad_misfiled_reports", "Not yet acknowledged", misfiled)


def _archive_poll(poll: ArchivePoll) -> Iterator[GaugeMetricFamily]:
    age = _age(poll.polled_at or poll.since)
    yield GaugeMetricFamily(
        "nodulecad_archive_poll_age_seconds", "Since the last poll that was answered", age
    )
    yield GaugeMetricFamily("nodulecad_archive_unfetched_studies", "New, and failing to come", poll.unfetched)


def _stage_times(session: Session) -> GaugeMetricFamily:
    times = defaultdict(list)
    for seconds in statistics.latest_stage_seconds(session, _RECENT_ANALYSES):
        for stage, value in seconds.items():
            times[stage].append(value)
    help_text = f"Over the last {_RECENT_ANALYSES} analyses; total includes the time in the queue"
    gauge = GaugeMetricFamily("nodulecad_stage_seconds", help_text, labels=["stage", "percentile"])
    for stage, values in times.items():
        for percentile in (50, 99):
            gauge.add_metric([stage, str(percentile)], float(np.percentile(values, percentile)))
    return gauge


def _age(time: datetime | None) -> float:
    return (now() - time).total_seconds() if time else 0.0
