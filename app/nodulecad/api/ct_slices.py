"""A stored CT series for a viewer: its geometry, and its slices in HU."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from nodulecad import limits
from nodulecad.api.dependencies import Caller, SeriesUid, Service, StudyUid, Viewing
from nodulecad.dicom.ct_series.viewing import StackLayout, slice_values, stack_layouts
from nodulecad.errors import InvalidInputError, NotFoundError
from nodulecad.storage.ct_series import find_series, slice_files
from nodulecad.storage.studies import find_study

router = APIRouter(tags=["Pictures"])

_IMAGE = r"[0-9.]{1,64}:[1-9][0-9]{0,4}"
_MOST_SLICES = 32
_Images = Annotated[
    str,
    Query(
        pattern=rf"^{_IMAGE}(,{_IMAGE}){{0,{_MOST_SLICES - 1}}}$",
        description=f"Up to {_MOST_SLICES} of `image_uid:frame`, with commas. Frames count from 1.",
    ),
]
_Side = Annotated[int, Query(ge=1, le=65535, description="The stack's.")]


class ValuesResponse(Response):
    media_type = "application/octet-stream"


@router.get("/studies/{uid}/series/{series_uid}/stacks")
def get_stacks(
    uid: StudyUid, series_uid: SeriesUid, runtime: Service, viewing: Viewing, actor: Caller
) -> list[StackLayout]:
    """The series' stacks of parallel slices, best first, with each slice's place in the patient."""
    with runtime.database.reading() as session:
        row = find_series(session, find_study(session, uid), series_uid)
        files = [runtime.files.path(name) for name in slice_files(session, row.id).values()]
    if not files:
        cause = "have been deleted after their retention time" if row.sliced_at else "were not sent to us"
        raise NotFoundError(f"The slices of this series {cause}")
    runtime.audit.record(actor, "read-picture", uid)
    return viewing.run(partial(stack_layouts, files), urgent=True)


@router.get("/studies/{uid}/series/{series_uid}/slices", response_class=ValuesResponse)
def get_slices(
    uid: StudyUid,
    series_uid: SeriesUid,
    images: _Images,
    rows: _Side,
    columns: _Side,
    runtime: Service,
    viewing: Viewing,
    actor: Caller,
) -> ValuesResponse:
    """Slices in HU, as little-endian 16-bit integers, row by row. A damaged one is -32768 throughout."""
    wanted = [(name, int(frame)) for name, frame in (image.split(":") for image in images.split(","))]
    if len(set(wanted)) < len(wanted):
        raise InvalidInputError("A slice is asked for twice")
    limits.enforce(len(wanted) * rows * columns, limits.MAX_PIXELS, "pixels in one answer")
    names = {name for name, _ in wanted}
    with runtime.database.reading() as session:
        row = find_series(session, find_study(session, uid), series_uid)
        files = slice_files(session, row.id, names)
    if len(files) < len(names):
        raise NotFoundError("The series does not hold these slices, or no longer does")
    runtime.audit.record(actor, "read-slices", uid)
    frames = [(runtime.files.path(files[name]), frame) for name, frame in wanted]
    return ValuesResponse(
        viewing.run(partial(slice_values, frames, (rows, columns)), urgent=len(frames) == 1)
    )
