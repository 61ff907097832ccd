"""One input's turn in the comparison of a candidate model. Only the run's item is written."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from nodulecad.errors import NodulecadError, UnavailableError
from nodulecad.logs import event
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.modalities.outcome import failure_of
from nodulecad.pipeline.modalities.registry import modality_of
from nodulecad.pipeline.models.checking_work import ModelNames
from nodulecad.pipeline.models.choice import ModelChoice
from nodulecad.pipeline.priors.forgetting import details_without_prior
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.marks import is_shown, pair_marks
from nodulecad.storage.studies import candidates_of, find_input, latest_analyses, study_of
from nodulecad.storage.tables import (
    WAITING,
    Answer,
    Input,
    JsonObject,
    RunItem,
    RunItemState,
    Status,
    StoredAnalysis,
)


class CandidateModel(BaseModel):
    """It is stored data."""

    model: ModelChoice
    names: ModelNames
    false_marks_per_image: float = Field(description="Both models' radiographs are judged at this point.")


class TriedMark(BaseModel):
    """In a radiograph's stored pixels, or a CT's patient coordinates. It says nothing of the patient."""

    x: float
    y: float
    z: float | None = None
    diameter_px: float | None = None
    diameter_mm: float | None = None
    score: float = Field(description="For CT, the nodule score.")
    shown: bool = Field(description="Whether it passes the operating point.")

    @classmethod
    def of(cls, candidate: JsonObject, false_marks_per_image: float) -> Self:
        score = candidate.get("nodule_score", candidate["score"])
        return cls.model_validate(
            candidate | {"score": score, "shown": is_shown(candidate, false_marks_per_image)}
        )


class TriedResult(BaseModel):
    """What one model made of one input. It is stored data."""

    model: str
    answer: str = Field(description="candidates, no_candidate, incomplete, skipped or failed.")
    reason: str | None
    candidates: list[TriedMark]

    @property
    def shown(self) -> list[JsonObject]:
        return [vars(each) for each in self.candidates if each.shown]


class TriedResults(BaseModel):
    """``before`` is the result that stood then, with only the candidates that were shown."""

    before: TriedResult
    after: TriedResult
    pixel_aspect: float


def try_item(runtime: Runtime, pool: WorkerPool, item: RunItem, candidate: CandidateModel) -> JsonObject:
    """Returns the item's new values. Raises only ``UnavailableError``."""
    rate = candidate.false_marks_per_image
    with runtime.database.reading() as session:
        row = find_input(session, item.input_id)
        if row is None:
            return {"state": RunItemState.LEFT_OUT}
        row.study = study_of(session, row)
        if modality_of(row).has_expired(session, row):
            return {"state": RunItemState.EXPIRED}
        if (analysis := _standing_analysis(session, row, candidate.names)) is None:
            return {"state": RunItemState.LEFT_OUT}
        shown = [each for each in candidates_of(session, [analysis])[analysis.id] if is_shown(each, rate)]
    # What an earlier scan adds is no part of either model's answer.
    not_assessed = details_without_prior(analysis.details).get("not_assessed", ())
    before = _tried(analysis.model, analysis.status, analysis.reason, not_assessed, shown, rate)

    settings = candidate.model.applied_to(runtime).model_copy(update={"false_marks_per_image": rate})
    try:
        outcome = modality_of(row).try_model(runtime, pool, row, settings)
    except UnavailableError:
        raise
    except Exception as error:  # noqa: BLE001 - the edge, where any fault must become the candidate's failure
        if not isinstance(error, NodulecadError):
            event("unexpected error", error=error, input=row.id)
        outcome = failure_of(error)
    with runtime.database.reading() as session:
        current = find_input(session, row.id)
        if current is None or current.revision != row.revision:
            return {"state": RunItemState.LEFT_OUT}
        if modality_of(current).has_expired(session, current):
            return {"state": RunItemState.EXPIRED}

    result = outcome.result
    status = Status(result.status)
    after = _tried(result.model, status, result.reason, result.not_assessed, outcome.candidates, rate)
    aspect = (analysis.details | outcome.details).get("pixel_aspect", 1)
    kept = len(pair_marks(before.shown, after.shown, aspect))
    return {
        "state": RunItemState.FAILED if status is Status.FAILED else RunItemState.DONE,
        "model_before": before.model,
        "answer_before": before.answer,
        "answer_after": after.answer,
        "kept": kept,
        "gained": len(after.shown) - kept,
        "lost": len(before.shown) - kept,
        "results": TriedResults(before=before, after=after, pixel_aspect=aspect).model_dump(
            exclude_defaults=True
        ),
    }


def _standing_analysis(session: Session, row: Input, names: ModelNames) -> StoredAnalysis | None:
    """None where there is none to hold the candidate against."""
    analysis = latest_analyses(session, [row.study]).get(row.id)
    if analysis is None or row.status in WAITING:
        return None
    detector = modality_of(row).detector_of(session, row, analysis)
    return None if detector in (None, names.radiograph, names.ct) else analysis


def _tried(
    model: str,
    status: Status,
    reason: str | None,
    not_assessed: Sequence[str],
    candidates: Sequence[JsonObject],
    false_marks_per_image: float,
) -> TriedResult:
    marks = [TriedMark.of(each, false_marks_per_image) for each in candidates]
    unmarked = Answer.INCOMPLETE if not_assessed else Answer.NO_CANDIDATE
    answer = Answer.CANDIDATES if any(each.shown for each in marks) else unmarked
    return TriedResult(
        model=model, answer=str(answer if status is Status.DONE else status), reason=reason, candidates=marks
    )
