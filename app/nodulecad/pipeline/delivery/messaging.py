"""A report as HL7, FHIR or a webhook's body: for a destination, or for whoever asks."""

from collections.abc import Sequence
from typing import assert_never

from sqlalchemy.orm import Session

from nodulecad.errors import ConflictError
from nodulecad.messages.fhir_bundle import write_fhir
from nodulecad.messages.formats import Message, MessageFormat
from nodulecad.messages.hl7_v2 import Addressing, write_hl7
from nodulecad.messages.statement import Statement
from nodulecad.pipeline.delivery.statements import statement_for_delivery, statement_for_download
from nodulecad.pipeline.delivery.webhook_document import write_webhook
from nodulecad.pipeline.intake.patients import can_be_linked
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Destination, Settings
from nodulecad.storage.reports import find_report
from nodulecad.storage.tables import Delivery, Input, Report


def prepare_messages(
    settings: Settings, session: Session, delivery: Delivery, destination: Destination
) -> Sequence[Message]:
    """Once they may have arrived, they never change. Until then, a setting that is put right takes effect."""
    if not (delivery.reached and delivery.messages):
        report, row, _ = find_report(session, delivery.report_id, delivery.format)
        statement = statement_for_delivery(settings, session, row, report, delivery)
        delivery.result_id = statement.result_id
        delivery.messages = _write(
            MessageFormat(delivery.format), session, row, report, statement, destination
        )
    return delivery.messages


def report_message(runtime: Runtime, report_id: int, form: MessageFormat) -> Message:
    with runtime.database.reading() as session:
        report, row, _ = find_report(session, report_id, form)
        if report.obstacle:
            raise ConflictError(report.obstacle)
        statement = statement_for_download(runtime.settings, session, row, report)
        return _write(form, session, row, report, statement, None)[-1]


def _write(
    form: MessageFormat,
    session: Session,
    row: Input,
    report: Report,
    statement: Statement,
    destination: Destination | None,
) -> list[Message]:
    match form:
        case MessageFormat.HL7:
            return write_hl7(statement, _addressing(destination) if destination else Addressing())
        case MessageFormat.FHIR:
            return [write_fhir(statement, _patient_system(destination, report) if destination else None)]
        case MessageFormat.WEBHOOK:
            return [write_webhook(session, row, report, statement)]
    assert_never(form)


def _addressing(destination: Destination) -> Addressing:
    return Addressing(
        sending_facility=destination.sending_facility,
        receiving_application=destination.receiving_application,
        receiving_facility=destination.receiving_facility,
    )


def _patient_system(destination: Destination, report: Report) -> str | None:
    """Another issuer's ID, or a placeholder, would find somebody else among the hospital's patients."""
    is_ours = report.identity.get("patient_id_issuer", "") in destination.patient_issuers
    return destination.patient_system if is_ours and can_be_linked(report.identity) else None
