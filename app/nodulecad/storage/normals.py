"""Stored radiographs and their scores, for setting operating points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from nodulecad.storage.tables import (
    Candidate,
    Feedback,
    Input,
    InputKind,
    Review,
    Status,
    StoredAnalysis,
    Study,
    Verdict,
)

_BATCH = 500


@dataclass(frozen=True)
class StoredRadiograph:
    """``said_normal`` is a reader's word on the whole image, and not just on its marks."""

    id: int
    uid: str
    study_uid: str
    accession_number: str | None
    patient_id: str
    status: Status
    model: str
    partly_seen: bool
    suspicion: float | None
    review: Review
    has_nodule: bool | None
    said_normal: bool


def stored_radiographs(session: Session) -> list[StoredRadiograph]:
    said_normal = exists().where(Feedback.input_id == Input.id, Feedback.verdict == Verdict.NORMAL)
    query = select(
        *(Input.id, Input.uid, Study.uid, Input.identity["accession_number"].as_string(), Input.patient_id),
        *(Input.status, Input.model, Input.partly_seen, Input.suspicion),
        *(Input.review, Input.has_nodule, said_normal),
    )
    query = query.join_from(Input, Study).where(Input.kind == InputKind.RADIOGRAPH, ~Input.held)
    return list(starmap(StoredRadiograph, session.execute(query.order_by(Input.id))))


def candidate_scores(session: Session, input_ids: Sequence[int]) -> Iterator[list[float]]:
    """For each input, those of its latest analysis, best first."""
    for start in range(0, len(input_ids), _BATCH):
        scores: dict[int, list[float]] = {number: [] for number in input_ids[start : start + _BATCH]}
        latest = select(func.max(StoredAnalysis.id)).where(StoredAnalysis.input_id.in_(scores))
        query = select(StoredAnalysis.input_id, Candidate.score).join_from(StoredAnalysis, Candidate)
        query = query.where(StoredAnalysis.id.in_(latest.group_by(StoredAnalysis.input_id)))
        for number, score in session.execute(query.order_by(Candidate.rank)):
            scores[number].append(score or 0)
        yield from scores.values()
