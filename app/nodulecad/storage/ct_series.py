"""Finding a CT series, and its slices among its objects."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from nodulecad.errors import NotFoundError
from nodulecad.storage.studies import inputs_of
from nodulecad.storage.tables import Input, InputKind, Instance, StoredList, Study


def find_series(session: Session, study: Study, uid: str) -> Input:
    for row in inputs_of(session, study, InputKind.CT, uid=uid):
        return row
    raise NotFoundError("The study has no CT series with this UID")


def slice_files(session: Session, input_id: int, uids: Collection[str] | None = None) -> dict[str, str]:
    """The names of its stored slices' files, by instance UID and oldest first: all, or those named."""
    reports = select(StoredList.instance_uid).where(
        StoredList.input_id == input_id, StoredList.instance_uid.is_not(None)
    )
    query = select(Instance.uid, Instance.file).where(
        Instance.input_id == input_id, Instance.uid.not_in(reports)
    )
    query = query.order_by(Instance.id)
    return dict(session.execute(query if uids is None else query.where(Instance.uid.in_(uids))).all())
