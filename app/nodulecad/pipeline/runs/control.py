"""Starting, watching, cancelling and deleting runs."""

import time
from collections import Counter
from dataclasses import asdict
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from nodulecad.errors import ConflictError, InvalidInputError
from nodulecad.pipeline.admin.shadow_mode import refuse_delivery_in_shadow_mode
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.models.choice import ModelChoice
from nodulecad.pipeline.models.switching import ModelRequest, choose_model, names_of
from nodulecad.pipeline.runs.lanes import start_lanes
from nodulecad.pipeline.runs.trying import CandidateModel
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage import runs
from nodulecad.storage.audit import Actor
from nodulecad.storage.studies import searchable
from nodulecad.storage.tables import BulkRun, InputKind, JsonObject, Rerun, RunItemState, now
from nodulecad.storage.worklist import Search

_PERSONAL_FILTERS = ("patient", "accession")
"""A run outlives its studies, so it keeps only that these were used."""
_PAUSE_SECONDS = 0.02
"""Between two batches. SQLite gives the next turn to whoever asks first, not to whoever has waited."""
_MOST_LISTED = 50


class RunPreview(BaseModel):
    """What a run would work on."""

    studies: int
    radiographs: int
    ct_series: int
    expired: int = Field(description="Those of the radiographs and series whose images have been deleted.")


class RunProgress(BaseModel):
    """The counts are of radiographs and CT series."""

    id: int
    kind: Literal["reanalysis", "comparison"]
    state: Literal["preparing", "running", "finished", "cancelled"]
    deliver: bool
    candidate: CandidateModel | None = Field(description="Of a comparison.")
    filters: dict[str, str]
    made_by: str
    created_at: datetime
    total: int
    remaining: int
    done: int
    failed: int
    expired: int = Field(description="Their images have been deleted, so they stay as they are.")
    left_out: int = Field(
        description="Waiting for an analysis anyway, or with nothing to analyse. "
        "A comparison also leaves out what the candidate itself has analysed."
    )
    changed_studies: int = Field(
        description="Studies with an input whose answer is another now, or would be."
    )


def check_search(search: Search, *, everything: bool) -> None:
    """A filter that was forgotten, or is blank, must not set off work on every study."""
    if not (everything or _filters(search).keys() - {"reader"}):
        raise InvalidInputError("Choose the studies by their dates or another filter, or ask for all")
    if search.date_from and search.date_to and search.date_to < search.date_from:
        raise InvalidInputError("The last date is before the first")


def preview(runtime: Runtime, search: Search, *, is_comparison: bool) -> RunPreview:
    with runtime.database.reading() as session:
        selected = runs.select_inputs(session, search, chests_only=is_comparison)
    kinds = Counter(each.kind for each in selected)
    return RunPreview(
        studies=len({each.study_id for each in selected}),
        radiographs=kinds[InputKind.RADIOGRAPH],
        ct_series=kinds[InputKind.CT],
        expired=sum(each.is_expired for each in selected),
    )


def start_reanalysis(runtime: Runtime, search: Search, actor: Actor, *, deliver: bool) -> int:
    if deliver:
        refuse_delivery_in_shadow_mode(runtime)
        if not runtime.settings.destinations:
            raise ConflictError("There are no DESTINATIONS to deliver to")
    rerun = Rerun.DELIVERED if deliver else Rerun.SILENT
    return _start(runtime, BulkRun(rerun=rerun), search, actor, "reanalyse-in-bulk")


def start_comparison(
    runtime: Runtime, search: Search, model: ModelChoice, actor: Actor, pool: WorkerPool | None = None
) -> int:
    candidate = CandidateModel(
        model=model,
        names=names_of(runtime, model, pool),
        false_marks_per_image=runtime.settings.false_marks_per_image,
    )
    return _start(
        runtime, BulkRun(candidate=candidate.model_dump(mode="json")), search, actor, "compare-model"
    )


def progress_of(runtime: Runtime, run_id: int) -> RunProgress:
    with runtime.database.reading() as session:
        return _progress(session, runs.find_run(session, run_id))


def list_runs(runtime: Runtime) -> list[RunProgress]:
    """The latest, newest first."""
    with runtime.database.reading() as session:
        return [_progress(session, run) for run in runs.newest_runs(session, _MOST_LISTED)]


def candidate_of(runtime: Runtime, run_id: int) -> CandidateModel:
    with runtime.database.reading() as session:
        run = runs.find_run(session, run_id)
    if not run.candidate:
        raise ConflictError("That run is a reanalysis, not the comparison of a model")
    return CandidateModel.model_validate(run.candidate)


def model_to_switch_to(runtime: Runtime, request: ModelRequest, run_id: int | None) -> ModelChoice:
    """A comparison's candidate, as its files were then, or else the model that is named."""
    if run_id is None:
        return choose_model(runtime, request)
    if not request.is_empty:
        raise InvalidInputError("Name a comparison or a model, not both")
    return candidate_of(runtime, run_id).model


def cancel_run(runtime: Runtime, run_id: int, actor: Actor) -> None:
    """What is being analysed at this moment is finished, and what has been done stays."""
    with runtime.transaction() as session:
        run = runs.find_run(session, run_id)
        if _progress(session, run).state in ("preparing", "running"):
            run.cancelled_at = now()
            runtime.audit.record(actor, "cancel-run")


def delete_run(runtime: Runtime, run_id: int, actor: Actor) -> None:
    """With a comparison's results. Those of a reanalysis stay."""
    with runtime.database.reading() as session:
        run = runs.find_run(session, run_id)
        is_busy = runs.count_items(session, run_id)[RunItemState.STARTED]
        if is_busy or _progress(session, run).state in ("preparing", "running"):
            raise ConflictError("The run is still at work: cancel it, and wait for the analyses in hand")
    runtime.audit.record(actor, "delete-run")
    while True:
        with runtime.transaction() as session:
            if not runs.delete_some(session, run_id):
                return
        time.sleep(_PAUSE_SECONDS)


def _start(runtime: Runtime, run: BulkRun, search: Search, actor: Actor, action: str) -> int:
    """The studies are those that match now, whatever the run then does to their answers."""
    with runtime.database.reading() as session:
        input_ids = [each.id for each in runs.select_inputs(session, search, chests_only=bool(run.candidate))]
    run.filters, run.made_by = _filters(search), actor.name
    runtime.audit.record(actor, action)
    with runtime.transaction() as session:
        session.add(run)
    for start in range(0, len(input_ids), runs.BATCH):
        with runtime.transaction() as session:
            runs.add_items(session, run.id, input_ids[start : start + runs.BATCH])
        time.sleep(_PAUSE_SECONDS)
    with runtime.transaction() as session:
        runs.find_run(session, run.id).started_at = now()
        start_lanes(runtime, session, run.id)
    return run.id


def _filters(search: Search) -> JsonObject:
    unset = asdict(Search())
    given = {name: str(value) for name, value in asdict(search).items() if value != unset[name]}
    used = {name: text for name, text in given.items() if searchable(text)}
    return {name: "(not kept)" if name in _PERSONAL_FILTERS else text for name, text in used.items()}


def _progress(session: Session, run: BulkRun) -> RunProgress:
    counts = runs.count_items(session, run.id)
    remaining = counts[RunItemState.PENDING] + counts[RunItemState.STARTED]
    begun: Literal["running", "finished"] = "running" if remaining else "finished"
    return RunProgress(
        id=run.id,
        kind="comparison" if run.candidate else "reanalysis",
        state="cancelled" if run.cancelled_at else begun if run.started_at else "preparing",
        deliver=run.rerun is Rerun.DELIVERED,
        candidate=CandidateModel.model_validate(run.candidate) if run.candidate else None,
        filters=run.filters,
        made_by=run.made_by,
        created_at=run.created_at,
        total=sum(counts.values()),
        remaining=remaining,
        done=counts[RunItemState.DONE],
        failed=counts[RunItemState.FAILED],
        expired=counts[RunItemState.EXPIRED],
        left_out=counts[RunItemState.LEFT_OUT],
        changed_studies=runs.count_changed_studies(session, run.id),
    )
