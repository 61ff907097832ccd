"""The job that sends one report to one destination."""

import logging
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta

from sqlalchemy.orm import Session

from nodulecad.dicom.reports.formats import SOP_CLASSES, ReportFormat
from nodulecad.errors import ConfigurationError, DeliveryError, NodulecadError, UnavailableError
from nodulecad.logs import describe, event
from nodulecad.messages.formats import Message
from nodulecad.pipeline.delivery.messaging import prepare_messages
from nodulecad.pipeline.delivery.peers import Pacs, peer_for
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


class DestinationClient:
    """A destination, which gets only a few connections at once."""

    def __init__(self, destination: Destination, settings: Settings) -> None:
        self.destination = destination
        self.peer = peer_for(destination, settings)
        # Many an HL7 listener serves one connection at a time, and turns a second away.
        self.connections = threading.Semaphore(1 if destination.protocol == "hl7" else _CONNECTIONS)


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
    remark = None
    try:
        send = _sender(runtime, pool, scan_pool, client, delivery)
        with client.connections:
            if (messages := _begin(runtime, client, delivery, input_id)) is None:
                return
            remark = send(messages)
    except UnavailableError:
        raise
    except Exception as error:  # noqa: BLE001 - the edge, where any fault must become a visible cause
        failure = error
    _finish(runtime, delivery, input_id, failure, remark)


def _sender(
    runtime: Runtime, pool: WorkerPool, scan_pool: WorkerPool, client: DestinationClient, delivery: Delivery
) -> Callable[[Sequence[Message]], str | None]:
    """A DICOM file is written now. Messages depend on what the destination holds, so they wait their turn."""
    peer = client.peer
    if isinstance(peer, Pacs) and delivery.format in SOP_CLASSES:
        file = report_file(runtime, pool, delivery.report_id, ReportFormat(delivery.format), scan_pool)
        return lambda _: peer.store(file)
    if not isinstance(peer, Pacs) and delivery.format == client.destination.protocol:
        return peer.send
    raise ConfigurationError("The destination has another protocol than it had: give the new one a new name")


def _is_due(delivery: Delivery, revision: int) -> bool:
    return (delivery.revision, delivery.status) == (revision, DeliveryStatus.QUEUED)


def _begin(
    runtime: Runtime, client: DestinationClient, before: Delivery, input_id: int
) -> Sequence[Message] | None:
    """This is what makes a destination's last word the current one.

    Returns:
        None unless the report may go now. Else its messages, of which a PACS gets none.
    """
    with runtime.transaction() as session:
        found = lock_delivery(session, before.id, input_id)
        if found is None or not _is_due(found[0], before.revision):
            return None
        delivery, row = found
        if is_shadow_mode(session) or is_shadowed_for(row, delivery.destination):
            plan_deliveries(runtime, session, row)  # That withholds it.
            return None
        if row.status in WAITING:  # The analysis may replace the report. If not, it starts this again.
            delivery.status, delivery.reason = DeliveryStatus.WAITING, None
            return None
        longest = timedelta(seconds=_TIMEOUTS_PER_ATTEMPT * runtime.settings.delivery_timeout_seconds)
        if is_earlier_report_under_way(session, delivery, row.id, longest):
            queue_attempt(runtime, session, delivery, _TURN_SECONDS)
            return None
        messages: Sequence[Message] = ()
        if not isinstance(client.peer, Pacs):
            messages = prepare_messages(runtime.settings, session, delivery, client.destination)
        delivery.sending_until, delivery.reached = now() + longest, True
        return messages


def _finish(
    runtime: Runtime, before: Delivery, input_id: int, failure: Exception | None, remark: str | None
) -> None:
    with runtime.transaction() as session:
        found = lock_delivery(session, before.id, input_id)
        if found is None:
            return
        delivery, row = found
        is_due = _is_due(delivery, before.revision)
        delivery.attempts += 1
        delivery.sending_until = None
        if failure is None:
            delivery.status, delivery.reason = DeliveryStatus.SENT, remark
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
        logging.WARNING if failure or remark else logging.INFO,
        None if isinstance(failure, NodulecadError) else failure,
        delivery=delivery.id,
        destination=delivery.destination,
        status=delivery.status,
        cause=describe(failure) if failure else remark and "A withdrawal was refused",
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
