"""What the comparison of a candidate model has found so far."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, exists, func, select, true
from sqlalchemy.orm import Session, undefer

from nodulecad.storage.runs import ANSWER_CHANGES
from nodulecad.storage.tables import Feedback, Input, InputKind, RunItem, Study

Listed = Literal["answer", "marks", "read", "all"]
"""The inputs whose answer changes; whose answer or marks do; that readers have spoken of; or all."""

_IS_COMPARED = RunItem.answer_after.is_not(None)
_LISTED: dict[Listed, ColumnElement[bool]] = {
    "answer": ANSWER_CHANGES,
    "marks": ANSWER_CHANGES | (RunItem.gained + RunItem.lost > 0),
    "read": exists().where(Feedback.input_id == RunItem.input_id),
    "all": true(),
}


class ComparedGroup(NamedTuple):
    """Of the inputs that are alike in the first four fields."""

    kind: InputKind
    model_before: str
    answer_before: str
    answer_after: str
    inputs: int
    kept: int
    gained: int
    lost: int


class ComparedItem(NamedTuple):
    """The study is the input's present one, and ``entries`` are all that readers have said by now."""

    item: RunItem
    study_uid: str
    study_date: str
    input_uid: str
    entries: list[Feedback]


def compared_groups(session: Session, run_id: int) -> list[ComparedGroup]:
    alike = RunItem.kind, RunItem.model_before, RunItem.answer_before, RunItem.answer_after
    sums = (func.sum(column) for column in (RunItem.kept, RunItem.gained, RunItem.lost))
    query = select(*alike, func.count(), *sums).where(RunItem.run_id == run_id, _IS_COMPARED)
    return [ComparedGroup._make(row) for row in session.execute(query.group_by(*alike).order_by(*alike))]


def listed_item_ids(session: Session, run_id: int, listed: Listed) -> Sequence[int]:
    """Oldest study first."""
    query = select(RunItem.id).where(RunItem.run_id == run_id, _IS_COMPARED, _LISTED[listed])
    return session.scalars(query.order_by(RunItem.id)).all()


def compared_items(session: Session, item_ids: Sequence[int]) -> list[ComparedItem]:
    query = select(RunItem, Study.uid, Study.study_date, Input.uid).join_from(RunItem, Input).join(Study)
    query = query.where(RunItem.id.in_(item_ids)).options(undefer(RunItem.results)).order_by(RunItem.id)
    rows = session.execute(query).all()
    entries: dict[int, list[Feedback]] = {row[0].input_id: [] for row in rows}
    for entry in session.scalars(
        select(Feedback).where(Feedback.input_id.in_(entries)).order_by(Feedback.id)
    ):
        entries[entry.input_id].append(entry)
    return [ComparedItem(item, study, day, uid, entries[item.input_id]) for item, study, day, uid in rows]
