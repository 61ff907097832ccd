"""What a webhook is sent: the markers document of one input, as its report has it."""

from dataclasses import asdict
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy.orm import Session

from nodulecad.messages.formats import Message
from nodulecad.messages.statement import Statement
from nodulecad.pipeline.markers_document import FiledIdentity, MarkersDocument, input_state, shown_marker
from nodulecad.results.wording import summary
from nodulecad.storage.reports import reports_of
from nodulecad.storage.studies import latest_analyses, study_of
from nodulecad.storage.tables import Input, Report, Status


class WithdrawnResult(BaseModel):
    result_id: str
    filed_under: FiledIdentity


class WebhookReport(BaseModel):
    id: str
    result_id: str
    created_at: datetime
    correction: bool
    withdraws: list[WithdrawnResult]
    filed_under: FiledIdentity
    answer: str
    flag: str
    summary: str
    review_url: str


class WebhookDocument(MarkersDocument):
    report: WebhookReport


def write_webhook(session: Session, row: Input, report: Report, statement: Statement) -> Message:
    result, status = statement.result, Status(statement.result.status)
    row.study = study_of(session, row)
    # A newer report is a trial, and nothing of its analysis may go out.
    is_latest = reports_of(session, row.id)[0] is report
    analysis = latest_analyses(session, [row.study]).get(row.id) if is_latest else None
    as_reported = {
        "status": status,
        "reason": result.reason,
        "not_assessed": list(result.not_assessed),
        "forced": result.forced,
        "unanswered": status is Status.SKIPPED,
        "model": result.model,
    }
    markers = [shown_marker(row, mark.stored) for mark in statement.marks]
    document = WebhookDocument(
        study_uid=report.study_uid,
        status=status,
        inputs=[input_state(session, row, analysis).model_copy(update=as_reported)],
        markers=markers if markers or result.is_negative else None,
        false_marks_per_image=report.content.get("false_marks_per_image"),
        report=WebhookReport(
            id=statement.message_id,
            result_id=statement.result_id,
            created_at=statement.created_at,
            correction=statement.is_correction,
            withdraws=[
                WithdrawnResult(result_id=each.result_id, filed_under=FiledIdentity(**asdict(each.identity)))
                for each in statement.withdrawn
            ],
            filed_under=FiledIdentity(**asdict(statement.identity)),
            answer=statement.answer.value,
            flag=statement.flag,
            summary=summary(result),
            review_url=statement.review_url,
        ),
    )
    return Message(id=statement.message_id, body=document.model_dump_json())
