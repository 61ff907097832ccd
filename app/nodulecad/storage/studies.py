"""Finding, locking and updating studies and their inputs.

Whoever changes anything of a study first locks the study's row. That one rule keeps intake, jobs, erasure and
administrators from crossing each other, in any number of processes.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Row, Select, bindparam, delete, func, insert, or_, select, true, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from nodulecad.errors import NotFoundError
from nodulecad.storage.tables import (
    Answer,
    Candidate,
    Feedback,
    Input,
    InputKind,
    Instance,
    JsonObject,
    Report,
    Review,
    RunItem,
    Status,
    StoredAnalysis,
    StoredList,
    Study,
)

# What runs for every object that arrives is built once: building a statement takes longer than running it.
_STUDY = select(Study).where(Study.uid == bindparam("uid"))
_LOCKED_STUDY = _STUDY.with_for_update()
_NEW_STUDY = {
    name: dialect.insert(Study).on_conflict_do_nothing()
    for name, dialect in (("sqlite", sqlite), ("postgresql", postgresql))
}
_LOCKED_OWNER = (
    select(Study)
    .where(Study.id == select(Input.study_id).where(Input.id == bindparam("input_id")).scalar_subquery())
    .with_for_update()
)
_INPUT = select(Input).where(Input.id == bindparam("input_id")).execution_options(populate_existing=True)
_NAMESAKES = select(Instance.file, Instance.held, Instance.input_id).where(Instance.uid == bindparam("uid"))
_NAMED_INPUTS = select(Input).where(Input.uid == bindparam("uid"), ~Input.held).order_by(Input.id)
_NEW_INSTANCE = insert(Instance)
# With RETURNING, SQLAlchemy sends many rows as one statement.
_NEW_CANDIDATES = insert(Candidate).returning(Candidate.rank)
_INSTANCES = select(Instance).where(Instance.input_id == bindparam("input_id")).order_by(Instance.id)
_FIRST_INSTANCE = _INSTANCES.limit(1)
_INPUT_STATES = select(
    Input.kind, Input.held, Input.is_chest, Input.status, Input.suspicion, Input.answer, Input.review
).where(Input.study_id == bindparam("study_id"))

_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans("øłđðħŧı^=,\0", "olddhti    ") | str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th"}
)
"""For the letters that Unicode does not take apart, and a name's separators."""


def find_study(session: Session, uid: str, *, lock: bool = False) -> Study:
    study = session.scalar(_LOCKED_STUDY if lock else _STUDY, {"uid": uid})
    if study is None:
        raise NotFoundError("No study has this UID")
    return study


def lock_or_create_study(session: Session, uid: str) -> Study:
    while True:
        try:
            return find_study(session, uid, lock=True)
        except NotFoundError:
            connection = session.connection()
            connection.execute(_NEW_STUDY[connection.dialect.name], {"uid": uid, "identity": {}})


def lock_studies(session: Session, study_ids: Collection[int]) -> dict[int, Study]:
    """Always in the same order, so that two callers cannot wait for each other."""
    query = select(Study).where(Study.id.in_(study_ids)).order_by(Study.id).with_for_update()
    return {study.id: study for study in session.scalars(query)}


def lock_owner(session: Session, input_id: int) -> Study | None:
    """The input's study. None where it has been erased."""
    return session.scalar(_LOCKED_OWNER, {"input_id": input_id})


def lock_input(session: Session, input_id: int) -> Input | None:
    """With its study loaded. None where it has been erased."""
    study = lock_owner(session, input_id)
    found = session.scalar(_INPUT, {"input_id": input_id}) if study else None
    if found and study:
        found.study = study
    return found


def inputs_of(session: Session, study: Study, *kinds: InputKind, uid: str | None = None) -> Sequence[Input]:
    """In order of arrival; all of them, or those of some kinds that are not held."""
    return session.scalars(_inputs(kinds, uid is not None), {"study_id": study.id, "uid": uid}).all()


@cache
def _inputs(kinds: tuple[InputKind, ...], by_uid: bool) -> Select[Input]:
    of_kind = or_(*(Input.kind == kind for kind in kinds)) & ~Input.held if kinds else true()
    named = Input.uid == bindparam("uid") if by_uid else true()
    return select(Input).where(Input.study_id == bindparam("study_id"), of_kind, named).order_by(Input.id)


def find_input(session: Session, input_id: int) -> Input | None:
    return session.get(Input, input_id)


def study_of(session: Session, row: Input) -> Study:
    return session.get_one(Study, row.study_id)


def inputs_named(session: Session, uid: str) -> Sequence[Input]:
    """In any study, without those that are held."""
    return session.scalars(_NAMED_INPUTS, {"uid": uid}).all()


def merge_inputs(session: Session, emptied: Input, row: Input) -> None:
    """Give all that is known of one input to another, and delete the first."""
    for table in (StoredAnalysis, StoredList, Report, Feedback, RunItem):
        session.execute(update(table).where(table.input_id == emptied.id).values(input_id=row.id))
    compared = update(StoredAnalysis).where(StoredAnalysis.prior_input_id == emptied.id)
    session.execute(compared.values(prior_input_id=row.id))
    if emptied.review is not Review.UNREAD:
        row.review, row.reader_count = emptied.review, emptied.reader_count
        row.has_nodule = emptied.has_nodule
    row.sent_review = row.sent_review or emptied.sent_review
    session.delete(emptied)


def delete_if_empty(session: Session, study: Study) -> bool:
    is_empty = not inputs_of(session, study)
    if is_empty:
        session.execute(delete(Study).where(Study.id == study.id))
    return is_empty


def instances_named(session: Session, uid: str) -> Sequence[tuple[str, bool, int]]:
    """Of each object with this UID, in any study: its file, whether it is held, and its input's number."""
    return session.connection().execute(_NAMESAKES, {"uid": uid}).all()


def add_instance(session: Session, row: Input, uid: str, file: str) -> None:
    values = {"input_id": row.id, "uid": uid, "file": file, "held": row.held}
    session.connection().execute(_NEW_INSTANCE, values)


def instances_of(session: Session, input_id: int) -> Sequence[Instance]:
    return session.scalars(_INSTANCES, {"input_id": input_id}).all()


def first_instance(session: Session, input_id: int) -> Instance | None:
    return session.scalar(_FIRST_INSTANCE, {"input_id": input_id})


def stored_instance(session: Session, uid: str) -> Instance | None:
    """The object that counts under this UID, in any study."""
    return session.scalar(select(Instance).where(Instance.uid == uid, ~Instance.held))


def conflicts_holding(session: Session, study: Study, files: Collection[str]) -> Sequence[Input]:
    query = select(Input).join(Instance).where(Input.study_id == study.id, Instance.file.in_(files))
    return session.scalars(query.where(Input.held, Input.status == Status.FAILED)).all()


def latest_analyses(session: Session, studies: Sequence[Study]) -> dict[int, StoredAnalysis]:
    """By input."""
    in_studies = Input.study_id.in_([study.id for study in studies])
    latest = (
        select(func.max(StoredAnalysis.id)).join(Input).where(in_studies).group_by(StoredAnalysis.input_id)
    )
    return {
        each.input_id: each
        for each in session.scalars(select(StoredAnalysis).where(StoredAnalysis.id.in_(latest)))
    }


def last_done_analysis(session: Session, input_id: int) -> StoredAnalysis | None:
    done = select(StoredAnalysis).where(
        StoredAnalysis.input_id == input_id, StoredAnalysis.status == Status.DONE
    )
    return session.scalar(done.order_by(StoredAnalysis.id.desc()).limit(1))


def past_analyses(session: Session, study: Study) -> Sequence[StoredAnalysis]:
    """All of them, oldest first."""
    return session.scalars(
        select(StoredAnalysis).join(Input).where(Input.study_id == study.id).order_by(StoredAnalysis.id)
    ).all()


def add_analysis(session: Session, analysis: StoredAnalysis, markers: Sequence[JsonObject]) -> None:
    """``markers`` are its candidates, best first."""
    session.add(analysis)
    session.flush()
    if markers:
        rows = [
            {"analysis_id": analysis.id, "rank": rank, "score": marker["score"], "marker": marker}
            for rank, marker in enumerate(markers)
        ]
        session.connection().execute(_NEW_CANDIDATES, rows)


def candidates_of(session: Session, analyses: Sequence[StoredAnalysis]) -> dict[int, list[JsonObject]]:
    """By analysis, best first."""
    found: dict[int, list[JsonObject]] = {analysis.id: [] for analysis in analyses}
    query = select(Candidate.analysis_id, Candidate.marker).where(Candidate.analysis_id.in_(found))
    for analysis_id, marker in session.execute(query.order_by(Candidate.analysis_id, Candidate.rank)):
        found[analysis_id].append(marker)
    return found


def set_identity(study: Study, identity: JsonObject, others: Sequence[JsonObject] = ()) -> None:
    """The study can also be found by the patients and accession numbers in ``others``."""

    def searched(*fields: str) -> str:
        values = (each.get(field, "") for each in (identity, *others) for field in fields)
        return searchable(" ".join(dict.fromkeys(values)))

    study.identity = identity
    study.patient_search = searched("patient_id", "patient_name")
    study.accession_search = searched("accession_number")
    study.study_date = identity.get("study_date") or f"{study.received_at:%Y%m%d}"


def summarise(session: Session, study: Study) -> None:
    """Bring what the worklist filters and sorts by in line with the study's inputs."""
    rows = session.execute(_INPUT_STATES, {"study_id": study.id}).all()
    done = [row for row in rows if row.status is Status.DONE]
    statuses, answers = {row.status for row in rows}, set(map(_answer, rows))
    kinds, reviews = {row.kind for row in rows if not row.held}, {row.review for row in done}
    study.status = next((status for status in Status if status in statuses), Status.STORED)
    study.suspicion = max((row.suspicion for row in done if row.suspicion is not None), default=-1.0)
    study.has_radiograph, study.has_ct = InputKind.RADIOGRAPH in kinds, InputKind.CT in kinds
    study.answer = next((answer for answer in Answer if answer in answers), None)
    study.review = next((review for review in Review if review in reviews), None)


def _answer(row: Row[*tuple[Any, ...]]) -> Answer | None:
    """Whatever may be a chest and has no result keeps its study from being listed as clear."""
    if row.status is Status.DONE:
        return Answer(row.answer or Answer.INCOMPLETE)
    is_no_chest = row.kind is InputKind.OTHER or row.is_chest is False
    return None if is_no_chest and row.status in (Status.STORED, Status.SKIPPED) else Answer.INCOMPLETE


def searchable(text: str) -> str:
    """Without case and accents. Folded here, so that both databases search alike."""
    letters = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", letters).translate(_PLAIN_LETTERS).strip()
