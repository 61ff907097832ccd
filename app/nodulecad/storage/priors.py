"""Finding a patient's inputs, and the analyses that show something of another study."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, joinedload

from nodulecad.storage.tables import Candidate, Delivery, Input, InputKind, ReportFile, StoredAnalysis


def inputs_with_patient_id(session: Session, patient_id: str, kind: InputKind) -> Sequence[Input]:
    """Of any issuer, with their studies loaded, and without those that are held."""
    query = select(Input).where(Input.patient_id == patient_id, Input.kind == kind, ~Input.held)
    return session.scalars(query.options(joinedload(Input.study))).all()


def inputs_compared_with(session: Session, input_id: int) -> Sequence[Input]:
    """In any of their analyses."""
    compared = select(StoredAnalysis.input_id).where(StoredAnalysis.prior_input_id == input_id)
    return session.scalars(select(Input).where(Input.id.in_(compared))).all()


def compared_analyses(session: Session, input_id: int) -> Sequence[StoredAnalysis]:
    """Those of the input that show something of an earlier scan."""
    is_compared = StoredAnalysis.prior_input_id.is_not(None)
    return session.scalars(
        select(StoredAnalysis).where(StoredAnalysis.input_id == input_id, is_compared)
    ).all()


def candidate_rows(session: Session, analysis_id: int) -> Sequence[Candidate]:
    return session.scalars(select(Candidate).where(Candidate.analysis_id == analysis_id)).all()


def delete_report_files(session: Session, report_ids: Collection[int]) -> list[str]:
    """With the messages that were made of those reports. Returns the files' names."""
    session.execute(update(Delivery).where(Delivery.report_id.in_(report_ids)).values(messages=None))
    files = delete(ReportFile).where(ReportFile.report_id.in_(report_ids))
    return list(session.scalars(files.returning(ReportFile.file)))
