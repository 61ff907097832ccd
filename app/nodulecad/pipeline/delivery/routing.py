"""Which destinations hear of an input, and the deliveries that follow from its latest report."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import cached_property

from sqlalchemy.orm import Session

from nodulecad.pipeline.delivery.reporting import is_filed_alike
from nodulecad.pipeline.delivery.shadow_results import is_shadowed_for, mark_as_shadowed
from nodulecad.pipeline.execution.jobs import Task, delivery_queue
from nodulecad.pipeline.intake.patients import is_misfiled
from nodulecad.pipeline.intake.senders import Sender
from nodulecad.pipeline.modalities.registry import modality_of
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.base import Result
from nodulecad.results.stored import says_the_same
from nodulecad.settings import Destination
from nodulecad.storage.reports import content_of, deliveries_of
from nodulecad.storage.shadow_mode import is_shadow_mode
from nodulecad.storage.tables import (
    PENDING,
    UNSENT,
    WAITING,
    Delivery,
    DeliveryStatus,
    Input,
    JsonObject,
    Report,
    Rerun,
    Study,
    now,
)

_FROM_SHADOW_MODE = "Shadow mode: only an administrator's resend, after it has ended, sends this result"
_OWED = "Shadow mode: the destination holds a result that no longer stands. Resend once the mode has ended"
_SILENT = "Reanalysed silently"
_SILENT_REPLACEMENT = "Reanalysed silently: the destination keeps the earlier result"


def route(runtime: Runtime, session: Session, study: Study, row: Input, sender: Sender) -> None:
    """Have the input's results delivered, where its sender asks for that."""
    if sender.deliver:
        add_routes(runtime, session, row, routes_for(runtime, study, sender.actor.name))


def routes_for(runtime: Runtime, study: Study, caller: str) -> list[JsonObject]:
    """Settled at intake, so that a worker with other settings cannot make a delivery vanish."""
    return [
        {
            "destination": target.label,
            "formats": list(target.sent_formats),
            "positive_only": target.positive_only,
            "min_score": target.min_score,
        }
        for target in runtime.settings.destinations
        if (target.callers is None or caller in target.callers) and not _too_old(study, target)
    ]


def add_routes(runtime: Runtime, session: Session, row: Input, routes: list[JsonObject]) -> None:
    """An input that was uploaded without delivery, or reanalysed silently, may later be pushed."""
    known = destinations_of(row.routes)
    if new := [each for each in routes if each["destination"] not in known]:
        row.routes = [*row.routes, *new]
    if new or (routes and row.rerun is Rerun.SILENT):
        plan_deliveries(runtime, session, row, asked=destinations_of(routes))


def destinations_of(routes: Sequence[JsonObject]) -> set[str]:
    return {each["destination"] for each in routes}


def plan_deliveries(runtime: Runtime, session: Session, row: Input, asked: Collection[str] = ()) -> None:
    """Cancel what the latest report replaces, and queue or withhold whatever of it has not gone yet.

    Args:
        asked: Destinations that are to have it even if it comes of a silent reanalysis.
    """
    known = deliveries_of(session, row.id) if row.routes else ()
    if not known:
        return
    plan = _Plan(session, row, known, asked)
    plan.add_missing_deliveries()
    if not (open_deliveries := plan.open_deliveries()):
        return
    if is_shadow_mode(session):
        mark_as_shadowed(row)
    for delivery in open_deliveries:
        if is_shadowed_for(row, delivery.destination):
            is_owed = plan.holds_another_result(delivery.destination)
            delivery.status = DeliveryStatus.OWED if is_owed else DeliveryStatus.WITHHELD
            delivery.reason = _OWED if is_owed else _FROM_SHADOW_MODE
        elif delivery.status is not DeliveryStatus.QUEUED:
            delivery.status, delivery.reason = DeliveryStatus.WAITING, plan.latest.obstacle
            if plan.latest.obstacle is None and row.status not in WAITING:
                start_delivery(runtime, session, delivery)


class _Plan:
    """The deliveries of an input's latest report. Making one cancels those of the earlier reports."""

    def __init__(
        self,
        session: Session,
        row: Input,
        known: Sequence[tuple[Report, Delivery | None]],
        asked: Collection[str],
    ) -> None:
        self._session, self._row, self._asked = session, row, asked
        self.latest = known[0][0]
        self._deliveries: dict[tuple[str, str], Delivery] = {}
        self._held: dict[str, Report] = {}
        """By destination, the last report that it got."""
        self._awaited: dict[str, tuple[DeliveryStatus, str | None]] = {}
        """By destination, the status and reason of a delivery that was due and is now cancelled."""
        for report, delivery in known:
            if delivery is None:
                continue
            if delivery.reached:
                self._held.setdefault(delivery.destination, report)
            if report is self.latest:
                self._deliveries[delivery.destination, delivery.format] = delivery
            elif delivery.status in (*UNSENT, DeliveryStatus.WITHHELD):
                if delivery.status in UNSENT:
                    self._awaited[delivery.destination] = delivery.status, delivery.reason
                delivery.status = DeliveryStatus.CANCELLED
            delivery.misfiled = delivery.reached and is_misfiled(report, row)

    def add_missing_deliveries(self) -> None:
        for target in self._row.routes:
            name = target["destination"]
            # Whatever it wants, it must still learn that a result which it holds no longer stands.
            if name not in self._held and not self._is_wanted(target):
                continue
            for form in modality_of(self._row).report_formats(target["formats"]):
                if (name, form) not in self._deliveries:
                    delivery = Delivery(report_id=self.latest.id, destination=name, format=form)
                    delivery.status, delivery.reason = self._first_state(name)
                    self._session.add(delivery)
                    self._deliveries[name, form] = delivery

    def open_deliveries(self) -> list[Delivery]:
        """Those that are to go, unless shadow mode keeps them."""
        return [
            each
            for each in self._deliveries.values()
            if each.status in (*PENDING, DeliveryStatus.OWED)
            or (each.status is DeliveryStatus.WITHHELD and not self._stays_silent(each.destination))
        ]

    def holds_another_result(self, destination: str) -> bool:
        """Not where a return to the former model has brought back the result that it has."""
        held = self._held.get(destination)
        if held is None or held is self.latest:
            return False
        return not is_filed_alike(held, self._row) or not says_the_same(
            content_of(self._session, held), self._result
        )

    @cached_property
    def _result(self) -> Result:
        return modality_of(self._row).stored_result(content_of(self._session, self.latest))

    def _is_wanted(self, target: JsonObject) -> bool:
        if target["positive_only"] and self.latest.negative:
            return False
        min_score = target.get("min_score")  # A route that an earlier release stored has none.
        return not min_score or not self._result.is_clear_below(min_score)

    def _first_state(self, destination: str) -> tuple[DeliveryStatus, str | None]:
        """A silent reanalysis takes no result from a destination that was still to get one."""
        if self._row.rerun is not Rerun.SILENT:
            return DeliveryStatus.WAITING, None
        silent = _SILENT_REPLACEMENT if destination in self._held else _SILENT
        status, reason = self._awaited.get(destination, (DeliveryStatus.WITHHELD, silent))
        return (DeliveryStatus.WAITING, None) if status in PENDING else (status, reason)

    def _stays_silent(self, destination: str) -> bool:
        if self._row.rerun is not Rerun.SILENT:
            return False
        has_it = destination in self._held and not self.holds_another_result(destination)
        return has_it or destination not in self._asked


def start_delivery(runtime: Runtime, session: Session, delivery: Delivery) -> None:
    """Begin, or begin again, with the full time for retries."""
    delivery.attempts, delivery.reason, delivery.queued_at = 0, None, now()
    queue_attempt(runtime, session, delivery)


def queue_attempt(runtime: Runtime, session: Session, delivery: Delivery, delay: float = 0) -> None:
    delivery.status, delivery.revision = DeliveryStatus.QUEUED, (delivery.revision or 0) + 1
    session.flush()
    queue = delivery_queue(delivery.destination)
    runtime.jobs.add(session, queue, Task.DELIVER, delivery.id, delivery.revision, delay)


def _too_old(study: Study, destination: Destination) -> bool:
    age = now().date() - date.fromisoformat(study.study_date)
    return destination.max_age_days is not None and age.days > destination.max_age_days
