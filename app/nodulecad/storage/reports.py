"""Reports, their files and their deliveries."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.orm import Session, aliased, defer

from nodulecad.errors import NotFoundError
from nodulecad.storage.studies import lock_input
from nodulecad.storage.tables import Delivery, Input, JsonObject, Report, ReportFile, Study, now

NEEDS_ACKNOWLEDGING = Delivery.misfiled & Delivery.acknowledged_at.is_(None)

_WITHOUT_CONTENT = defer(Report.content, raiseload=True)
_REPORTS = select(Report).where(Report.input_id == bindparam("input_id")).order_by(Report.id.desc())
_REPORTS_AND_DELIVERIES = (
    _REPORTS.add_columns(Delivery).outerjoin(Delivery).where(~Report.trial).options(_WITHOUT_CONTENT)
)
_REPORT_AND_FILE = (
    select(Report, Input, ReportFile.file)
    .join_from(Report, Input)
    .outerjoin(ReportFile, (ReportFile.report_id == Report.id) & (ReportFile.format == bindparam("form")))
    .where(Report.id == bindparam("report_id"))
)
_DELIVERY = (
    select(Delivery, Report.input_id)
    .join(Report)
    .where(Delivery.id == bindparam("delivery_id"))
    .execution_options(populate_existing=True)
)
_EARLIER_ATTEMPT = (
    select(Delivery.id)
    .join(Report)
    .where(Report.input_id == bindparam("input_id"), Report.id < bindparam("report_id"))
    .where(
        Delivery.destination == bindparam("destination"),
        Delivery.sending_until.between(bindparam("now"), bindparam("latest")),
    )
    .limit(1)
)


@dataclass(frozen=True)
class ListedDelivery:
    """``report`` comes without its content."""

    delivery: Delivery
    report: Report
    is_replaced: bool


@dataclass(frozen=True)
class LatestReport:
    input_uid: str
    created_at: datetime
    trial: bool
    false_marks_per_image: float | None


def reports_of(session: Session, input_id: int) -> Sequence[Report]:
    """Newest first, with trial reports."""
    return session.scalars(_REPORTS, {"input_id": input_id}).all()


def content_of(session: Session, report: Report) -> JsonObject:
    """Of a report that was loaded without it."""
    return session.scalars(select(Report.content).where(Report.id == report.id)).one()


def latest_reports(session: Session, study: Study) -> list[LatestReport]:
    """One for each input that has a report."""
    latest = select(func.max(Report.id)).join(Input).where(Input.study_id == study.id).group_by(Input.id)
    rate = Report.content["false_marks_per_image"].as_float()
    query = select(Input.uid, Report.created_at, Report.trial, rate).join_from(Report, Input)
    return [
        LatestReport(*row) for row in session.execute(query.where(Report.id.in_(latest)).order_by(Input.id))
    ]


def find_report(session: Session, report_id: int, form: str) -> tuple[Report, Input, str | None]:
    """The report, its input, and the file of this form if it has been written."""
    found = session.execute(_REPORT_AND_FILE, {"report_id": report_id, "form": form}).first()
    if found is None:
        raise NotFoundError("The report has been deleted")
    return found


def deliveries_of(session: Session, input_id: int) -> Sequence[tuple[Report, Delivery | None]]:
    """Newest report first, without trial reports. One that has no delivery is paired with None."""
    return session.execute(_REPORTS_AND_DELIVERIES, {"input_id": input_id}).all()


def reached_before(session: Session, delivery: Delivery, input_id: int) -> list[tuple[Report, Delivery]]:
    """The input's earlier reports that the destination has in the same form, or may have. Oldest first."""
    query = (
        select(Report, Delivery)
        .join(Delivery)
        .filter_by(destination=delivery.destination, format=delivery.format)
    )
    query = query.where(Delivery.reached, Report.input_id == input_id, Report.id < delivery.report_id)
    return [(report, each) for report, each in session.execute(query.order_by(Report.id))]


def deliveries_of_all(session: Session, studies: Sequence[Study]) -> list[ListedDelivery]:
    """Oldest first."""
    later = aliased(Report)
    replaced = exists().where(later.input_id == Report.input_id, later.id > Report.id, ~later.trial)
    query = select(Delivery, Report, replaced).select_from(Delivery).join(Report).join(Input)
    query = query.where(Input.study_id.in_([study.id for study in studies])).options(_WITHOUT_CONTENT)
    return [ListedDelivery(*row) for row in session.execute(query.order_by(Delivery.id))]


def find_delivery(session: Session, delivery_id: int) -> tuple[Delivery, int] | None:
    """With the number of its input. None where it has been erased."""
    return session.execute(_DELIVERY, {"delivery_id": delivery_id}).first()


def lock_delivery(session: Session, delivery_id: int, input_id: int) -> tuple[Delivery, Input] | None:
    """``input_id`` is where it was last seen: its report may have passed to another input since."""
    while True:
        row = lock_input(session, input_id)
        found = find_delivery(session, delivery_id)
        if found is None:
            return None
        delivery, input_id = found
        if row and row.id == input_id:
            return delivery, row


def delivery_and_report(session: Session, delivery_id: int) -> tuple[Delivery, Report]:
    query = select(Delivery, Report).join(Report).where(Delivery.id == delivery_id)
    return session.execute(query.options(_WITHOUT_CONTENT)).one()


def is_earlier_report_under_way(
    session: Session, delivery: Delivery, input_id: int, longest: timedelta
) -> bool:
    """Whether a report that this one replaces is being sent to the same destination at this moment.

    An attempt that claims far more than the ``longest`` time began before the clock was set back.
    """
    values = {"input_id": input_id, "report_id": delivery.report_id, "destination": delivery.destination}
    return (
        session.scalar(_EARLIER_ATTEMPT, values | {"now": now(), "latest": now() + 2 * longest}) is not None
    )
