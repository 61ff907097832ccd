"""A reader's feedback on a CT series, as the reading that ``ct.review`` works with."""

from collections.abc import Container

from sqlalchemy.orm import Session

from nodulecad.ct.analysis import listed_patient
from nodulecad.ct.findings import Finding
from nodulecad.ct.lists import BrockModel, MarkerList, Patient
from nodulecad.ct.review import Judgement, Reading, RiskFactors
from nodulecad.dicom.marker_reports.model import MarkerReport
from nodulecad.errors import ConflictError
from nodulecad.pipeline.intake.patients import is_other_patient, patient_fields
from nodulecad.pipeline.modalities.ct_lists import stored_source
from nodulecad.storage.agreement import Place, Reader, places_of
from nodulecad.storage.ct_series import find_series
from nodulecad.storage.feedback import ReviewedImage, readings_of
from nodulecad.storage.marker_lists import lists_of
from nodulecad.storage.tables import Feedback, Input, Status, Study, Verdict


def analysed_series(session: Session, study: Study, uid: str) -> ReviewedImage:
    row = find_series(session, study, uid)
    if row.status is not Status.DONE:
        raise ConflictError("Only a series that has been analysed can be reviewed")
    return next(each for each in readings_of(session, study) if each.image is row)


def findings_of(series: ReviewedImage) -> list[Finding]:
    return list(map(Finding.model_validate, series.candidates))


def brock_model_of(series: ReviewedImage) -> BrockModel:
    model: BrockModel = series.details["brock_model"]
    return model


def reading_of(series: ReviewedImage, reader: Reader) -> Reading:
    """A nodule that the reader has both added and accepted is in it once."""
    own = [entry for entry in series.entries if Reader.of(entry) == reader]
    markers = {(each["x"], each["y"], each["z"]) for each in series.candidates}
    deciding = [entry for place in places_of(own) for entry in _deciding(place, markers)]
    stated = [entry.corrections for entry in own if entry.verdict is Verdict.RISK_FACTORS]
    # After a correction of the patient, they are somebody else's.
    factors = [
        each["factors"] for each in stated if not is_other_patient(series.image.identity, each["patient"])
    ]
    return Reading(
        reader=reader.name,
        judgements=tuple(filter(None, map(judgement_of, deciding))),
        risk_factors=RiskFactors.model_validate(factors[-1] if factors else {}),
    )


def judgement_of(entry: Feedback) -> Judgement | None:
    if "finding" not in entry.corrections:
        return None
    return Judgement.model_validate({"verdict": entry.verdict.value} | entry.corrections)


def known_patient(session: Session, row: Input) -> Patient:
    """The risk factors that the analysis goes by: the lists', and else the header's."""
    sources = (stored_source(each.document, None) for each in lists_of(session, row.id))
    stated = (each.patient for each in sources if isinstance(each, MarkerList | MarkerReport))
    own = (each for each in stated if not is_other_patient(row.identity, patient_fields(each)))
    return listed_patient(own).or_else(row.identity.get("age_years"), row.identity.get("sex"))


def _deciding(place: Place, markers: Container[object]) -> list[Feedback]:
    """Of one reader's entries on a place: their last word, and their verdict on any second marker there."""
    (last,) = place.standing
    if last.verdict is Verdict.ADDED:
        return [last, *(entry for entry in place.entries if entry.verdict is Verdict.REJECTED)]
    return [entry for entry in place.entries if entry is last or (entry.x, entry.y, entry.z) in markers]
