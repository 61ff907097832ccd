"""Giving an object its input, and queueing the work that it calls for."""

from sqlalchemy.orm import Session

from nodulecad.pipeline.execution.scheduling import schedule
from nodulecad.pipeline.intake import ct as ct_intake
from nodulecad.pipeline.intake.contents import DicomObject
from nodulecad.pipeline.intake.senders import Sender
from nodulecad.pipeline.intake.study_patients import assign_identity
from nodulecad.pipeline.modalities.registry import has_modality
from nodulecad.pipeline.runtime import Runtime
from nodulecad.pipeline.timing import note_arrival
from nodulecad.storage.tables import Input, Status, Study, now


def admit(
    runtime: Runtime,
    session: Session,
    study: Study,
    content: DicomObject,
    sender: Sender,
    former: Input | None = None,
) -> Input:
    """``former`` is the input in this study of the object that this one replaces."""
    if content.is_slice:
        series = ct_intake.admit_slice(
            runtime, session, study, content.identity, sender, content.is_chest, content.triage.skip_reason
        )
        series.view, series.device = content.view, content.device
        note_arrival(series, sender)
        return series
    report, uid = content.marker_report, content.identity.instance_uid
    if report is not None and report.content is not None:
        series = ct_intake.admit_report(runtime, session, study, report.content, content.identity, sender)
        note_arrival(series, sender)
        return series

    known = former if former and former.uid == uid else None
    row = known or Input(study=study, uid=uid, caller=sender.actor.name, routes=[], revision=0, held=False)
    # A radiograph that turns out to be something else keeps its kind, so that its report is taken back.
    if not (known and has_modality(known)):
        row.kind = content.input_kind
    row.status, row.reason, row.received_at = Status.SKIPPED, content.triage.skip_reason, now()
    row.view, row.is_chest, row.background = content.view, content.is_chest, sender.background
    row.device = content.device
    if report is not None:
        row.status, row.reason = report.status, report.reason
    session.add(row)
    # One that claims to be a frontal chest is answered with a report even when it is skipped.
    is_due = has_modality(row) and (known or not row.reason or content.triage.claims_frontal_chest)
    if is_due:
        row.status, row.queued_at = Status.QUEUED, now()
        note_arrival(row, sender)
    assign_identity(session, study, row, content.stated)
    if is_due:
        schedule(runtime, session, row, urgent=sender.waits)
    session.flush()
    return row
