"""Reanalysing in bulk, and comparing a candidate model with the stored results."""

import io
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from nodulecad.api.dependencies import LARGEST_ID, Caller, Limit, Offset, Pool, Service
from nodulecad.api.filters import Filters
from nodulecad.api.models import NamedModel
from nodulecad.formats.csv_tables import write_rows
from nodulecad.pipeline.models.switching import choose_model
from nodulecad.pipeline.runs import control
from nodulecad.pipeline.runs.comparison import (
    CSV_COLUMNS,
    ComparedInput,
    ModelComparison,
    compared_inputs,
    summarise_comparison,
)
from nodulecad.pipeline.runs.control import RunPreview, RunProgress
from nodulecad.storage.run_results import Listed

router = APIRouter(tags=["Models"])

RunId = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Everything = Annotated[bool, Query(alias="all", description="Every study. Without it a filter is needed.")]
DryRun = Annotated[bool, Query(description="Only count what would be worked on.")]
Which = Annotated[
    Listed,
    Query(
        description="Those whose `answer` changes; whose answer or `marks` do; that were `read`; or `all`."
    ),
]


class ComparedPage(BaseModel):
    inputs: list[ComparedInput]
    next_offset: int | None = Field(description="Null on the last page.")


class CsvResponse(Response):
    media_type = "text/csv"


@router.post("/runs/reanalyse")
def reanalyse(
    runtime: Service,
    actor: Caller,
    filters: Filters,
    everything: Everything = False,
    deliver: Annotated[bool, Query(description="Send the results to the destinations.")] = False,
    dry_run: DryRun = False,
) -> RunProgress | RunPreview:
    """Reanalyse the studies that match with the model in use, behind all live work and silently."""
    control.check_search(filters, everything=everything)
    if dry_run:
        return control.preview(runtime, filters, is_comparison=False)
    return control.progress_of(runtime, control.start_reanalysis(runtime, filters, actor, deliver=deliver))


@router.post("/runs/compare")
def compare(
    runtime: Service,
    pool: Pool,
    actor: Caller,
    named: NamedModel,
    filters: Filters,
    everything: Everything = False,
    dry_run: DryRun = False,
) -> RunProgress | RunPreview:
    """Run a candidate model on the studies that match. No result, report or list changes."""
    control.check_search(filters, everything=everything)
    if dry_run:
        return control.preview(runtime, filters, is_comparison=True)
    run_id = control.start_comparison(runtime, filters, choose_model(runtime, named), actor, pool)
    return control.progress_of(runtime, run_id)


@router.get("/runs")
def list_runs(runtime: Service) -> list[RunProgress]:
    """The latest 50, newest first."""
    return control.list_runs(runtime)


@router.get("/runs/{run}")
def get_run(run: RunId, runtime: Service) -> RunProgress:
    """How far it has got."""
    return control.progress_of(runtime, run)


@router.post("/runs/{run}/cancel")
def cancel(run: RunId, runtime: Service, actor: Caller) -> RunProgress:
    """Stop after the analyses in hand. What has been done stays."""
    control.cancel_run(runtime, run, actor)
    return control.progress_of(runtime, run)


@router.delete("/runs/{run}", status_code=204)
def delete(run: RunId, runtime: Service, actor: Caller) -> None:
    """Forget a run that has ended, with a comparison's results."""
    control.delete_run(runtime, run, actor)


@router.get("/runs/{run}/comparison")
def get_comparison(run: RunId, runtime: Service) -> ModelComparison:
    """Marks gained and lost, changed answers, and both models against the readers' feedback."""
    return summarise_comparison(runtime, run)


@router.get("/runs/{run}/comparison/inputs")
def get_inputs(
    run: RunId,
    runtime: Service,
    actor: Caller,
    request: Request,
    which: Which = "marks",
    offset: Offset = 0,
    limit: Limit = 50,
) -> ComparedPage:
    """Each input's two results, with every candidate of the other model and a link to the study."""
    part = slice(offset, offset + limit + 1)
    found = list(
        compared_inputs(
            runtime, run, which, str(runtime.settings.public_url or request.base_url), actor, part
        )
    )
    return ComparedPage(inputs=found[:limit], next_offset=offset + limit if len(found) > limit else None)


@router.get("/runs/{run}/comparison.csv", response_class=CsvResponse)
def get_csv(run: RunId, runtime: Service, actor: Caller, request: Request, which: Which = "all") -> Response:
    """One row for each input."""
    rows = (
        each.csv_row()
        for each in compared_inputs(
            runtime, run, which, str(runtime.settings.public_url or request.base_url), actor
        )
    )
    headers = {"Content-Disposition": f'attachment; filename="comparison-{run}.csv"'}
    write_rows(text := io.StringIO(), CSV_COLUMNS, rows)
    return CsvResponse(text.getvalue(), headers=headers)
