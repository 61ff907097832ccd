"""Results from shadow mode. They stay unsent after it ends, until an administrator sends them."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from nodulecad.errors import ConflictError
from nodulecad.storage.shadow_mode import is_shadow_mode
from nodulecad.storage.tables import Input


def refuse_in_shadow_mode(session: Session) -> None:
    """For a request whose whole purpose is to send."""
    if is_shadow_mode(session):
        raise ConflictError("The service is in shadow mode, and sends nothing")


def mark_as_shadowed(row: Input) -> None:
    row.shadowed, row.released_to = True, []


def inherit_shadow(row: Input, former: Input) -> None:
    """The row takes over the former's image or its reports."""
    if former.shadowed and not row.shadowed:
        row.shadowed, row.released_to = True, former.released_to


def is_shadowed_for(row: Input, destination: str) -> bool:
    return row.shadowed and destination not in row.released_to


def release_from_shadow(row: Input, destinations: Collection[str]) -> None:
    """From now on, these get its results like any other's."""
    if row.shadowed:
        row.released_to = sorted({*row.released_to, *destinations})
