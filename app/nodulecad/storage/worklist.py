"""Queries across studies: the worklist, and what has gone wrong."""

from collections.abc import Iterator, Sequence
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
    tuple_,
    union_all,
)
from sqlalchemy.orm import Session

from nodulecad.storage.agreement import ANSWERS
from nodulecad.storage.reports import NEEDS_ACKNOWLEDGING
from nodulecad.storage.studies import find_study, searchable
from nodulecad.storage.tables import (
    PENDING,
    UNSENT,
    Answer,
    Delivery,
    DeliveryStatus,
    Feedback,
    Input,
    Report,
    Review,
    Status,
    Study,
)

ModalityName = Literal["radiograph", "ct"]
DeliveryProgress = Literal["failed", "pending", "sent", "withheld", "not_sent"]
TroubleStage = Literal["misfiled", "analysis", "conflict", "delivery"]


@dataclass(frozen=True, kw_only=True)
class Search:
    """What is left at its default narrows nothing.

    Attributes:
        patient: Words that are each part of the ID or name.
        accession: A part of that number.
        reader: Whose reading makes a study read or unread, in place of anyone's.
        after: The UID of the study after which the list starts, whether or not that study matches.
    """

    patient: str = ""
    accession: str = ""
    date_from: date | None = None
    date_to: date | None = None
    status: Status | None = None
    modality: ModalityName | None = None
    finding: Answer | None = None
    review: Review | None = None
    reader: str | None = None
    conflict: bool | None = None
    delivery: DeliveryProgress | None = None
    after: str | None = None
    order: Literal["time", "suspicion"] = "time"


def search_studies(session: Session, search: Search, offset: int, limit: int) -> Sequence[Study]:
    conditions = list(search_conditions(search))
    # Adding 0 keeps the index out: walking it to find what is rare is ten times slower than a scan.
    suspicion = Study.suspicion + 0 if conditions else Study.suspicion
    by_suspicion = search.order == "suspicion"
    if search.after:
        last = find_study(session, search.after)
        is_later = tuple_(suspicion, Study.id) < (last.suspicion, last.id)
        conditions.append(is_later if by_suspicion else Study.id < last.id)
    order = [suspicion.desc(), Study.id.desc()] if by_suspicion else [Study.id.desc()]
    # Sorting numbers is much quicker than sorting whole rows.
    page = select(Study.id).where(*conditions).order_by(*order).offset(offset).limit(limit)
    return session.scalars(select(Study).where(Study.id.in_(page)).order_by(*order)).all()


def search_conditions(search: Search) -> Iterator[ColumnElement[bool]]:
    for word in searchable(search.patient).split():
        yield Study.patient_search.contains(word, autoescape=True)
    if accession := searchable(search.accession):
        yield Study.accession_search.contains(accession, autoescape=True)
    if search.date_from:
        yield Study.study_date >= search.date_from.isoformat().replace("-", "")
    if search.date_to:
        yield Study.study_date <= search.date_to.isoformat().replace("-", "")
    if search.status:
        yield Study.status == search.status
    if search.modality:
        yield (Study.has_ct if search.modality == "ct" else Study.has_radiograph).is_(True)
    if search.finding:
        yield Study.answer == search.finding
    if search.review:
        yield _in_review(search.review, search.reader)
    if search.conflict is not None:
        in_conflict = Study.id.in_(select(Input.study_id).where(Input.status == Status.FAILED, Input.held))
        yield in_conflict if search.conflict else ~in_conflict
    if search.delivery:
        yield _in_delivery(search.delivery)


def _in_review(review: Review, reader: str | None) -> ColumnElement[bool]:
    if reader is None or review is Review.DISPUTED:
        return Study.review == review
    answered = exists().where(
        Feedback.input_id == Input.id, Feedback.reader == reader, Feedback.verdict.in_(ANSWERS)
    )
    # The cast keeps SQLite from looking inputs up by their status, which nearly all of them share.
    is_done = cast(Input.status, String) == Status.DONE
    has_unread = exists().where(Input.study_id == Study.id, is_done, ~answered)
    return (
        has_unread
        if review is Review.UNREAD
        else Study.review.in_((Review.READ, Review.DISPUTED)) & ~has_unread
    )


def _in_delivery(progress: DeliveryProgress) -> ColumnElement[bool]:
    """What was replaced before it went through is cancelled, so an unsent delivery is a current one."""
    deliveries = select(Input.study_id).join_from(Input, Report).join(Delivery)

    def has_any(*statuses: DeliveryStatus) -> ColumnElement[bool]:
        return Study.id.in_(deliveries.where(Delivery.status.in_(statuses)))

    is_routed = deliveries.where(
        Input.study_id == Study.id,
        Delivery.status.not_in((DeliveryStatus.CANCELLED, DeliveryStatus.WITHHELD)),
    ).exists()
    return {
        "failed": has_any(DeliveryStatus.FAILED),
        "pending": has_any(*PENDING),
        "sent": is_routed & ~has_any(*UNSENT, DeliveryStatus.WITHHELD),
        "withheld": has_any(DeliveryStatus.WITHHELD, DeliveryStatus.OWED),
        "not_sent": ~is_routed,
    }[progress]


def inputs_of_all(session: Session, studies: Sequence[Study]) -> Sequence[Input]:
    query = select(Input).where(Input.study_id.in_([study.id for study in studies]))
    return session.scalars(query.order_by(Input.id)).all()


class Trouble(NamedTuple):
    """``number`` is the input's or the delivery's. ``status`` is None for an input."""

    study_uid: str
    input_uid: str
    reason: str | None
    destination: str | None
    status: str | None
    number: int
    stage: TroubleStage


def troubles(session: Session, stage: TroubleStage | None, offset: int, limit: int) -> list[Trouble]:
    """Of one stage, or of each in the order of ``TroubleStage``; the newest first."""
    stages = {
        "misfiled": _deliveries(NEEDS_ACKNOWLEDGING),
        "analysis": _failed_inputs(~Input.held),
        "conflict": _failed_inputs(Input.held.is_(True)),
        "delivery": _deliveries(Delivery.status.in_(UNSENT) & Delivery.reason.is_not(None)),
    }
    everything: CompoundSelect[*tuple[Any, ...]] = union_all(
        *(
            query.add_columns(literal(name), literal(rank).label("rank"))
            for rank, (name, query) in enumerate(stages.items())
            if stage in (None, name)
        )
    )
    query = everything.order_by(everything.selected_columns.rank, everything.selected_columns.number.desc())
    return [Trouble(*row[:-1]) for row in session.execute(query.offset(offset).limit(limit))]


def _failed_inputs(condition: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    no_delivery = (cast(null(), String).label(name) for name in ("destination", "status"))
    query = select(Study.uid, Input.uid, Input.reason, *no_delivery, Input.id.label("number"))
    return query.select_from(Input).join(Study).where(Input.status == Status.FAILED, condition)


def _deliveries(condition: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    state = Delivery.reason, Delivery.destination, cast(Delivery.status, String)
    query = select(Study.uid, Input.uid, *state, Delivery.id.label("number"))
    return query.select_from(Delivery).join(Report).join(Input).join(Study).where(condition)
