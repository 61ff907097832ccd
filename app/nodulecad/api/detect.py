"""``POST /detect``: hand in images or marker lists, and wait for the markers."""

import asyncio
import time
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from nodulecad.api.dependencies import Caller, Service
from nodulecad.api.marker_forms import read_marker_form
from nodulecad.api.markers import Selected, markers_document
from nodulecad.api.uploads import Part, content_type, received_parts
from nodulecad.ct.lists import MarkerList
from nodulecad.errors import ConflictError, InvalidInputError
from nodulecad.pipeline.intake.contents import DicomObject
from nodulecad.pipeline.intake.ct import accept_marker_list, close_series
from nodulecad.pipeline.intake.objects import accept_file
from nodulecad.pipeline.intake.senders import Receipt, Sender
from nodulecad.pipeline.markers_document import MarkersDocument
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.studies import conflicts_holding, find_study, inputs_of
from nodulecad.storage.tables import WAITING

router = APIRouter(tags=["Markers"])

_FILE = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["files"],
    "properties": {
        "files": {
            "type": "array",
            "items": _FILE,
            "description": "DICOM files, or one CSV for each CAD system.",
        },
        **{name: {"type": "string"} for name in MarkerList.model_fields if name != "systems"},
    },
}
_BODY = {
    "application/dicom": {"schema": _FILE},
    "multipart/form-data": {"schema": _FORM},
    "application/json": {"schema": {"$ref": "#/components/schemas/MarkerList"}},
}


@router.post(
    "/detect",
    responses={202: {"model": MarkersDocument, "description": "Accepted, but not finished. Ask `Location`."}},
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
async def detect(
    request: Request,
    response: Response,
    runtime: Service,
    actor: Caller,
    selection: Selected,
    wait: Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the result.")] = 30,
    deliver: Annotated[bool, Query(description="Also send the report to the destinations.")] = False,
    force: Annotated[bool, Query(description="Analyse an image or series that would be skipped.")] = False,
) -> MarkersDocument:
    """Analyse DICOM files, or CT marker lists, of one study."""
    sender = Sender(actor=actor, deliver=deliver, waits=wait > 0, force=force)
    is_lone_slice = False
    media_type = content_type(request).get_content_type()
    if media_type == "application/json":
        receipts = await run_in_threadpool(_accept_json, runtime, await request.body(), sender)
    elif media_type in ("application/dicom", "multipart/form-data"):
        async with received_parts(request, runtime.files) as parts:
            receipts = await run_in_threadpool(_accept_parts, runtime, parts, sender)
        is_lone_slice = sum(receipt.slice_count for receipt in receipts) == len(receipts) == 1
    else:
        raise HTTPException(415, f"Send a Content-Type of {', '.join(_BODY)}")

    if is_lone_slice and "wait" not in request.query_params:  # Its sender has the rest still to send.
        wait = 0
    start = time.monotonic()
    while waiting := await run_in_threadpool(_still_waiting, runtime, receipts):
        waited = time.monotonic() - start
        if waited >= wait:
            break
        await asyncio.sleep(min(0.01 + waited / 20, 0.5))
    uid = receipts[0].study_uid
    if waiting:
        response.status_code = 202
        response.headers["Location"] = f"/studies/{uid}/markers"
    return await run_in_threadpool(markers_document, runtime, uid, selection, actor)


def _accept_json(runtime: Runtime, body: bytes, sender: Sender) -> list[Receipt]:
    return [accept_marker_list(runtime, MarkerList.parse(body, "The marker list"), sender)]


def _accept_parts(runtime: Runtime, parts: Sequence[Part], sender: Sender) -> list[Receipt]:
    """Every file is read before any is stored, so a bad one refuses the whole call."""
    files = [part for part in parts if part.filename is not None or part.name in ("", "files")]
    fields = [part for part in parts if part not in files]
    if not files:
        raise InvalidInputError("The form has no part named files")
    tables = [part for part in files if (part.filename or "").lower().endswith((".csv", ".tsv", ".txt"))]
    if len(tables) == len(files):
        return [accept_marker_list(runtime, read_marker_form(tables, fields), sender)]
    if tables:
        raise InvalidInputError("Send DICOM files and marker lists in separate calls")
    contents = []
    for number, part in enumerate(files, 1):
        try:
            contents.append(DicomObject.read(part.file.path))
        except InvalidInputError as error:
            raise type(error)(f"File {number}: {error}" if len(files) > 1 else str(error)) from error
    if len({content.study_uid for content in contents}) > 1:
        raise InvalidInputError("The files are of several studies: send one study in each call")
    receipts = [
        accept_file(runtime, part.take(), sender, content)
        for part, content in zip(files, contents, strict=True)
    ]
    if sender.waits and sum(content.slice_count for content in contents) > 1:
        close_series(runtime, contents[0].study_uid, {content.final_input_uid for content in contents})
    return receipts


def _still_waiting(runtime: Runtime, receipts: Sequence[Receipt]) -> bool:
    """Raises where an upload was held: the stored markers would then be those of another picture."""
    ids, uids = {receipt.input_id for receipt in receipts}, {receipt.input_uid for receipt in receipts}
    with runtime.database.reading() as session:
        study = find_study(session, receipts[0].study_uid)
        rows = inputs_of(session, study)
        files = [receipt.file for receipt in receipts if receipt.file]
        conflicts = conflicts_holding(session, study, files) if any(row.held for row in rows) else ()
    if conflicts:
        raise ConflictError(f"{conflicts[0].reason}. It is held until an administrator resolves this")
    return any(row.status in WAITING and (row.id in ids or row.uid in uids) for row in rows)
