"""Fill a service's database with analysed studies, to measure it at the size of a busy hospital.

The studies have no image files, reports or deliveries.
"""

import random
from datetime import timedelta

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.studies import searchable
from nodulecad.storage.tables import (
    Answer,
    Candidate,
    Input,
    InputKind,
    JsonObject,
    Review,
    Status,
    StoredAnalysis,
    Study,
    TableBase,
    now,
)

CANDIDATES = 25
_BATCH = 2000
_SIDE = 2048
_SHOWN_FROM = 0.5


def study_uid(number: int) -> str:
    """Of the study that was filled in as this one, counting from 0 in an empty database."""
    return f"2.25.1000.{number}"


def fill(runtime: Runtime, count: int, candidates: int = CANDIDATES) -> None:
    """Add so many studies, five minutes apart, each with one analysed radiograph and its candidates."""
    rng = random.Random(0)
    with runtime.database.reading() as session:
        first = session.scalar(select(func.max(Study.id))) or 0
    end = first + count
    for start in range(first, end, _BATCH):
        with runtime.database.writing() as session:
            _insert_batch(session, range(start, min(start + _BATCH, end)), end, candidates, rng)


def _insert_batch(session: Session, numbers: range, end: int, per_image: int, rng: random.Random) -> None:
    suspicions = [rng.random() ** 3 for _ in numbers]
    results = [{"status": Status.DONE, "suspicion": suspicion} for suspicion in suspicions]
    answered = [
        result | {"answer": Answer.CANDIDATES if suspicion >= _SHOWN_FROM else Answer.NO_CANDIDATE}
        for result, suspicion in zip(results, suspicions, strict=True)
    ]
    studies = [_study(number, end) | result for number, result in zip(numbers, answered, strict=True)]
    study_ids = _insert(session, Study, studies)
    image = {"kind": InputKind.RADIOGRAPH, "caller": "FILLER", "routes": [], "model": "filler"}
    input_ids = _insert(
        session,
        Input,
        [
            image | result | {"study_id": study_id, "uid": f"{study['uid']}.1", "identity": study["identity"]}
            for study, study_id, result in zip(studies, study_ids, answered, strict=True)
        ],
    )
    run = {
        "model": "filler",
        "details": {"rows": _SIDE, "columns": _SIDE, "pixel_aspect": 1.0},
        "seconds": {},
    }
    analysis_ids = _insert(
        session,
        StoredAnalysis,
        [run | r | {"input_id": each} for each, r in zip(input_ids, results, strict=True)],
    )
    candidates = [
        {"analysis_id": analysis_id, "rank": rank, "score": score, "marker": _marker(score, rng)}
        for analysis_id, suspicion in zip(analysis_ids, suspicions, strict=True)
        for rank in range(per_image)
        for score in [round(suspicion / (rank + 1), 4)]
    ]
    session.connection().execute(insert(Candidate), candidates)


def _insert(session: Session, table: type[TableBase], rows: list[JsonObject]) -> list[int]:
    statement = insert(table).returning(table.__table__.c.id, sort_by_parameter_order=True)
    return list(session.connection().scalars(statement, rows))


def _study(number: int, end: int) -> JsonObject:
    received = now() - timedelta(minutes=5 * (end - number))
    identity = {
        "patient_id": f"P{number:07}",
        "patient_name": f"Filler^Number{number}",
        "sex": "FM"[number % 2],
        "accession_number": f"A{number:07}",
        "study_date": f"{received:%Y%m%d}",
        "study_description": "Chest PA",
    }
    return {
        "uid": study_uid(number),
        "identity": identity,
        "patient_search": searchable(f"{identity['patient_id']} {identity['patient_name']}"),
        "accession_search": searchable(identity["accession_number"]),
        "study_date": identity["study_date"],
        "has_radiograph": True,
        "review": Review.UNREAD,
        "received_at": received,
    }


def _marker(score: float, rng: random.Random) -> JsonObject:
    x, y = _SIDE * rng.random(), _SIDE * rng.random()
    return {
        "x": round(x, 1),
        "y": round(y, 1),
        "diameter_px": 80.0,
        "diameter_mm": 14.0,
        "score": score,
        "false_marks_per_image": round(0.25 / max(score, 0.01), 3),
        "side": "right" if x < _SIDE / 2 else "left",
        "outline": None,
    }
