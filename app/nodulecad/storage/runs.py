"""Runs and their items. Nothing here holds a transaction for longer than one batch takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, case, delete, exists, func, insert, literal, select, update
from sqlalchemy.orm import Session

from nodulecad.errors import NotFoundError
from nodulecad.storage.tables import BulkRun, Input, InputKind, Instance, RunItem, RunItemState, Status, Study
from nodulecad.storage.worklist import Search, search_conditions

BATCH = 1000

_HAD_IMAGES = (Input.kind == InputKind.RADIOGRAPH) | Input.sliced_at.is_not(None)
_IS_EXPIRED = _HAD_IMAGES & ~exists().where(Instance.input_id == Input.id)
_MAY_BE_CHEST = _HAD_IMAGES & ((Input.status == Status.DONE) | Input.is_chest.is_not(False))
_OLDEST_FIRST = Study.study_date, Study.id, Input.id
"""So that a scan's prior is analysed before it."""

ANSWER_CHANGES = RunItem.answer_before != RunItem.answer_after


class SelectedInput(NamedTuple):
    id: int
    study_id: int
    kind: InputKind
    is_expired: bool


def select_inputs(session: Session, search: Search, *, chests_only: bool) -> list[SelectedInput]:
    """The radiographs and CT series of the studies that match, of the modality that was asked for."""
    kinds = [InputKind(search.modality)] if search.modality else [InputKind.RADIOGRAPH, InputKind.CT]
    matching = select(Study.id).where(*search_conditions(search)).subquery()
    query = (
        select(Input.id, Input.study_id, Input.kind, _IS_EXPIRED)
        .join_from(Input, Study)
        .join(matching, matching.c.id == Study.id)
        .where(Input.kind.in_(kinds), ~Input.held, *([_MAY_BE_CHEST] if chests_only else []))
    )
    return [SelectedInput(*row) for row in session.execute(query.order_by(*_OLDEST_FIRST))]


def add_items(session: Session, run_id: int, input_ids: Sequence[int]) -> None:
    """Without the inputs that have been erased since they were selected."""
    state = case((_IS_EXPIRED, RunItemState.EXPIRED.value), else_=RunItemState.PENDING.value)
    rows = select(literal(run_id), Input.id, Input.kind, state).join_from(Input, Study)
    rows = rows.where(Input.id.in_(input_ids)).order_by(*_OLDEST_FIRST)
    session.execute(insert(RunItem).from_select(["run_id", "input_id", "kind", "state"], rows))


def find_run(session: Session, run_id: int) -> BulkRun:
    run = session.get(BulkRun, run_id)
    if run is None:
        raise NotFoundError("No run has this number")
    return run


def newest_runs(session: Session, limit: int) -> Sequence[BulkRun]:
    return session.scalars(select(BulkRun).order_by(BulkRun.id.desc()).limit(limit)).all()


def count_items(session: Session, run_id: int) -> dict[RunItemState, int]:
    query = select(RunItem.state, func.count()).where(RunItem.run_id == run_id).group_by(RunItem.state)
    return dict.fromkeys(RunItemState, 0) | dict(session.execute(query).all())


def count_changed_studies(session: Session, run_id: int) -> int:
    """Those with an input whose answer has changed, or would."""
    studies = select(func.count(Input.study_id.distinct())).join_from(RunItem, Input)
    return session.scalars(studies.where(RunItem.run_id == run_id, ANSWER_CHANGES)).one()


def claim_item(session: Session, run_id: int, kind: InputKind, lane: int) -> tuple[BulkRun, RunItem] | None:
    """The item that this lane was cut short in, even if the run has been cancelled since; else the next."""

    def first(state: RunItemState) -> Select[RunItem]:
        query = select(RunItem).where(RunItem.run_id == run_id, RunItem.state == state, RunItem.kind == kind)
        return query.order_by(RunItem.id).limit(1)

    if (run := session.get(BulkRun, run_id)) is None:
        return None
    item = session.scalar(first(RunItemState.STARTED).where(RunItem.lane == lane))
    if item is None and run.cancelled_at is None:
        item = session.scalar(first(RunItemState.PENDING).with_for_update(skip_locked=True))
    if item is None:
        return None
    item.state, item.lane = RunItemState.STARTED, lane
    return run, item


def update_item(session: Session, item_id: int, **values: Any) -> bool:
    """False where another job has finished it. One that has been deleted needs no update."""
    started = update(RunItem).where(RunItem.id == item_id, RunItem.state == RunItemState.STARTED)
    is_updated = session.scalar(started.values(values).returning(RunItem.id)) is not None
    return is_updated or session.scalar(select(RunItem.id).where(RunItem.id == item_id)) is None


def forget_items(session: Session, row: Input) -> None:
    """What other models made of its picture, once that is replaced by another."""
    session.execute(delete(RunItem).where(RunItem.input_id == row.id, RunItem.answer_after.is_not(None)))


def delete_some(session: Session, run_id: int) -> bool:
    """One batch of its items, or else the run itself. Returns whether more is left."""
    batch = select(RunItem.id).where(RunItem.run_id == run_id).limit(BATCH)
    if session.scalars(delete(RunItem).where(RunItem.id.in_(batch)).returning(RunItem.id)).all():
        return True
    session.execute(delete(BulkRun).where(BulkRun.id == run_id))
    return False
