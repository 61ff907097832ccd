"""What a report has to say to a destination, given the earlier ones that may be there."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.orm import Session

from nodulecad.dicom.identity import Identity
from nodulecad.messages.statement import HeldResult, Statement, derived_id
from nodulecad.pipeline.intake.patients import is_filed_apart
from nodulecad.pipeline.modalities.registry import modality_of
from nodulecad.pipeline.review_links import study_link
from nodulecad.settings import Settings
from nodulecad.storage.reports import reached_before, reports_of
from nodulecad.storage.tables import Delivery, DeliveryStatus, Input, Report

Sent = tuple[Report, Delivery]


def statement_for_download(settings: Settings, session: Session, row: Input, report: Report) -> Statement:
    """Whoever asks may have fetched any earlier report of this patient, and is told of no other patient."""
    earlier = _predecessors(session, row, report)
    statement = _first_statement(settings, row, report, earlier, audience="")
    held = [_held(row, each, statement.result_id) for each in earlier]
    return replace(statement, is_correction=bool(held), held=held)


def statement_for_delivery(
    settings: Settings, session: Session, row: Input, report: Report, delivery: Delivery
) -> Statement:
    """Call it under the study's lock, once no earlier report is on its way to the destination."""
    earlier = _predecessors(session, row, report)
    statement = _first_statement(settings, row, report, earlier, audience=delivery.destination)
    sent = reached_before(session, delivery, row.id)
    known = [each.result_id for former, each in sent if not is_filed_apart(former, report)]
    held = [
        _held(row, former, str(each.result_id))
        for index, (former, each) in enumerate(sent)
        if not _is_settled((former, each), sent[index + 1 :])
    ]
    result_id = known[-1] if known else statement.result_id
    return replace(statement, result_id=str(result_id), is_correction=bool(known), held=held)


def _is_settled(one: Sent, later: Sequence[Sent]) -> bool:
    """Whether a later report, which is known to have arrived, has corrected it or withdrawn it."""
    report, delivery = one
    return any(
        each.result_id == delivery.result_id or is_filed_apart(report, successor)
        for successor, each in later
        if each.status is DeliveryStatus.SENT
    )


def _predecessors(session: Session, row: Input, report: Report) -> list[Report]:
    """The input's earlier reports of this patient and study, newest first."""
    return [
        each
        for each in reports_of(session, row.id)
        if each.id < report.id and not (each.obstacle or each.trial or is_filed_apart(each, report))
    ]


def _first_statement(
    settings: Settings, row: Input, report: Report, earlier: Sequence[Report], *, audience: str
) -> Statement:
    """For someone who holds nothing."""
    modality = modality_of(row)
    return Statement(
        result=modality.stored_result(report.content),
        marks=modality.marks(report.content),
        identity=_identity(report),
        input_uid=row.uid,
        created_at=report.created_at,
        message_id=derived_id(report.uid_seed, "message", audience),
        result_id=derived_id((earlier[-1] if earlier else report).uid_seed, "result"),
        review_url=study_link(settings.review_address, report.study_uid),
    )


def _held(row: Input, report: Report, result_id: str) -> HeldResult:
    count = modality_of(row).stored_result(report.content).shown_count
    return HeldResult(result_id=result_id, identity=_identity(report), mark_count=count)


def _identity(report: Report) -> Identity:
    return Identity(study_uid=report.study_uid, **report.identity)
