"""A CT series as one reader has judged it, and sending that to the PACS."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from nodulecad.api.dependencies import Caller, SeriesUid, Service, StudyUid
from nodulecad.api.feedback import AskingReader
from nodulecad.ct.findings import Finding
from nodulecad.ct.review import Corrections, Judged, RiskFactors, apply_reading, is_same_nodule
from nodulecad.pipeline.review.readings import (
    analysed_series,
    brock_model_of,
    findings_of,
    judgement_of,
    known_patient,
    reading_of,
)
from nodulecad.pipeline.review.sending import send_review
from nodulecad.pipeline.review.standing import SentReview
from nodulecad.results.base import Conclusion
from nodulecad.results.ct import CtResult
from nodulecad.results.reviewed import reviewed_result
from nodulecad.results.wording import exam_category
from nodulecad.storage.agreement import SAYS_NODULE, Reader
from nodulecad.storage.feedback import ReviewedImage
from nodulecad.storage.studies import find_study

router = APIRouter(tags=["Feedback"])

_PATH = "/studies/{uid}/series/{series_uid}/review"


class ReviewedFinding(Finding):
    """With the reader's corrections, and its risk and Lung-RADS category as they follow."""

    rank: int | None = Field(description="Among the analysis' candidates. Null if only readers marked it.")
    verdict: Literal["accepted", "rejected", "added"] | None = Field(description="This reader's.")
    corrections: Corrections


class SentState(BaseModel):
    reader: str
    sent_at: datetime
    is_current: bool = Field(description="It is this reader's, and they have changed nothing since.")


class SeriesReview(BaseModel):
    findings: list[ReviewedFinding] = Field(description="Every candidate by rank, then readers' nodules.")
    undecided: int = Field(description="Shown findings that this reader has neither accepted nor rejected.")
    lung_rads: str | None = Field(description="The exam's, by the findings that are kept or undecided.")
    lung_rads_in_words: str
    known_risk_factors: RiskFactors = Field(description="From the images' header and the marker lists.")
    risk_factors: RiskFactors = Field(description="What this reader has put in their place.")
    sent: SentState | None = Field(description="The review that the series' reports are made with.")


@router.get(_PATH)
def get_review(
    uid: StudyUid,
    series_uid: SeriesUid,
    runtime: Service,
    actor: Caller,
    reader: AskingReader = None,
    blind: Annotated[bool, Query(description="Only the nodules that this reader has marked.")] = False,
) -> SeriesReview:
    """The findings with one reader's verdicts, corrections and risk factors."""
    asking = Reader(reader or actor.name, actor.name)
    with runtime.database.reading() as session:
        series = analysed_series(session, find_study(session, uid), series_uid)
        patient = known_patient(session, series.image)
    runtime.audit.record(actor, "read-feedback", uid)
    reading, candidates = reading_of(series, asking), [] if blind else findings_of(series)
    marked = [*candidates, *(each.finding for each in reading.judgements if each.verdict != "rejected")]
    others = [] if blind else _others_nodules(series, marked)
    rows = apply_reading([*candidates, *others], reading, patient, brock_model_of(series))
    unseen = () if blind else tuple(series.details.get("not_assessed", ()))
    result = reviewed_result(CtResult(status=Conclusion.DONE, model="", not_assessed=unseen), rows, reading)
    sent = None if blind else SentReview.of(series.image)
    known = patient.model_dump(include=set(RiskFactors.model_fields))
    return SeriesReview(
        findings=[_described(row, len(candidates)) for row in rows],
        undecided=sum(row.is_undecided for row in rows),
        lung_rads=result.lung_rads,
        lung_rads_in_words=exam_category(result),
        known_risk_factors=RiskFactors.model_validate(
            known | {"sex": None if patient.sex == "O" else patient.sex}
        ),
        risk_factors=reading.risk_factors,
        sent=SentState(
            reader=sent.reading.reader,
            sent_at=sent.sent_at,
            is_current=(sent.reading, sent.key_name) == (reading, asking.key_name),
        )
        if sent
        else None,
    )


@router.post(_PATH, status_code=204)
def post_review(
    uid: StudyUid,
    series_uid: SeriesUid,
    runtime: Service,
    actor: Caller,
    request: Request,
    reader: AskingReader = None,
) -> None:
    """Send this reader's result to the PACS, as a report that names them and replaces the one before."""
    sending = Reader(reader or actor.name, actor.name)
    send_review(runtime, uid, series_uid, sending, actor, is_administrator=request.state.role == "write")


def _others_nodules(series: ReviewedImage, marked: list[Finding]) -> list[Finding]:
    """Those that are none of the ``marked``. They count for this reader only once accepted."""
    others: list[Finding] = []
    for judgement in (judgement_of(entry) for entry in series.entries if entry.verdict in SAYS_NODULE):
        if judgement and not any(is_same_nodule(judgement.finding, each) for each in (*marked, *others)):
            others.append(judgement.finding.model_copy(update={"shown": False}))
    return others


def _described(row: Judged, candidates: int) -> ReviewedFinding:
    return ReviewedFinding(
        **dict(row.finding),
        rank=row.rank if row.rank and row.rank <= candidates else None,
        verdict=row.judgement.verdict if row.judgement else None,
        corrections=row.judgement.corrections if row.judgement else Corrections(),
    )
