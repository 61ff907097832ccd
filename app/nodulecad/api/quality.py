"""The quality figures, as JSON and as CSV. They hold no patient data."""

import io
from collections import Counter
from dataclasses import asdict
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from nodulecad.api.dependencies import Service
from nodulecad.formats.csv_tables import write_rows
from nodulecad.pipeline.quality.figures import SCORE_BINS, Figures
from nodulecad.pipeline.quality.reasons import REASON_KINDS
from nodulecad.pipeline.quality.summary import DEFAULT_WEEKS, Departure, Quality, quality_of

router = APIRouter(tags=["Operations"])

_Name = Annotated[str | None, Query(max_length=256, description="Only this one, by its name in the answer.")]


def _figures(
    runtime: Service,
    weeks: Annotated[
        int, Query(ge=1, le=100_000, description="Without date_from: so many, up to the latest study.")
    ] = DEFAULT_WEEKS,
    date_from: Annotated[date | None, Query(description="The first study date.")] = None,
    date_to: Annotated[date | None, Query(description="The last study date.")] = None,
    device: _Name = None,
    model: _Name = None,
) -> Quality:
    with runtime.database.reading() as session:
        return quality_of(
            session, weeks=weeks, date_from=date_from, date_to=date_to, device=device, model=model
        )


_Asked = Annotated[Quality, Depends(_figures)]


@router.get("/quality")
def quality(figures: _Asked) -> Quality:
    """How the detector does here, by week, device and model, and what departs from the rest."""
    return figures


@router.get("/quality.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def quality_csv(figures: _Asked) -> Response:
    """The same, with a row for each week, device and model."""
    rows = [
        {"modality": modality, "by": by}
        | _columns(group)
        | {"departures": "; ".join(_words(each) for each in part.departures if _is_of(each, by, group.name))}
        for modality, part in figures.modalities()
        for by, group in part.groups()
    ]
    write_rows(text := io.StringIO(), list(rows[0]), (list(row.values()) for row in rows))
    return Response(
        text.getvalue(),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="quality.csv"'},
    )


def _columns(figures: Figures) -> dict[str, object]:
    columns = {name: value for name, value in vars(figures).items() if isinstance(value, str | int)}
    waits = {"seconds_to_result": figures.seconds_to_result, "seconds_to_report": figures.seconds_to_report}
    reasons: Counter[str] = Counter()
    for reason in figures.reasons:
        reasons[reason.kind] += reason.count
    return {
        **columns,
        **{
            f"{name}_{part}": v for name, share in figures.shares.items() for part, v in asdict(share).items()
        },
        **{f"{name}_{part}": v for name, wait in waits.items() for part, v in asdict(wait).items()},
        **{f"score_from_{index / SCORE_BINS}": count for index, count in enumerate(figures.scores)},
        **{f"reason_{kind.name}": reasons[kind.name] for kind in REASON_KINDS},
    }


def _is_of(departure: Departure, by: str, name: str) -> bool:
    """One week of one device goes in the device's row."""
    if departure.device is not None:
        return (by, name) == ("device", departure.device)
    return (by, name) == ("week", str(departure.week))


def _words(departure: Departure) -> str:
    when = f" in the week of {departure.week}" if departure.week else ""
    return f"{departure.measure} {departure.observed.share:.1%}{when}, the rest {departure.expected:.1%}"
