"""The job that sends one report to one destination."""

import logging
import ssl
import threading
from datetime import timedelta

from sqlalchemy.orm import Session

from nodulecad.dicom.dimse.sender import DicomNode
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.dicom.stow_client import DicomWebServer
from nodulecad.errors import DeliveryError, NodulecadError, UnavailableError
from nodulecad.logs import describe, event
from nodulecad.pipeline.delivery.reporting import report_file
from nodulecad.pipeline.delivery.routing import plan_deliveries, queue_attempt
from nodulecad.pipeline.delivery.shadow_results import is_shadowed_for
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.runtime import Runtime
from nodulecad.pipeline.timing import note_delivery
from nodulecad.settings import Destination, Settings
from nodulecad.storage.reports import find_delivery, is_earlier_report_under_way, lock_delivery
from nodulecad.storage.shadow_mode import is_shadow_mode
from nodulecad.storage.tables import WAITING, Delivery, DeliveryStatus, Input, now

_CONNECTIONS = 3
_LONGEST_PAUSE_SECONDS = 600
_FEWEST_ATTEMPTS = 3
"""Even where the time for retries ran out while we were down ourselves."""
_TIMEOUTS_PER_ATTEMPT = 4
"""Connecting, associating, sending and the answer may each take the time limit."""
_TURN_SECONDS = 0.5


def peer_for(destination: Destination, settings: Settings) -> DicomNode | DicomWebServer:
    tls, timeout = destination.tls_context(), settings.delivery_timeout_seconds
    if destination.ae_title and destination.host and destination.port:
        return DicomNode(
            ae_title=destination.ae_title,
            host=destination.host,
            port=destination.port,
            our_ae_title=settings.ae_title,
            timeout_seconds=timeout,
            tls=tls,
        )
    return DicomWebServer(
        url=str(destination.url),
        timeout_seconds=timeout,
        tls=tls or ssl.create_default_context(),
        authorization=destination.authorization_header,
    )


class DestinationClient:
    """A destination, which gets only a few connections at once."""

    def __init__(self, destination: Destination, settings: Settings) -> None:
        self.peer = peer_for(destination, settings)
        self.connections = threading.Semaphore(_CONNECTIONS)


def deliver(
    runtime: Runtime,
    pool: WorkerPool,
    scan_pool: WorkerPool,
    clients: dict[str, DestinationClient],
    delivery_id: int,
    revision: int,
) -> None:
    """One attempt. If it fails, the next is a job of its own, so that waiting holds no slot."""
    with runtime.database.reading() as session:
        found = find_delivery(session, delivery_id)
    if found is None or not _is_due(found[0], revision):
        return
    delivery, input_id = found
    client = clients[delivery.destination]
    failure: Exception | None = None
    try:
        file = report_file(runtime, pool, delivery.report_id, ReportFormat(delivery.format), scan_pool)
        with client.connections:
            if not _begin(runtime, delivery, input_id):
                return
            client.peer.store(file)
    except UnavailableError:
        raise
    except Exception as error:  # noqa: BLE001 - the edge, where any fault must become a visible cause
        failure = error
    _finish(runtime, delivery, input_id, failure)


def _is_due(delivery: Delivery, revision: int) -> bool:
    return (delivery.revision, delivery.status) == (revision, DeliveryStatus.QUEUED)


def _begin(runtime: Runtime, before: Delivery, input_id: int) -> bool:
    """Whether the report may go now. This is what makes a destination's last word the current one."""
    with runtime.transaction() as session:
        found = lock_delivery(session, before.id, input_id)
        if found is None or not _is_due(found[0], before.revision):
            return False
        delivery, row = found
        if is_shadow_mode(session) or is_shadowed_for(row, delivery.destination):
            plan_deliveries(runtime, session, row)  # That withholds it.
            return False
        if row.status in WAITING:  # The analysis may replace the report. If not, it starts this again.
            delivery.status, delivery.reason = DeliveryStatus.WAITING, None
            return False
        longest = timedelta(seconds=_TIMEOUTS_PER_ATTEMPT * runtime.settings.delivery_timeout_seconds)
        if is_earlier_report_under_way(session, delivery, row.id, longest):
            queue_attempt(runtime, session, delivery, _TURN_SECONDS)
            return False
        delivery.sending_until, delivery.reached = now() + longest, True
        return True


def _finish(runtime: Runtime, before: Delivery, input_id: int, failure: Exception | None) -> None:
    with runtime.transaction() as session:
        found = lock_delivery(session, before.id, input_id)
        if found is None:
            return
        delivery, row = found
        is_due = _is_due(delivery, before.revision)
        delivery.attempts += 1
        delivery.sending_until = None
        if failure is None:
            delivery.status, delivery.reason = DeliveryStatus.SENT, None
            note_delivery(row, delivery)
        else:
            may_be_stored = isinstance(failure, DeliveryError) and failure.may_be_stored
            delivery.reached = before.reached or may_be_stored or delivery.status is DeliveryStatus.SENT
            if is_due:
                _retry_or_give_up(runtime, session, delivery, row, failure)
        if not is_due:  # It was replaced on its way, and may now be in the wrong patient's folder.
            plan_deliveries(runtime, session, row)
    event(
        "delivery attempted",
        logging.WARNING if failure else logging.INFO,
        None if isinstance(failure, NodulecadError) else failure,
        delivery=delivery.id,
        destination=delivery.destination,
        status=delivery.status,
        cause=describe(failure) if failure else None,
    )


def _retry_or_give_up(
    runtime: Runtime, session: Session, delivery: Delivery, row: Input, failure: Exception
) -> None:
    if not isinstance(failure, DeliveryError):
        # A correction may have taken the image away while its report was being written.
        delivery.status = DeliveryStatus.WAITING if row.status in WAITING else DeliveryStatus.FAILED
        delivery.reason = describe(failure)
        return
    delivery.reason = failure.explanation
    is_late = now() - delivery.queued_at > timedelta(hours=runtime.settings.delivery_hours)
    if is_late and delivery.attempts >= _FEWEST_ATTEMPTS:
        delivery.status = DeliveryStatus.FAILED
    else:
        queue_attempt(runtime, session, delivery, min(2 ** (delivery.attempts - 1), _LONGEST_PAUSE_SECONDS))
