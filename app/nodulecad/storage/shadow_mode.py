"""Whether the service is in shadow mode. It is kept here, so that every process and command agrees on it."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from nodulecad.storage.database import add_if_absent
from nodulecad.storage.tables import PENDING, Delivery, Report, ShadowMode, now

_ONLY_ROW = 1
_SINCE = select(ShadowMode.since)


def shadow_mode_since(session: Session) -> datetime | None:
    return session.connection().scalar(_SINCE)


def is_shadow_mode(session: Session) -> bool:
    return shadow_mode_since(session) is not None


def begin_shadow_mode(session: Session) -> None:
    add_if_absent(session, ShadowMode, id=_ONLY_ROW, since=now())


def end_shadow_mode(session: Session) -> None:
    session.execute(delete(ShadowMode))


def inputs_with_pending_deliveries(session: Session) -> Sequence[int]:
    query = select(Report.input_id).join(Delivery).where(Delivery.status.in_(PENDING))
    return session.scalars(query.distinct()).all()
