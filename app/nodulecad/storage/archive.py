"""What has been seen of the archive, and which process polls it."""

import hashlib
from collections.abc import Collection, Iterator
from itertools import islice

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from nodulecad.storage.database import add_if_absent
from nodulecad.storage.tables import ArchivePoll, ArchiveStudy, Input, Instance, Removal, Status, Study, now

_ONLY_POLL = 1
_BATCH = 500


def digest(*texts: str) -> str:
    """Stands for a UID in what outlives the study."""
    return hashlib.sha256("\\".join(texts).encode()).hexdigest()


def find_record(session: Session, study_uid: str) -> ArchiveStudy | None:
    return session.get(ArchiveStudy, digest(study_uid))


def lock_record(session: Session, study_uid: str) -> ArchiveStudy:
    """It is made if there is none. Lock the study first, if at all."""
    add_if_absent(session, ArchiveStudy, digest=digest(study_uid))
    return session.get_one(ArchiveStudy, digest(study_uid), with_for_update=True)


def record_removal(session: Session, study_uid: str, removal: Removal) -> None:
    record = lock_record(session, study_uid)
    if record.removal is not Removal.ERASED:
        record.removal = removal
    record.series, record.instance_count, record.prior_sought_for = {}, None, None


def is_erased(session: Session, study_uid: str) -> bool:
    record = find_record(session, study_uid)
    return record is not None and record.removal is Removal.ERASED


def find_poll(session: Session) -> ArchivePoll | None:
    return session.get(ArchivePoll, _ONLY_POLL)


def lock_poll(session: Session) -> ArchivePoll:
    """The first call fixes the time from which studies count as new."""
    add_if_absent(session, ArchivePoll, id=_ONLY_POLL, since=now(), covered_until=now())
    return session.get_one(ArchivePoll, _ONLY_POLL, with_for_update=True)


def known_objects(session: Session, uids: Collection[str]) -> set[str]:
    """Those that are stored or held, and the radiographs whose images have expired."""
    known: set[str] = set()
    for batch in _batches(uids):
        for table in (Instance, Input):
            known.update(session.scalars(select(table.uid).where(table.uid.in_(batch))))
    return known


def count_by_status(session: Session, study_uids: Collection[str]) -> dict[Status, int]:
    """Of these studies' inputs."""
    counts = dict.fromkeys(Status, 0)
    for batch in _batches(study_uids):
        query = select(Input.status, func.count()).join(Study).where(Study.uid.in_(batch))
        for status, count in session.execute(query.group_by(Input.status)):
            counts[status] += count
    return counts


def _batches(uids: Collection[str]) -> Iterator[list[str]]:
    rest = iter(uids)
    while batch := list(islice(rest, _BATCH)):
        yield batch
