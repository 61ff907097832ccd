"""The worklist's filters, as query parameters."""

from datetime import date
from typing import Annotated

from fastapi import Depends, Query
from pydantic import BeforeValidator

from nodulecad.api.dependencies import ReaderName
from nodulecad.storage import worklist
from nodulecad.storage.tables import Answer, Review, Status

Day = Annotated[date, BeforeValidator(date.fromisoformat)]
"""With or without hyphens. Pydantic would take DICOM's form for a number of seconds."""


async def _filters(
    patient: Annotated[
        str, Query(max_length=200, description="Words, each part of the ID or the name.")
    ] = "",
    accession: Annotated[str, Query(max_length=64, description="Part of the accession number.")] = "",
    date_from: Annotated[
        Day | None, Query(description="Of the study, or of its arrival if it has none.")
    ] = None,
    date_to: Day | None = None,
    status: Status | None = None,
    modality: worklist.ModalityName | None = None,
    finding: Annotated[Answer | None, Query(description="At the operating point of its analysis.")] = None,
    review: Review | None = None,
    reader: Annotated[
        ReaderName | None, Query(description="With `review`: read or unread by this reader, not by anyone.")
    ] = None,
    conflict: Annotated[bool | None, Query(description="Whether it holds an object that clashes.")] = None,
    delivery: worklist.DeliveryProgress | None = None,
) -> worklist.Search:
    return worklist.Search(
        patient=patient,
        accession=accession,
        date_from=date_from,
        date_to=date_to,
        status=status,
        modality=modality,
        finding=finding,
        review=review,
        reader=reader,
        conflict=conflict,
        delivery=delivery,
    )


Filters = Annotated[worklist.Search, Depends(_filters)]
