"""Showing and settling conflicts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query
from sqlalchemy.orm import Session

from nodulecad.api.dependencies import LARGEST_ID, Caller, InputUid, Pool, Service, StudyUid
from nodulecad.api.pictures import MaxSide, PngResponse
from nodulecad.api.schemas import Conflict
from nodulecad.errors import NotFoundError
from nodulecad.pipeline.intake.conflicts import (
    ConflictSide,
    accept_conflicts,
    discard_conflicts,
    find_conflicts,
    sides_of,
)
from nodulecad.pipeline.intake.contents import DicomObject
from nodulecad.pipeline.markers_document import FiledIdentity
from nodulecad.pipeline.modalities.base import PictureRequest
from nodulecad.pipeline.modalities.registry import MODALITIES
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.studies import find_study
from nodulecad.storage.tables import Input

router = APIRouter(tags=["Studies"])


@router.post("/studies/{uid}/resolve", status_code=204)
def resolve(
    uid: StudyUid,
    action: Literal["accept", "discard"],
    runtime: Service,
    pool: Pool,
    actor: Caller,
    input_uid: InputUid = None,
    conflict: Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="One conflict's `id`.")] = None,
) -> None:
    """Settle its conflicts. An accepted object replaces the one with its UID, and keeps its own patient."""
    if action == "accept":
        accept_conflicts(runtime, pool, uid, input_uid, conflict, actor)
    else:
        discard_conflicts(runtime, uid, input_uid, conflict, actor)


@router.get("/studies/{uid}/conflicts/{number}/picture", response_class=PngResponse)
def get_conflict_picture(
    uid: StudyUid,
    number: Annotated[int, Path(ge=1, le=LARGEST_ID, description="The conflict's `id`.")],
    runtime: Service,
    pool: Pool,
    actor: Caller,
    side: Literal["held", "stored"] = "held",
    max_side: MaxSide = 2048,
) -> PngResponse:
    """The held image, or the stored one that it clashes with. Of a CT series, one slice."""
    with runtime.database.reading() as session:
        rows = find_conflicts(session, find_study(session, uid), conflict_id=number)
        if not rows:
            raise NotFoundError("The study has no such conflict")
        sides = sides_of(runtime, session, rows[0])
    shown = sides.held if side == "held" else sides.stored
    if shown is None or shown.file is None or not (file := runtime.files.path(shown.file)).exists():
        raise NotFoundError("No such image is stored")
    modality = MODALITIES.get(DicomObject.read(file).input_kind)
    if modality is None:
        raise NotFoundError("This object is not a radiograph or a CT slice")
    runtime.audit.record(actor, "read-picture", shown.study_uid)
    return PngResponse(pool.run(modality.picture(file, PictureRequest(max_side=max_side)), urgent=True))


def describe_conflict(runtime: Runtime, session: Session, held: Input) -> Conflict:
    def filed(side: ConflictSide) -> FiledIdentity:
        return FiledIdentity(study_uid=side.study_uid, **side.identity)

    sides = sides_of(runtime, session, held)
    return Conflict(
        id=held.id,
        input_uid=held.uid,
        reason=held.reason,
        received_at=held.received_at,
        objects=sides.objects,
        replaces=sides.replaces,
        held=filed(sides.held),
        stored=filed(sides.stored) if sides.stored else None,
    )
