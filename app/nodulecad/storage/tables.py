"""The tables. A change here needs a migration."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    DateTime,
    Dialect,
    Enum,
    ForeignKey,
    Index,
    MetaData,
    TypeDecorator,
    UniqueConstraint,
    select,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship, validates

from nodulecad.messages.formats import Message

JsonObject = dict[str, Any]


class Status(StrEnum):
    """Of an input, and of a study, which takes the first of these that any of its inputs has."""

    FAILED = "failed"
    RUNNING = "running"
    QUEUED = "queued"
    DONE = "done"
    STORED = "stored"
    SKIPPED = "skipped"


WAITING = (Status.QUEUED, Status.RUNNING)


class InputKind(StrEnum):
    RADIOGRAPH = "radiograph"
    CT = "ct"
    OTHER = "other"


class DeliveryStatus(StrEnum):
    WAITING = "waiting"
    QUEUED = "queued"
    SENT = "sent"
    FAILED = "failed"
    CANCELLED = "cancelled"
    """Its report was replaced before it went through."""
    WITHHELD = "withheld"
    """Its report comes of shadow mode or of a silent reanalysis."""
    OWED = "owed"
    """Shadow mode withheld it, though the destination holds a result that it corrects."""


PENDING = (DeliveryStatus.WAITING, DeliveryStatus.QUEUED)
UNSENT = (*PENDING, DeliveryStatus.FAILED, DeliveryStatus.OWED)


class Rerun(StrEnum):
    """The two ways of reanalysing in bulk."""

    SILENT = "silent"
    DELIVERED = "delivered"


class RunItemState(StrEnum):
    PENDING = "pending"
    STARTED = "started"
    DONE = "done"
    FAILED = "failed"
    EXPIRED = "expired"
    LEFT_OUT = "left_out"


class Removal(StrEnum):
    ERASED = "erased"
    EXPIRED = "expired"


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    ADDED = "added"
    NORMAL = "normal"
    RISK_FACTORS = "risk_factors"
    """No verdict, but what a reader knows of a CT's patient."""


class Review(StrEnum):
    """Of an input, and of a study, which takes the first of these that any of its analysed inputs has."""

    DISPUTED = "disputed"
    UNREAD = "unread"
    READ = "read"


class Answer(StrEnum):
    """At the operating point of the analysis. A study takes the first of these that any of its inputs has."""

    CANDIDATES = "candidates"
    INCOMPLETE = "incomplete"
    NO_CANDIDATE = "no_candidate"


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    """SQLite keeps no time zone, and PostgreSQL answers in the server's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class TableBase(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        datetime: UtcTime,
        JsonObject: JSON,
        list[JsonObject]: JSON,
        list[str]: JSON,
        StrEnum: Enum(
            StrEnum, native_enum=False, length=16, values_callable=lambda kind: list(map(str, kind))
        ),
    }


Id = Annotated[int, mapped_column(primary_key=True)]
Created = Annotated[datetime, mapped_column(default=now)]
InputId = Annotated[int, mapped_column(ForeignKey("inputs.id", ondelete="CASCADE"), index=True)]
ReportId = Annotated[int, mapped_column(ForeignKey("reports.id", ondelete="CASCADE"))]

_NO_REUSED_IDS = {"sqlite_autoincrement": True}
"""A job names its row by number, and may outlive it."""


class ShadowMode(TableBase):
    """One row, for as long as the service is in shadow mode."""

    __tablename__ = "shadow_mode"

    id: Mapped[Id]
    since: Mapped[datetime]


class Study(TableBase):
    """The columns from ``status`` to ``review`` repeat what the inputs say, so a worklist reads one table."""

    __tablename__ = "studies"
    __table_args__ = (Index(None, "suspicion", "id"), Index(None, "status", "id"), _NO_REUSED_IDS)

    id: Mapped[Id]
    uid: Mapped[str] = mapped_column(unique=True)
    identity: Mapped[JsonObject]
    """That of one of its inputs, for the worklist. No report is filed by it."""
    patient_search: Mapped[str] = mapped_column(default="")
    accession_search: Mapped[str] = mapped_column(default="")
    study_date: Mapped[str] = mapped_column(default="", index=True)
    status: Mapped[Status] = mapped_column(default=Status.STORED)
    suspicion: Mapped[float] = mapped_column(default=-1.0)
    """-1 where there is none, which sorts the same in every database."""
    has_radiograph: Mapped[bool] = mapped_column(default=False)
    has_ct: Mapped[bool] = mapped_column(default=False)
    answer: Mapped[Answer | None]
    review: Mapped[Review | None]
    received_at: Mapped[Created]


class Input(TableBase):
    """One thing to analyse: a radiograph, or a CT series with its marker lists."""

    __tablename__ = "inputs"
    __table_args__ = (Index(None, "study_id", "uid"), _NO_REUSED_IDS)

    id: Mapped[Id]
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id", ondelete="CASCADE"))
    uid: Mapped[str] = mapped_column(index=True)
    kind: Mapped[InputKind]
    held: Mapped[bool] = mapped_column(default=False)
    """It clashes with what is stored: queued while it is compared, failed as a conflict."""
    identity: Mapped[JsonObject] = mapped_column(default=dict)
    """Its own patient and study fields, named as in ``dicom.identity.Identity``."""
    patient_id: Mapped[str] = mapped_column(default="", index=True)
    """Repeats the identity's, so that a patient's studies are one indexed query."""
    view: Mapped[str] = mapped_column(default="")
    """Its projection or its series' description, for the reader."""
    is_chest: Mapped[bool | None]
    """Whether it is to be taken for a frontal chest, or for a chest CT that no other series answers for.

    None where the pixels must tell.
    """
    forced: Mapped[bool] = mapped_column(default=False)
    """Somebody asked for it to be analysed even if it would be skipped."""
    background: Mapped[bool] = mapped_column(default=False)
    """Its analyses go behind all live work."""
    status: Mapped[Status] = mapped_column(index=True)
    reason: Mapped[str | None]
    suspicion: Mapped[float | None]
    """Of the analysis that counts."""
    answer: Mapped[Answer | None]
    """Of that analysis. It holds only while the status is done."""
    review: Mapped[Review] = mapped_column(default=Review.UNREAD)
    revision: Mapped[int] = mapped_column(default=0)
    """Rises whenever a new analysis is due. A job for an earlier revision does nothing."""
    caller: Mapped[str]
    routes: Mapped[list[JsonObject]] = mapped_column(default=list)
    """The destinations that its results go to, as settled when it arrived."""
    shadowed: Mapped[bool] = mapped_column(default=select(ShadowMode.id).exists())
    """It arrived in shadow mode, or had a report made or withheld then. Only ``released_to`` hear of it."""
    released_to: Mapped[list[str]] = mapped_column(default=list)
    rerun: Mapped[Rerun | None]
    """Set while a bulk reanalysis is the only cause of its latest analysis, or of the one that is due."""
    received_at: Mapped[datetime] = mapped_column(default=now, index=True)
    """When its latest part arrived."""
    sliced_at: Mapped[datetime | None]
    """When its latest CT slice arrived."""
    search_at: Mapped[datetime | None]
    """From when its slices count as complete. None for a series that our own detector is to leave alone."""
    queued_at: Mapped[Created]
    sent_review: Mapped[JsonObject | None]
    """The reading of a CT series that its reports are made with, once a reader has sent one."""
    device: Mapped[str] = mapped_column(default="")
    """What made its images. Empty where the header does not say, or was read by an earlier release."""
    model: Mapped[str] = mapped_column(default="")
    """Of the analysis that counts, like ``partly_seen``. Empty before the first."""
    partly_seen: Mapped[bool] = mapped_column(default=False)
    reader_count: Mapped[int] = mapped_column(default=0)
    has_nodule: Mapped[bool | None]
    """By the readers' last word. None while they disagree, or have left it open."""
    timed_from: Mapped[datetime | None]
    """When it had arrived whole, as live work. The next two count from then."""
    result_seconds: Mapped[float | None]
    report_seconds: Mapped[float | None]

    study: Mapped[Study] = relationship(lazy="raise_on_sql")

    @validates("identity")
    def _keep_patient_id(self, _: str, identity: JsonObject) -> JsonObject:
        self.patient_id = identity.get("patient_id", "")
        return identity


class Instance(TableBase):
    """A stored DICOM object."""

    __tablename__ = "instances"
    __table_args__ = (
        Index(None, "uid", unique=True, sqlite_where=text("held = 0"), postgresql_where=text("NOT held")),
    )

    id: Mapped[Id]
    input_id: Mapped[InputId]
    uid: Mapped[str]
    held: Mapped[bool] = mapped_column(default=False)
    file: Mapped[str] = mapped_column(unique=True)


class StoredList(TableBase):
    __tablename__ = "marker_lists"

    id: Mapped[Id]
    input_id: Mapped[InputId]
    instance_uid: Mapped[str | None]
    """Of the report that it came in."""
    document: Mapped[JsonObject | None]
    """None where that report marks places on slices, and can only be read together with them."""
    trial: Mapped[bool] = mapped_column(default=False)
    """It was uploaded without delivery, so its marks are in no report that a destination gets."""
    received_at: Mapped[Created]


class StoredSearch(TableBase):
    """What our own detector made of a CT series. It is kept apart from the lists that anyone can send."""

    __tablename__ = "searches"

    input_id: Mapped[int] = mapped_column(ForeignKey("inputs.id", ondelete="CASCADE"), primary_key=True)
    slices_digest: Mapped[str]
    slice_count: Mapped[int]
    appraisal: Mapped[JsonObject]
    """What the choice among the study's series goes by."""
    found: Mapped[JsonObject | None]
    """Our marker list, with what was not assessed and the weights' name."""
    failure: Mapped[str | None]
    chosen: Mapped[bool] = mapped_column(default=False)
    """This series has the study's report."""
    expired: Mapped[bool] = mapped_column(default=False)
    """Its slices have been deleted."""
    check_weights: Mapped[bool] = mapped_column(default=False)
    """It is to be searched again if the weights have changed."""


class StoredAnalysis(TableBase):
    """One run on an input. The latest counts; earlier ones are kept."""

    __tablename__ = "analyses"

    id: Mapped[Id]
    input_id: Mapped[InputId]
    status: Mapped[Status]
    reason: Mapped[str | None]
    model: Mapped[str]
    suspicion: Mapped[float | None]
    details: Mapped[JsonObject]
    """A radiograph's size; for CT the rule, calibrations and notes."""
    seconds: Mapped[JsonObject]
    """By stage."""
    prior_input_id: Mapped[int | None] = mapped_column(index=True)
    """The earlier scan that it shows something of. That may have expired since."""
    created_at: Mapped[Created]


class Candidate(TableBase):
    __tablename__ = "candidates"

    analysis_id: Mapped[int] = mapped_column(ForeignKey("analyses.id", ondelete="CASCADE"), primary_key=True)
    rank: Mapped[int] = mapped_column(primary_key=True)
    score: Mapped[float | None]
    marker: Mapped[JsonObject]


class Report(TableBase):
    """One result as the PACS sees it. Analyses that agree share a report."""

    __tablename__ = "reports"

    id: Mapped[Id]
    input_id: Mapped[InputId]
    uid_seed: Mapped[str]
    replaces_seed: Mapped[str | None]
    identity: Mapped[JsonObject]
    """Its input's, when it was made."""
    study_uid: Mapped[str]
    version: Mapped[int] = mapped_column(default=1)
    """1 for an input's first report, 2 for its replacement."""
    trial: Mapped[bool] = mapped_column(default=False)
    """It has the marks of a trial list. It can be downloaded, and replaces no other report."""
    content: Mapped[JsonObject]
    """What any of its forms is built from, apart from the image."""
    negative: Mapped[bool]
    obstacle: Mapped[str | None]
    """Why it cannot be written yet."""
    created_at: Mapped[Created]


class ReportFile(TableBase):
    """A report in one form. It is written once, so that a UID always stands for the same bytes."""

    __tablename__ = "report_files"

    report_id: Mapped[ReportId] = mapped_column(primary_key=True)
    format: Mapped[str] = mapped_column(primary_key=True)
    file: Mapped[str] = mapped_column(unique=True)


class Delivery(TableBase):
    __tablename__ = "deliveries"
    __table_args__ = (
        UniqueConstraint("report_id", "destination", "format"),
        Index(None, "status", "destination"),
        Index(None, "misfiled", sqlite_where=text("misfiled = 1"), postgresql_where=text("misfiled")),
        _NO_REUSED_IDS,
    )

    id: Mapped[Id]
    report_id: Mapped[ReportId]
    destination: Mapped[str]
    format: Mapped[str]
    status: Mapped[DeliveryStatus]
    reason: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    revision: Mapped[int] = mapped_column(default=0)
    """Rises with each job that is queued, so that a resend ends the earlier chain of retries."""
    sending_until: Mapped[datetime | None]
    """Set while an attempt is under way: when to assume that its process has died."""
    reached: Mapped[bool] = mapped_column(default=False)
    """The destination has the report, or may have: it was sent and no answer came."""
    misfiled: Mapped[bool] = mapped_column(default=False)
    """It reached the destination under a patient or study that its input no longer belongs to."""
    result_id: Mapped[str | None]
    """What an HL7, FHIR or webhook destination keeps the result under. A correction has the same."""
    messages: Mapped[list[Message] | None] = mapped_column(JSON, deferred=True)
    """What was sent to such a destination, so that a retry sends the same bytes."""
    acknowledged_at: Mapped[datetime | None]
    queued_at: Mapped[Created]
    updated_at: Mapped[datetime] = mapped_column(default=now, onupdate=now)


class Feedback(TableBase):
    """A reader's word on a place, or with ``NORMAL`` on a whole input.

    A place is in a radiograph's stored pixels, or in a CT's patient coordinates (LPS, mm).
    """

    __tablename__ = "feedback"
    __table_args__ = (_NO_REUSED_IDS,)

    id: Mapped[Id]
    input_id: Mapped[InputId]
    verdict: Mapped[Verdict]
    x: Mapped[float | None]
    y: Mapped[float | None]
    z: Mapped[float | None]
    diameter_px: Mapped[float | None]
    diameter_mm: Mapped[float | None]
    corrections: Mapped[JsonObject] = mapped_column(default=dict)
    """Of a CT: the finding as the reader saw it with what they changed, or the risk factors."""
    blind: Mapped[bool] = mapped_column(default=False)
    """It was given before the reader saw the marks."""
    settles: Mapped[bool] = mapped_column(default=False)
    """It overrules what was said of its place before."""
    reader: Mapped[str]
    key_name: Mapped[str]
    created_at: Mapped[Created]


class ModelSwitch(TableBase):
    """The latest names the model that every process analyses with."""

    __tablename__ = "model_switches"

    id: Mapped[Id]
    model: Mapped[JsonObject]
    from_settings: Mapped[bool]
    """It was made by starting the service with other settings."""
    made_by: Mapped[str]
    created_at: Mapped[Created]


class BulkRun(TableBase):
    """Work on many stored inputs: a bulk reanalysis, or the comparison of a candidate model."""

    __tablename__ = "runs"
    __table_args__ = (_NO_REUSED_IDS,)

    id: Mapped[Id]
    rerun: Mapped[Rerun | None]
    """Of a reanalysis."""
    candidate: Mapped[JsonObject | None]
    """Of a comparison: the model, and the operating point for both sides."""
    filters: Mapped[JsonObject]
    """What the studies were chosen by, without any patient's data."""
    made_by: Mapped[str]
    created_at: Mapped[Created]
    started_at: Mapped[datetime | None]
    """When all its items were stored."""
    cancelled_at: Mapped[datetime | None]


class RunItem(TableBase):
    """One input of a run. A candidate model's results are here alone, and so count nowhere else."""

    __tablename__ = "run_items"
    __table_args__ = (Index(None, "run_id", "state", "kind", "id"), _NO_REUSED_IDS)

    id: Mapped[Id]
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"))
    input_id: Mapped[InputId]
    kind: Mapped[InputKind]
    state: Mapped[RunItemState]
    lane: Mapped[int | None]
    """The chain of jobs that has taken it."""
    revision: Mapped[int | None]
    """The input's, for which a reanalysis has been begun."""
    model_before: Mapped[str | None]
    answer_before: Mapped[str | None]
    answer_after: Mapped[str | None]
    kept: Mapped[int | None]
    gained: Mapped[int | None]
    lost: Mapped[int | None]
    results: Mapped[JsonObject | None] = mapped_column(deferred=True)
    """Of a comparison: the marks that stood, and every candidate of the other model."""


class CadSystem(TableBase):
    __tablename__ = "cad_systems"

    name: Mapped[str] = mapped_column(primary_key=True)
    document: Mapped[JsonObject]


class FusionRule(TableBase):
    __tablename__ = "fusion_rules"

    name: Mapped[str] = mapped_column(primary_key=True)
    document: Mapped[JsonObject]


class ArchiveStudy(TableBase):
    """What has been fetched of a study, or that it was deleted. It outlives the study, so it has no UID."""

    __tablename__ = "archive_studies"

    digest: Mapped[str] = mapped_column(primary_key=True)
    removal: Mapped[Removal | None]
    instance_count: Mapped[int | None]
    """As the archive had it when a poll last finished with the study; 0 if it gave none."""
    series: Mapped[JsonObject] = mapped_column(default=dict)
    """By digest, the archive's number of objects in each series when that was fetched."""
    changed_at: Mapped[Created]
    prior_sought_for: Mapped[str | None]
    """A digest of the study's UID and the patient ID."""


class ArchivePoll(TableBase):
    """One row, from the first start with polling on."""

    __tablename__ = "archive_poll"

    id: Mapped[Id]
    since: Mapped[datetime]
    covered_until: Mapped[datetime]
    """Every study that the archive listed of an earlier day has been dealt with."""
    executor: Mapped[str | None]
    """The process that polls."""
    polled_at: Mapped[datetime | None]
    """When the archive last answered a poll."""
    unfetched: Mapped[int] = mapped_column(default=0)
    failure: Mapped[str | None]


class Heartbeat(TableBase):
    """A process that runs jobs, last seen by the database's clock."""

    __tablename__ = "heartbeats"

    executor: Mapped[str] = mapped_column(primary_key=True)
    workers: Mapped[int]
    seen_at: Mapped[datetime]


class Store(TableBase):
    """One row, which ties this database to its folder of files."""

    __tablename__ = "store"

    id: Mapped[str] = mapped_column(primary_key=True)
