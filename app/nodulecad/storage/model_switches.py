"""Which model is in use, and which were before."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from nodulecad.storage.tables import JsonObject, ModelSwitch

_NEWEST_FIRST = select(ModelSwitch).order_by(ModelSwitch.id.desc())
_LATEST_MODEL = _NEWEST_FIRST.with_only_columns(ModelSwitch.model).limit(1)


def latest_model(session: Session) -> JsonObject | None:
    """None until ``serve`` has first been started."""
    return session.connection().scalar(_LATEST_MODEL)


def switches(session: Session) -> Sequence[ModelSwitch]:
    """Newest first."""
    return session.scalars(_NEWEST_FIRST).all()
