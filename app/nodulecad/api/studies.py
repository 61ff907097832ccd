"""Finding studies, and what an administrator can do with one."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from sqlalchemy.orm import Session

from nodulecad.api.conflicts import describe_conflict
from nodulecad.api.deliveries import delivery_state, replaced_delivery
from nodulecad.api.dependencies import (
    Caller,
    InputUid,
    Limit,
    Offset,
    OtherStudyUid,
    Service,
    StudyUid,
)
from nodulecad.api.filters import Filters
from nodulecad.api.schemas import ReportState, StudyDetails, StudyPage, StudySummary
from nodulecad.pipeline.admin import retry as retrying
from nodulecad.pipeline.admin.erasure import erase_study
from nodulecad.pipeline.intake.conflicts import find_conflicts
from nodulecad.pipeline.markers_document import input_state
from nodulecad.storage import worklist
from nodulecad.storage.feedback import readers_of_all
from nodulecad.storage.reports import deliveries_of_all, latest_reports
from nodulecad.storage.studies import find_study, latest_analyses
from nodulecad.storage.tables import Study

router = APIRouter(tags=["Studies"])


@router.get("/studies")
def search(
    runtime: Service,
    actor: Caller,
    filters: Filters,
    after: Annotated[
        OtherStudyUid, Query(description="Start after this study, in the order asked for.")
    ] = None,
    order: Literal["time", "suspicion"] = "time",
    offset: Offset = 0,
    limit: Limit = 50,
) -> StudyPage:
    """Studies, the newest or the most suspicious first."""
    wanted = replace(filters, after=after, order=order)
    with runtime.database.reading() as session:
        studies = worklist.search_studies(session, wanted, offset, limit + 1)
        summaries = _summaries(session, studies[:limit])
    if summaries:
        runtime.audit.record(actor, "list", *(summary.study_uid for summary in summaries))
    return StudyPage(studies=summaries, next_offset=offset + limit if len(studies) > limit else None)


@router.get("/studies/{uid}")
def get_study(uid: StudyUid, runtime: Service, actor: Caller) -> StudyDetails:
    """The patient, each input's status, its reports and their deliveries, and both sides of each conflict."""
    with runtime.database.reading() as session:
        study = find_study(session, uid)
        (summary,) = _summaries(session, [study])
        has_conflicts = any(each.conflict_id for each in summary.inputs)
        held = find_conflicts(session, study) if has_conflicts else []
        details = StudyDetails(
            **dict(summary),
            conflicts=[describe_conflict(runtime, session, row) for row in held],
            reports=[ReportState(**asdict(each)) for each in latest_reports(session, study)],
            false_marks_per_image=runtime.settings.false_marks_per_image,
        )
    runtime.audit.record(actor, "read", uid)
    return details


@router.delete("/studies/{uid}", status_code=204)
def delete_study(uid: StudyUid, runtime: Service, actor: Caller) -> None:
    """Erase its images, results, reports and feedback. What was already delivered stays with the PACS."""
    erase_study(runtime, uid, actor)


@router.post("/studies/{uid}/retry", status_code=204)
def retry(uid: StudyUid, runtime: Service, actor: Caller, input_uid: InputUid = None) -> None:
    """Queue the inputs whose analysis failed."""
    retrying.reanalyse(runtime, uid, input_uid, actor, failed_only=True)


@router.post("/studies/{uid}/reanalyse", status_code=204)
def reanalyse(
    uid: StudyUid,
    runtime: Service,
    actor: Caller,
    input_uid: InputUid = None,
    force: Annotated[
        bool | None,
        Query(description="Analyse its skipped radiographs from now on, or with false no longer."),
    ] = None,
) -> None:
    """Queue its inputs for today's model. Earlier analyses are kept, and a changed result is reported."""
    retrying.reanalyse(runtime, uid, input_uid, actor, failed_only=False, force=force)


@router.post("/studies/{uid}/resend", status_code=204)
def resend(
    uid: StudyUid,
    runtime: Service,
    actor: Caller,
    destination: str | None = None,
    again: Annotated[bool, Query(description="Also what the destination has already got.")] = False,
    trial: Annotated[
        bool, Query(description="Also let trial lists' marks replace a delivered result.")
    ] = False,
) -> None:
    """Send its latest reports where they have not arrived: to every destination, or to the one named."""
    retrying.resend(runtime, uid, destination, actor, again=again, with_trials=trial)


def _summaries(session: Session, studies: Sequence[Study]) -> list[StudySummary]:
    summaries = {
        study.id: StudySummary(
            study_uid=study.uid,
            status=study.status,
            suspicion=study.suspicion if study.suspicion >= 0 else None,
            finding=study.answer,
            review=study.review,
            readers=[],
            received_at=study.received_at,
            inputs=[],
            deliveries=[],
            replaced_deliveries=[],
            **study.identity,
        )
        for study in studies
    }
    analyses = latest_analyses(session, studies)
    rows = {row.id: row for row in worklist.inputs_of_all(session, studies)}
    for row in rows.values():
        summaries[row.study_id].inputs.append(input_state(session, row, analyses.get(row.id)))
    for study_id, name in readers_of_all(session, studies):
        summaries[study_id].readers.append(name)
    for listed in deliveries_of_all(session, studies):
        row = rows[listed.report.input_id]
        summary = summaries[row.study_id]
        if listed.is_replaced:
            summary.replaced_deliveries.append(replaced_delivery(listed.delivery, listed.report, row.uid))
        else:
            summary.deliveries.append(delivery_state(listed.delivery, row.uid))
    return list(summaries.values())
