"""Queries across studies: the worklist, and what has gone wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Select,
    String,
    cast,
    exists,
    literal,
    null,
    select,
    union_all,
)
from sqlalchemy.orm import Session, aliased

from nodulecad.storage.studies import searchable
from nodulecad.storage.tables import Delivery, DeliveryStatus, Input, Report, Status, Study


@dataclass(frozen=True, kw_only=True)
class Search:
    """``patient`` is words that are each part of the ID or name; ``accession`` a part of that number."""

    patient: str = ""
    accession: str = ""
    date_from: date | None = None
    date_to: date | None = None
    status: Status | None = None
    order: Literal["time", "suspicion"] = "time"


def search_studies(session: Session, search: Search, offset: int, limit: int) -> Sequence[Study]:
    query = select(Study.id)
    for word in searchable(search.patient).split():
        query = query.where(Study.patient_search.contains(word, autoescape=True))
    if accession := searchable(search.accession):
        query = query.where(Study.accession_search.contains(accession, autoescape=True))
    if search.date_from:
        query = query.where(Study.study_date >= search.date_from.isoformat().replace("-", ""))
    if search.date_to:
        query = query.where(Study.study_date <= search.date_to.isoformat().replace("-", ""))
    if search.status:
        query = query.where(Study.status == search.status)
    order: list[ColumnElement[Any]] = [Study.id.desc()]
    if search.order == "suspicion":
        # Adding 0 keeps the index out: walking it to find a rare name is ten times slower than a scan.
        order.insert(
            0, (Study.suspicion + 0 if search.patient or search.accession else Study.suspicion).desc()
        )
    # Sorting numbers is much quicker than sorting whole rows.
    page = query.order_by(*order).offset(offset).limit(limit)
    return session.scalars(select(Study).where(Study.id.in_(page)).order_by(*order)).all()


def inputs_of_all(session: Session, studies: Sequence[Study]) -> Sequence[Input]:
    query = select(Input).where(Input.study_id.in_([study.id for study in studies]))
    return session.scalars(query.order_by(Input.id)).all()


def latest_deliveries(session: Session, studies: Sequence[Study]) -> list[tuple[int, Delivery]]:
    """Those of each input's latest report, with the input's number."""
    query = _deliveries_of_latest_reports().where(Input.study_id.in_([study.id for study in studies]))
    return [(input_id, delivery) for input_id, delivery in session.execute(query.order_by(Delivery.id))]


class Trouble(NamedTuple):
    """``state`` is a failed input's kind, or a delivery's status."""

    study_uid: str
    input_uid: str
    state: str
    reason: str | None
    destination: str | None


def troubles(session: Session, offset: int, limit: int) -> list[Trouble]:
    """Failed inputs, then deliveries that have not gone through; each newest first."""
    inputs = select(Study.uid, Input.uid, cast(Input.kind, String), Input.reason, null())
    inputs = inputs.select_from(Input).join(Study).where(Input.status == Status.FAILED)
    unsent = Delivery.status.in_(set(DeliveryStatus) - {DeliveryStatus.SENT}), Delivery.reason.is_not(None)
    deliveries = _deliveries_of_latest_reports().join(Study).where(*unsent)
    columns = Study.uid, Input.uid, cast(Delivery.status, String), Delivery.reason, Delivery.destination
    both: CompoundSelect[*tuple[Any, ...]] = union_all(
        inputs.add_columns(literal(0).label("part"), Input.id.label("number")),
        deliveries.with_only_columns(*columns, literal(1), Delivery.id),
    )
    query = both.order_by(both.selected_columns.part, both.selected_columns.number.desc())
    return [Trouble(*row[:5]) for row in session.execute(query.offset(offset).limit(limit))]


def _deliveries_of_latest_reports() -> Select[int, Delivery]:
    later = aliased(Report)
    replaced = exists().where(later.input_id == Report.input_id, later.id > Report.id)
    return select(Report.input_id, Delivery).select_from(Delivery).join(Report).join(Input).where(~replaced)
