"""The markers document, which the API answers with and a webhook is sent."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from sqlalchemy.orm import Session

from nodulecad import RESEARCH_NOTICE
from nodulecad.ct.findings import Finding
from nodulecad.pipeline.intake.patients import is_other_patient
from nodulecad.pipeline.modalities.registry import has_modality, modality_of
from nodulecad.radiograph.markers import Confidence, Side, SizePlane, Zone
from nodulecad.storage.tables import Input, JsonObject, Status, StoredAnalysis


class RadiographMarker(BaseModel):
    """In the stored image's pixels, as in DICOM SCOORD: (0, 0) is the top left corner of the first pixel."""

    kind: Literal["radiograph"] = "radiograph"
    image_uid: str
    x: float
    y: float
    diameter_px: float = Field(description="In columns.")
    diameter_mm: float | None = Field(description="Null where the image gives no usable spacing.")
    score: float
    false_marks_per_image: float = Field(description="The strictest operating point that shows this marker.")
    confidence: Confidence = Field(description="By false_marks_per_image: up to 0.05, up to 0.25, and above.")
    side: Side | None = Field(description="The patient's. Null where header and pixels leave it in doubt.")
    zone: Zone | None = Field(description="Null only in results of release 0.1.0.")
    diameter_at: SizePlane | None = Field(description="Where diameter_mm holds.")
    description: str = Field(description='Such as "right upper zone, 14 mm, high confidence".')
    outline: list[tuple[float, float]] | None = Field(None, description="With the OUTLINES setting.")


class CtMarker(Finding):
    """In patient coordinates (LPS, mm)."""

    series_uid: str = Field(description="The UID of its input.")


AnyMarker = Annotated[RadiographMarker | CtMarker, Field(discriminator="kind")]
_ANY_MARKER: TypeAdapter[AnyMarker] = TypeAdapter(AnyMarker)


class ShownIdentity(BaseModel):
    """What is not stated is empty."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    patient_id: str = ""
    patient_id_issuer: str = ""
    patient_name: str = ""
    birth_date: str = ""
    sex: str = ""
    accession_number: str = ""
    study_date: str = Field("", description="YYYYMMDD, or empty.")
    study_description: str = ""


class FiledIdentity(ShownIdentity):
    study_uid: str


class InputState(BaseModel):
    """A radiograph, a CT series, another object, or one that is held as a conflict."""

    uid: str
    kind: Literal["radiograph", "ct", "other", "held"]
    view: str = Field(description="Its projection or its series' description. Empty if it came to 0.1.0.")
    status: Status
    reason: str | None = Field(description="Why it was skipped or failed.")
    not_assessed: list[str] = Field(description="A sentence for each part that could not be judged.")
    forced: bool = Field(description="It was analysed on request, and would have been skipped.")
    unanswered: bool = Field(description="A frontal chest that was skipped, or a chest CT left unanalysed.")
    other_patient: ShownIdentity | None = Field(
        description="Whose it is, where that is not the study's patient."
    )
    conflict_id: int | None = Field(description="Of an input that is held as a conflict.")
    model: str | None
    suspicion: float | None = Field(description="One score for the whole input, for sorting a worklist.")
    details: dict[str, Any] = Field(
        description="A radiograph's rows, columns and pixel_aspect. "
        "For CT: ranked_by, rule, brock_model, calibrations, measured and notes."
    )


class MarkersDocument(BaseModel):
    study_uid: str
    status: Status
    inputs: list[InputState]
    markers: list[AnyMarker] | None = Field(
        description="Best first. Empty only when an input was analysed and none is waiting, failed or "
        "unanswered; null where there is nothing to show for any other reason."
    )
    false_marks_per_image: float | None = Field(
        description="The operating point that was applied to radiographs."
    )
    notice: str = RESEARCH_NOTICE


def input_state(session: Session, row: Input, analysis: StoredAnalysis | None) -> InputState:
    current = analysis if analysis and analysis.status is row.status else None
    is_other = is_other_patient(row.study.identity, row.identity)
    return InputState(
        uid=row.uid,
        kind="held" if row.held else row.kind.value,
        view=row.view,
        status=row.status,
        reason=row.reason,
        not_assessed=current.details.get("not_assessed", []) if current else [],
        forced=bool(current and current.details.get("forced")),
        unanswered=has_modality(row) and modality_of(row).is_unanswered(session, row),
        other_patient=ShownIdentity(**row.identity) if is_other else None,
        conflict_id=row.id if row.held and row.status is Status.FAILED else None,
        model=current.model if current else None,
        suspicion=current.suspicion if current else None,
        details=current.details if current else {},
    )


def shown_marker(row: Input, stored: JsonObject) -> AnyMarker:
    return _ANY_MARKER.validate_python(modality_of(row).marker_fields(row, stored))
