"""What readers say of the marks on a radiograph or in a CT series."""

from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import APIRouter, HTTPException, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy.orm import Session

from nodulecad.api.dependencies import LARGEST_ID, Caller, Pool, ReaderName, Service, StudyUid
from nodulecad.ct.review import Corrections, RiskFactors
from nodulecad.pipeline.review.verdicts import describe_entry
from nodulecad.storage.agreement import SAYS_NODULE, Place, Reader
from nodulecad.storage.feedback import Label, ReviewedImage, add_feedback, readings_of, remove_feedback
from nodulecad.storage.studies import find_study, first_instance
from nodulecad.storage.tables import Feedback, InputKind, JsonObject, Review, Verdict

router = APIRouter(tags=["Feedback"])

AskingReader = Annotated[ReaderName | None, Query(description="The name that feedback was given under.")]


class NewFeedback(BaseModel):
    """In a radiograph's stored pixels or a CT's patient coordinates, as markers are."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    image_uid: str = Field(max_length=64, description="For CT, the series' UID.")
    verdict: Verdict = Field(
        description="`accepted` and `rejected` need a mark's position, `added` x, y and diameter_px or z, "
        "and `normal` (the image has no nodule) and `risk_factors` take none of them."
    )
    x: float | None = None
    y: float | None = None
    z: float | None = Field(None, description="Only for CT.")
    diameter_px: float | None = Field(None, ge=1, description="In columns.")
    corrections: Corrections | None = Field(None, description="Of a CT finding. They replace earlier ones.")
    risk_factors: RiskFactors | None = Field(None, description="For CT, with the verdict of that name.")
    reader: ReaderName | None = Field(None, description="By default the API key's name.")
    blind: bool = Field(False, description="The reader has not yet seen the marks.")
    settles: bool = Field(False, description="Overrule what was said of this mark. It needs the write role.")

    @model_validator(mode="after")
    def _fits_its_verdict(self) -> Self:
        if self.settles and self.verdict not in (Verdict.ACCEPTED, Verdict.REJECTED):
            raise ValueError("only accepted or rejected can settle a disagreement")
        if (self.verdict is Verdict.RISK_FACTORS) != (self.risk_factors is not None):
            raise ValueError("risk_factors go with the verdict of that name")
        if self.corrections and (self.z is None or self.verdict not in SAYS_NODULE):
            raise ValueError("only a CT finding that is accepted or added takes corrections")
        if self.z is not None and self.diameter_px is not None:
            raise ValueError("a CT finding has no diameter_px: it is measured, or sized by corrections")
        if self.verdict in (Verdict.NORMAL, Verdict.RISK_FACTORS):
            if any(each is not None for each in (self.x, self.y, self.z, self.diameter_px)):
                raise ValueError(
                    f"{self.verdict} is said of the whole image, so it takes no position or size"
                )
        elif self.x is None or self.y is None:
            raise ValueError("this verdict needs x and y")
        elif self.verdict is Verdict.ADDED and self.diameter_px is None and self.z is None:
            raise ValueError("an added nodule needs diameter_px")
        return self


class FeedbackEntry(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    verdict: Verdict
    x: float | None
    y: float | None
    z: float | None
    diameter_px: float | None
    diameter_mm: float | None
    blind: bool
    settles: bool
    reader: str = Field(description="As the caller gave it.")
    key_name: str = Field(description="Of the API key that it came with.")
    created_at: datetime


class PlaceFeedback(BaseModel):
    """A marker or a nodule that readers have spoken of. The numbers are entries' `id`s."""

    state: Literal["nodule", "rejected", "disputed"]
    mark: int = Field(description="The entry whose position and size stand for it.")
    moved_to: dict[str, float] | None = Field(
        description="Where the latest analysis has the marker that was judged in an earlier one."
    )
    entries: list[int] = Field(description="With the `normal` of each reader who said nothing else of it.")
    standing: list[int] = Field(description="Those that count: each reader's last word since any settlement.")


class ImageFeedback(BaseModel):
    image_uid: str = Field(description="For CT, the series' UID.")
    label: Label | None = Field(description="What the export makes of the image. Null: it is left out.")
    review: Review
    stored: bool = Field(description="False once retention has deleted the image, or where none came.")
    entries: list[FeedbackEntry] = Field(description="Oldest first.")
    mine: list[int] = Field(description="The entries that came with this key under the name `reader`.")
    places: list[PlaceFeedback]


@router.get("/studies/{uid}/feedback")
def get_feedback(
    uid: StudyUid, runtime: Service, actor: Caller, reader: AskingReader = None
) -> list[ImageFeedback]:
    """What readers have said of each radiograph and CT series."""
    rate, asking = runtime.settings.false_marks_per_image, Reader(reader or actor.name, actor.name)
    with runtime.database.reading() as session:
        readings = readings_of(session, find_study(session, uid))
        images = [_described(session, reading, rate, asking) for reading in readings]
    runtime.audit.record(actor, "read-feedback", uid)
    return images


@router.post("/studies/{uid}/feedback", status_code=201)
def give_feedback(
    uid: StudyUid, feedback: NewFeedback, runtime: Service, pool: Pool, actor: Caller, request: Request
) -> FeedbackEntry:
    """Accept or reject a marker, add a missed nodule, or say that there is none. No report changes."""
    if feedback.settles and request.state.role != "write":
        raise HTTPException(403, "To settle a disagreement needs a key with the write role")
    entry = Feedback(
        **feedback.model_dump(exclude={"image_uid", "reader", "corrections", "risk_factors"}),
        reader=feedback.reader or actor.name,
        key_name=actor.name,
    )
    if feedback.z is not None or feedback.risk_factors:
        stated = feedback.risk_factors or feedback.corrections
        describe_entry(runtime, pool, uid, feedback.image_uid, entry, stated)
    with runtime.transaction() as session:
        add_feedback(session, find_study(session, uid, lock=True), feedback.image_uid, entry)
        runtime.audit.record(actor, "feedback", uid)
    return FeedbackEntry.model_validate(entry)


@router.delete("/studies/{uid}/feedback/{number}", status_code=204)
def withdraw_feedback(
    uid: StudyUid,
    number: Annotated[int, Path(ge=1, le=LARGEST_ID, description="The entry's `id`.")],
    runtime: Service,
    actor: Caller,
    request: Request,
    reader: AskingReader = None,
) -> None:
    """Withdraw an entry: with `reader`, only that reader's own.

    A key with the review role may withdraw only what came with that key.
    """
    with runtime.transaction() as session:
        entry = remove_feedback(session, find_study(session, uid, lock=True), number)
        if reader and Reader.of(entry) != Reader(reader, actor.name):
            raise HTTPException(403, "This is another reader's verdict, and only they can change it")
        if request.state.role != "write" and entry.key_name != actor.name:
            raise HTTPException(403, "To withdraw another key's feedback needs a key with the write role")
        runtime.audit.record(actor, "withdraw-feedback", uid)


def _described(session: Session, reading: ReviewedImage, rate: float, asking: Reader) -> ImageFeedback:
    is_stored = first_instance(session, reading.image.id) is not None
    can_be_exported = is_stored or reading.image.kind is InputKind.CT  # Its export has no images.
    return ImageFeedback(
        image_uid=reading.image.uid,
        label=reading.label(rate) if can_be_exported else None,
        review=reading.review,
        stored=is_stored,
        entries=[FeedbackEntry.model_validate(entry) for entry in reading.entries],
        mine=[entry.id for entry in reading.entries if Reader.of(entry) == asking],
        places=[
            _described_place(place, reading.moved_markers.get(index))
            for index, place in enumerate(reading.places)
        ],
    )


def _described_place(place: Place, moved: JsonObject | None) -> PlaceFeedback:
    return PlaceFeedback(
        state="disputed" if place.is_disputed else "nodule" if place.is_nodule else "rejected",
        mark=place.mark.id,
        moved_to={axis: moved[axis] for axis in "xyz" if axis in moved} if moved else None,
        entries=[entry.id for entry in place.entries],
        standing=[entry.id for entry in place.standing],
    )
