"""Downloading a report."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from nodulecad.api.dependencies import Caller, InputUid, Pool, Service, StudyUid
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.errors import ConflictError, NotFoundError
from nodulecad.messages.formats import MEDIA_TYPES, MessageFormat
from nodulecad.pipeline.delivery.messaging import report_message
from nodulecad.pipeline.delivery.reporting import report_file
from nodulecad.pipeline.modalities.registry import reportable_inputs
from nodulecad.storage.files import disk_faults
from nodulecad.storage.reports import reports_of
from nodulecad.storage.studies import find_study
from nodulecad.storage.tables import WAITING

router = APIRouter(tags=["Markers"])


class DicomResponse(Response):
    media_type = "application/dicom"


@router.get(
    "/studies/{uid}/report",
    response_class=DicomResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def get_report(
    uid: StudyUid,
    runtime: Service,
    pool: Pool,
    actor: Caller,
    input_uid: InputUid = None,
    form: Annotated[ReportFormat | MessageFormat, Query(alias="format")] = ReportFormat.TID1500,
) -> Response:
    """The latest report of an input, as a DICOM file or a message. Name the input where several have one."""
    with runtime.database.reading() as session:
        rows = reportable_inputs(session, find_study(session, uid), input_uid)
        if any(row.status in WAITING for row in rows):
            raise ConflictError("The analysis has not finished")
        reports = [report for row in rows for report in reports_of(session, row.id)[:1]]
    if not reports:
        raise NotFoundError("No such input has been analysed, so there is no report")
    if len(reports) > 1:
        raise ConflictError("The study has several reports: choose one with ?input=")
    if isinstance(form, MessageFormat):
        message = report_message(runtime, reports[0].id, form)
        runtime.audit.record(actor, "read-report", uid)
        return Response(message["body"], media_type=f"{MEDIA_TYPES[form]}; charset=utf-8")
    file = report_file(runtime, pool, reports[0].id, form)
    runtime.audit.record(actor, "read-report", uid)
    with disk_faults():
        return DicomResponse(
            file.read_bytes(), headers={"Content-Disposition": f'attachment; filename="{uid}_{form}.dcm"'}
        )
