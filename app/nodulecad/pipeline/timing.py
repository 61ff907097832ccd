"""How long a live input waits for its first result and its first report. Later ones are not timed."""

from datetime import timedelta

from nodulecad.pipeline.intake.senders import Sender
from nodulecad.storage.tables import WAITING, Delivery, Input, now

_SAME_TRANSACTION = timedelta(seconds=10)
"""A delivery that is queued later than this after the first result was asked for later."""


def note_arrival(row: Input, sender: Sender) -> None:
    """Start the clock, or start it again for a further slice, if an analysis is due for what has come."""
    if not row.model:
        row.timed_from = row.received_at if sender.is_live and row.status in WAITING else None


def note_result(row: Input) -> None:
    if row.timed_from and row.result_seconds is None:
        row.result_seconds = max((now() - row.timed_from).total_seconds(), 0)


def note_delivery(row: Input, delivery: Delivery) -> None:
    """Call it when a destination has taken a report."""
    if row.timed_from and row.result_seconds is not None and row.report_seconds is None:
        first_result_at = row.timed_from + timedelta(seconds=row.result_seconds)
        if delivery.queued_at <= first_result_at + _SAME_TRANSACTION:
            row.report_seconds = max((now() - row.timed_from).total_seconds(), 0)
