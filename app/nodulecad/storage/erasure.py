"""What has outlived its retention, and deleting rows. Each deletion returns the files that go with it.

What has yet to be analysed, delivered, resolved or acknowledged never expires.
"""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, select, union, update
from sqlalchemy.orm import Session

from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.storage.reports import NEEDS_ACKNOWLEDGING
from nodulecad.storage.studies import lock_input
from nodulecad.storage.tables import (
    WAITING,
    Delivery,
    DeliveryStatus,
    Input,
    InputKind,
    Instance,
    Report,
    ReportFile,
    Status,
    StoredList,
    StoredSearch,
    Study,
    now,
)

Expired = ColumnElement[bool]
"""True of a row whose time is up."""

_BATCH = 200


def old_studies(days: float) -> Expired:
    recent_or_busy = exists().where(Input.study_id == Study.id, ~_settled_for(days))
    return (Study.received_at < now() - timedelta(days)) & ~recent_or_busy


def unclaimed_series(days: float) -> Expired:
    """No other system has a list for them, and our own detector has left them alone or passed them over."""
    is_claimed = exists().where(StoredList.input_id == Input.id) | exists().where(Report.input_id == Input.id)
    is_passed_over = (Input.kind == InputKind.CT) & (Input.status == Status.SKIPPED) & ~is_claimed
    return _settled_for(days) & ((Input.status == Status.STORED) | is_passed_over)


def inputs_with_old_images(days: float) -> Expired:
    return (
        _settled_for(days) & (Input.status != Status.STORED) & exists().where(Instance.input_id == Input.id)
    )


def next_batch(session: Session, table: type[Study] | type[Input], expired: Expired) -> Sequence[int]:
    return session.scalars(select(table.id).where(expired).limit(_BATCH)).all()


def lock_expired_study(session: Session, study_id: int, expired: Expired) -> Study | None:
    """None where it has gone, or has had news, since it was listed."""
    study = session.get(Study, study_id, with_for_update=True)
    return study if session.scalar(select(Study.id).where(expired, Study.id == study_id)) else None


def lock_expired_input(session: Session, input_id: int, expired: Expired) -> Input | None:
    """None where it has gone, or has had news, since it was listed."""
    row = lock_input(session, input_id)
    return row if session.scalar(select(Input.id).where(expired, Input.id == input_id)) else None


def delete_images(session: Session, row: Input) -> list[str]:
    """Its objects, and those forms of its reports that show the picture."""
    session.execute(update(StoredSearch).filter_by(input_id=row.id).values(expired=True))
    instances = delete(Instance).where(Instance.input_id == row.id)
    pictures = delete(ReportFile).where(
        ReportFile.format == ReportFormat.SECONDARY_CAPTURE,
        ReportFile.report_id.in_(select(Report.id).where(Report.input_id == row.id)),
    )
    return [
        *session.scalars(instances.returning(Instance.file)),
        *session.scalars(pictures.returning(ReportFile.file)),
    ]


def delete_study(session: Session, study: Study) -> list[str]:
    files = [
        *session.scalars(select(Instance.file).join(Input).where(Input.study_id == study.id)),
        *session.scalars(select(ReportFile.file).join(Report).join(Input).where(Input.study_id == study.id)),
    ]
    session.execute(delete(Study).where(Study.id == study.id))
    return files


def has_row(session: Session, file: str) -> bool:
    rows = union(*(select(table.file).where(table.file == file) for table in (Instance, ReportFile)))
    return session.scalar(rows) is not None


def _settled_for(days: float) -> Expired:
    undelivered = exists().where(
        Report.input_id == Input.id,
        Delivery.report_id == Report.id,
        Delivery.status.in_((DeliveryStatus.QUEUED, DeliveryStatus.OWED)) | NEEDS_ACKNOWLEDGING,
    )
    old = Input.received_at < now() - timedelta(days)
    return old & Input.status.not_in(WAITING) & ~Input.held & ~undelivered
