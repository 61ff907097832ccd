"""Finding, locking and updating studies and their inputs.

Whoever changes anything of a study first locks the study's row. That one rule keeps intake, jobs, erasure and
administrators from crossing each other, in any number of processes.
"""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from nodulecad.errors import NotFoundError
from nodulecad.storage.tables import (
    Analysis,
    Candidate,
    Document,
    Input,
    InputKind,
    Instance,
    Report,
    Status,
    Study,
)


def find_study(session: Session, uid: str, *, lock: bool = False) -> Study:
    query = select(Study).where(Study.uid == uid)
    study = session.scalar(query.with_for_update() if lock else query)
    if study is None:
        raise NotFoundError("No study has this UID")
    return study


def lock_or_create_study(session: Session, uid: str) -> Study:
    while True:
        try:
            return find_study(session, uid, lock=True)
        except NotFoundError:
            dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
            session.execute(dialect.insert(Study).values(uid=uid, identity={}).on_conflict_do_nothing())


def lock_input(session: Session, input_id: int) -> Input | None:
    """With its study loaded. None where it has been erased."""
    owner = select(Input.study_id).where(Input.id == input_id).scalar_subquery()
    study = session.scalar(select(Study).where(Study.id == owner).with_for_update())
    found = session.get(Input, input_id, populate_existing=True) if study else None
    if found and study:
        found.study = study
    return found


def inputs_of(session: Session, study: Study, *kinds: InputKind, uid: str | None = None) -> Sequence[Input]:
    """In order of arrival; all kinds unless some are named."""
    query = select(Input).where(Input.study_id == study.id).order_by(Input.id)
    if kinds:
        query = query.where(Input.kind.in_(kinds))
    return session.scalars(query if uid is None else query.where(Input.uid == uid)).all()


def instances_of(session: Session, input_id: int) -> Sequence[Instance]:
    return session.scalars(select(Instance).where(Instance.input_id == input_id).order_by(Instance.id)).all()


def latest_analyses(session: Session, studies: Sequence[Study]) -> dict[int, Analysis]:
    """By input."""
    in_studies = Input.study_id.in_([study.id for study in studies])
    latest = select(func.max(Analysis.id)).join(Input).where(in_studies).group_by(Analysis.input_id)
    return {each.input_id: each for each in session.scalars(select(Analysis).where(Analysis.id.in_(latest)))}


def past_analyses(session: Session, study: Study) -> Sequence[Analysis]:
    """All of them, oldest first."""
    return session.scalars(
        select(Analysis).join(Input).where(Input.study_id == study.id).order_by(Analysis.id)
    ).all()


def candidates_of(session: Session, analyses: Sequence[Analysis]) -> dict[int, list[Document]]:
    """By analysis, best first."""
    found: dict[int, list[Document]] = {analysis.id: [] for analysis in analyses}
    query = select(Candidate.analysis_id, Candidate.marker).where(Candidate.analysis_id.in_(found))
    for analysis_id, marker in session.execute(query.order_by(Candidate.analysis_id, Candidate.rank)):
        found[analysis_id].append(marker)
    return found


def reports_of(session: Session, input_id: int) -> Sequence[Report]:
    """Newest first."""
    return session.scalars(select(Report).where(Report.input_id == input_id).order_by(Report.id.desc())).all()


def set_identity(study: Study, identity: Document) -> None:
    study.identity = identity
    study.patient_search = searchable(f"{identity.get('patient_id', '')} {identity.get('patient_name', '')}")
    study.accession_search = searchable(identity.get("accession_number", ""))
    study.study_date = identity.get("study_date") or f"{study.received_at:%Y%m%d}"


def summarise(session: Session, study: Study) -> None:
    """Bring the study's status and suspicion in line with its inputs."""
    query = (
        select(Input.status, func.max(Input.suspicion))
        .where(Input.study_id == study.id)
        .group_by(Input.status)
    )
    suspicions = dict(session.execute(query).all())
    study.status = next((status for status in Status if status in suspicions), Status.STORED)
    suspicion = suspicions.get(Status.DONE)
    study.suspicion = -1.0 if suspicion is None else suspicion


def searchable(text: str) -> str:
    """Folded here, since SQLite ignores the case of ASCII letters only."""
    return text.casefold().translate(str.maketrans("^=,\0", "    ")).strip()
