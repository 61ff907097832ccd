"""The JSON that the API answers with."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from nodulecad.pipeline.markers_document import AnyMarker, FiledIdentity, InputState
from nodulecad.storage.tables import Answer, DeliveryStatus, Review, Status
from nodulecad.storage.worklist import TroubleStage


class DeliveryState(BaseModel):
    """Of an input's latest report."""

    id: int
    input_uid: str
    destination: str
    format: str
    status: DeliveryStatus
    reason: str | None = Field(description="Why it waits, or what went wrong in the last attempt.")
    attempts: int
    result_id: str | None = Field(description="What an HL7, FHIR or webhook destination keeps it under.")
    updated_at: datetime


class ReplacedDelivery(DeliveryState):
    """Of a report that a later one has replaced. The UIDs are the report's own."""

    filed_under: FiledIdentity
    series_uid: str | None = Field(description="Null for HL7, FHIR and webhooks, like `instance_uid`.")
    instance_uid: str | None
    misfiled: bool = Field(description="The destination may hold it under the wrong patient or study.")
    acknowledged_at: datetime | None


class Conflict(BaseModel):
    id: int
    input_uid: str = Field(description="The held object's UID; for CT slices, their series'.")
    reason: str | None
    received_at: datetime
    objects: int = Field(description="How many are held. The slices of a series are one conflict.")
    replaces: bool = Field(description="Whether accepting it replaces `stored`, which has the same UID.")
    held: FiledIdentity
    stored: FiledIdentity | None = Field(description="Null where what it clashed with has been deleted.")


class ReportState(BaseModel):
    """An input's latest report."""

    input_uid: str
    created_at: datetime
    trial: bool = Field(description="It has the marks of a list that was uploaded without delivery.")
    false_marks_per_image: float | None = Field(description="The operating point of a radiograph's report.")


class StudySummary(FiledIdentity):
    status: Status
    suspicion: float | None
    finding: Answer | None = Field(description="Null where it holds nothing that may be a chest.")
    review: Review | None = Field(description="Null where nothing of it is analysed.")
    readers: list[str] = Field(description="The names that have given feedback on it.")
    received_at: datetime
    inputs: list[InputState]
    deliveries: list[DeliveryState]
    replaced_deliveries: list[ReplacedDelivery]


class StudyDetails(StudySummary):
    conflicts: list[Conflict]
    reports: list[ReportState]
    false_marks_per_image: float = Field(description="The operating point that new reports use.")


class StudyPage(BaseModel):
    studies: list[StudySummary]
    next_offset: int | None = Field(description="Null on the last page.")


class AnalysisRecord(BaseModel):
    input_uid: str
    created_at: datetime
    status: Status
    reason: str | None
    model: str
    details: dict[str, Any]
    markers: list[AnyMarker] | None = Field(description="Every candidate. Null unless it was analysed.")


class Failure(BaseModel):
    study_uid: str
    input_uid: str
    stage: TroubleStage
    reason: str | None
    destination: str | None = None
    retrying: bool = Field(False, description="A delivery that will be tried again without being asked.")
    conflict: Conflict | None = None
    delivery: ReplacedDelivery | None = Field(default=None, description="The one that is misfiled.")


class FailurePage(BaseModel):
    failures: list[Failure]
    next_offset: int | None = Field(description="Null on the last page.")
