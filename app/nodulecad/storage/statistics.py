"""What the metrics and ``doctor`` count."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nodulecad.storage.reports import NEEDS_ACKNOWLEDGING
from nodulecad.storage.tables import (
    WAITING,
    Delivery,
    DeliveryStatus,
    Input,
    Instance,
    Status,
    StoredAnalysis,
)

_IN_BACKGROUND = Input.background | Input.rerun.is_not(None)


def inputs_by_status(session: Session) -> dict[Status, int]:
    return dict(session.execute(select(Input.status, func.count()).group_by(Input.status)).all())


def oldest_waiting_input(session: Session) -> datetime | None:
    """When it was queued. Those in the background may wait for days, and do not count."""
    waiting = Input.status.in_(WAITING) & ~_IN_BACKGROUND
    return session.scalar(select(func.min(Input.queued_at)).where(waiting))


def waiting_in_background(session: Session) -> int:
    return session.scalars(select(func.count()).where(Input.status.in_(WAITING), _IN_BACKGROUND)).one()


def deliveries_by_destination(session: Session) -> dict[tuple[str, DeliveryStatus], tuple[int, datetime]]:
    """For each destination and status, how many there are and when the oldest was queued."""
    groups = Delivery.destination, Delivery.status
    query = select(*groups, func.count(), func.min(Delivery.queued_at)).group_by(*groups)
    return {(name, status): (count, oldest) for name, status, count, oldest in session.execute(query)}


def misfiled_reports(session: Session) -> int:
    """Those that have not been acknowledged."""
    return session.scalars(select(func.count()).where(NEEDS_ACKNOWLEDGING)).one()


def latest_stage_seconds(session: Session, count: int) -> Sequence[dict[str, float]]:
    """Of each of the latest analyses, by stage."""
    return session.scalars(
        select(StoredAnalysis.seconds).order_by(StoredAnalysis.id.desc()).limit(count)
    ).all()


def newest_files(session: Session, count: int) -> Sequence[str]:
    return session.scalars(select(Instance.file).order_by(Instance.id.desc()).limit(count)).all()
