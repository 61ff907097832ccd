"""Stored images as pictures that a browser can show."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from sqlalchemy import select

from nodulecad.api.dependencies import Caller, Pool, Service, StudyUid
from nodulecad.dicom.previews import radiograph_png, slice_png
from nodulecad.errors import NotFoundError
from nodulecad.storage.studies import find_study
from nodulecad.storage.tables import Input, InputKind, Instance

router = APIRouter(tags=["Pictures"])

_ImageUid = Annotated[str, Path(pattern=r"^[0-9.]{1,64}$", description="A marker's `image_uid`.")]
_Pixels = Annotated[
    float | None, Query(ge=0, le=65535, description="CT: a finding's image_x, image_y and radius_px.")
]


class PngResponse(Response):
    media_type = "image/png"


@router.get("/studies/{uid}/images/{image_uid}/picture", response_class=PngResponse)
def get_picture(
    uid: StudyUid,
    image_uid: _ImageUid,
    runtime: Service,
    pool: Pool,
    actor: Caller,
    max_side: Annotated[int, Query(ge=16, le=4096, description="Of a radiograph, in pixels.")] = 2048,
    x: _Pixels = None,
    y: _Pixels = None,
    radius_px: _Pixels = None,
) -> PngResponse:
    """A radiograph in stored orientation with square pixels, or a CT slice with a circle around (x, y)."""
    with runtime.database.reading() as session:
        query = (
            select(Input.kind, Instance.file).join(Instance).where(Instance.uid == image_uid, ~Instance.held)
        )
        query = query.where(Input.study_id == find_study(session, uid).id)
        found = session.execute(query.where(Input.kind.in_((InputKind.RADIOGRAPH, InputKind.CT)))).first()
    if found is None or not (file := runtime.files.path(found.file)).exists():
        raise NotFoundError("No such radiograph or CT slice is stored")
    if found.kind is InputKind.CT:
        work = partial(slice_png, file, x, y, radius_px)
    else:
        work = partial(radiograph_png, file, max_side)
    runtime.audit.record(actor, "read-picture", uid)
    return PngResponse(pool.run(work, urgent=True))
