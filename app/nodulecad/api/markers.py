"""A study's markers document, and the rule that keeps "none found" apart from "not analysed"."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from nodulecad.api.dependencies import Caller, Service, StudyUid
from nodulecad.api.schemas import AnalysisRecord
from nodulecad.pipeline.markers_document import (
    AnyMarker,
    CtMarker,
    MarkersDocument,
    input_state,
    shown_marker,
)
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.audit import Actor
from nodulecad.storage.studies import candidates_of, find_study, inputs_of, latest_analyses, past_analyses
from nodulecad.storage.tables import WAITING, Status

router = APIRouter(tags=["Markers"])


class Selection(BaseModel):
    """Which candidates to show. What is asked for replaces the default operating point."""

    every: bool
    min_score: float | None
    false_marks_per_image: float | None

    def rate(self, default: float) -> float | None:
        if self.false_marks_per_image is not None:
            return self.false_marks_per_image
        return None if self.every or self.min_score is not None else default

    def shows(self, marker: AnyMarker, default_rate: float) -> bool:
        if isinstance(marker, CtMarker):
            if self.min_score is None:
                return self.every or marker.shown
            return marker.passes(self.min_score)
        rate = self.rate(default_rate)
        return marker.score >= (self.min_score or 0) and (
            rate is None or marker.false_marks_per_image <= rate
        )


async def _selection(
    every: Annotated[bool, Query(alias="all", description="Every candidate.")] = False,
    min_score: Annotated[float | None, Query(ge=0, le=1, description="For CT, of the nodule score.")] = None,
    false_marks_per_image: Annotated[
        float | None, Query(ge=0, le=100, description="The operating point for radiographs.")
    ] = None,
) -> Selection:
    return Selection(every=every, min_score=min_score, false_marks_per_image=false_marks_per_image)


Selected = Annotated[Selection, Depends(_selection)]


@router.get("/studies/{uid}/markers")
def get_markers(uid: StudyUid, selection: Selected, runtime: Service, actor: Caller) -> MarkersDocument:
    """The markers of every input that has been analysed."""
    return markers_document(runtime, uid, selection, actor)


@router.get("/studies/{uid}/analyses")
def get_analyses(uid: StudyUid, runtime: Service, actor: Caller) -> list[AnalysisRecord]:
    """Every analysis of the study, oldest first, with all its candidates."""
    with runtime.database.reading() as session:
        study = find_study(session, uid)
        rows = {row.id: row for row in inputs_of(session, study)}
        analyses = past_analyses(session, study)
        candidates = candidates_of(session, analyses)
    runtime.audit.record(actor, "read", uid)
    return [
        AnalysisRecord(
            input_uid=rows[each.input_id].uid,
            created_at=each.created_at,
            status=each.status,
            reason=each.reason,
            model=each.model,
            details=each.details,
            markers=[shown_marker(rows[each.input_id], found) for found in candidates[each.id]]
            if each.status is Status.DONE
            else None,
        )
        for each in analyses
    ]


def markers_document(runtime: Runtime, uid: str, selection: Selection, actor: Actor) -> MarkersDocument:
    with runtime.database.reading() as session:
        study = find_study(session, uid)
        rows = inputs_of(session, study)
        analyses = latest_analyses(session, [study])
        done = [row for row in rows if row.status is Status.DONE]
        candidates = candidates_of(session, [analyses[row.id] for row in done])
        states = [input_state(session, row, analyses.get(row.id)) for row in rows]
    runtime.audit.record(actor, "read", uid)

    default_rate = runtime.settings.false_marks_per_image
    ranked = []
    for row in done:
        analysis = analyses[row.id]
        markers = (shown_marker(row, found) for found in candidates[analysis.id])
        by_risk = analysis.details.get("ranked_by") == "risk"
        ranked += [(by_risk, marker) for marker in markers if selection.shows(marker, default_rate)]
    # A risk and a nodule score are not comparable, so each kind is ranked among its own.
    ranked.sort(key=lambda pair: (not pair[0], pair[1].score is None, -(pair[1].score or 0)))
    is_open = any(
        each.status in (*WAITING, Status.FAILED) or each.unanswered or each.not_assessed for each in states
    )
    may_be_negative = done and not is_open
    return MarkersDocument(
        study_uid=uid,
        status=study.status,
        inputs=states,
        markers=[marker for _, marker in ranked] if ranked or may_be_negative else None,
        false_marks_per_image=selection.rate(default_rate),
    )
