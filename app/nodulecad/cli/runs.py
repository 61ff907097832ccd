"""Reanalysing in bulk, and watching, cancelling and deleting runs."""

import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodulecad.cli.backfill import parse_day
from nodulecad.cli.comparison_text import comparison_lines, progress_line, selection_line
from nodulecad.cli.service import Config, open_runtime

if TYPE_CHECKING:
    from nodulecad.pipeline.runtime import Runtime
    from nodulecad.storage.audit import Actor
    from nodulecad.storage.worklist import Search

commands = typer.Typer()
runs = typer.Typer(help="Watch, cancel or delete bulk reanalyses and comparisons.", no_args_is_help=True)

_WATCH_SECONDS = 1
_MOST_NAMED = 20
_FILTERS = (
    "patient",
    "accession",
    "status",
    "modality",
    "finding",
    "review",
    "reader",
    "conflict",
    "delivery",
)

First = Annotated[
    date | None, typer.Option("--from", parser=parse_day, metavar="DATE", help="The first study date.")
]
Last = Annotated[
    date | None, typer.Option("--to", parser=parse_day, metavar="DATE", help="The last study date.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE", help=f"A filter of the worklist; may be repeated: {', '.join(_FILTERS)}."
    ),
]
Everything = Annotated[bool, typer.Option("--all", help="Every study, in place of dates or a filter.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only count what would be worked on.")]
Wait = Annotated[bool, typer.Option(help="Show the progress until it ends. Ctrl-C stops only the watching.")]
CsvFile = Annotated[
    Path | None, typer.Option("--csv", dir_okay=False, help="Write a comparison's row for each input.")
]
RunId = Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="The run's number.")]


@commands.command()
def reanalyse(
    first: First = None,
    last: Last = None,
    where: Where = None,
    everything: Everything = False,
    deliver: Annotated[bool, typer.Option("--deliver", help="Send the results to the destinations.")] = False,
    dry_run: DryRun = False,
    wait: Wait = True,
    config: Config = None,
) -> None:
    """Have the service analyse stored studies again with the model in use, silently and behind live work."""
    from nodulecad.pipeline.runs import control

    search = search_of(first, last, where, everything=everything)
    runtime = open_runtime(config)
    typer.echo(selection_line(control.preview(runtime, search, is_comparison=False)))
    if not dry_run:
        follow(runtime, control.start_reanalysis(runtime, search, local_user(), deliver=deliver), wait=wait)


@runs.command("list")
def list_runs(config: Config = None) -> None:
    """List the latest runs, newest first."""
    from nodulecad.pipeline.runs import control

    typer.echo("\n".join(map(progress_line, control.list_runs(open_runtime(config)))) or "There are no runs")


@runs.command()
def show(run: RunId, csv: CsvFile = None, wait: Wait = False, config: Config = None) -> None:
    """Show a run's progress, and what a comparison has found so far."""
    from nodulecad.pipeline.runs import control

    runtime = open_runtime(config)
    if csv:
        control.candidate_of(runtime, run)
    follow(runtime, run, wait=wait, csv=csv)


@runs.command()
def cancel(run: RunId, config: Config = None) -> None:
    """Stop a run after the analyses in hand. What has been done stays."""
    from nodulecad.pipeline.runs import control

    runtime = open_runtime(config)
    control.cancel_run(runtime, run, local_user())
    typer.echo(progress_line(control.progress_of(runtime, run)))


@runs.command()
def delete(run: RunId, config: Config = None) -> None:
    """Forget a run that has ended, with a comparison's results."""
    from nodulecad.pipeline.runs import control

    control.delete_run(open_runtime(config), run, local_user())


def local_user() -> "Actor":
    from nodulecad.storage.audit import Actor

    return Actor(name="local")


def search_of(
    first: date | None, last: date | None, where: list[str] | None, *, everything: bool
) -> "Search":
    from pydantic import TypeAdapter, ValidationError

    from nodulecad.pipeline.runs.control import check_search
    from nodulecad.storage.worklist import Search

    given: dict[str, str] = {}
    for name, _, value in (each.partition("=") for each in where or ()):
        if name not in _FILTERS or name in given or not value.strip():
            message = f"Write NAME=VALUE, once for each name, with one of {', '.join(_FILTERS)}"
            raise typer.BadParameter(message, param_hint="--where")
        given[name] = value
    try:
        search = TypeAdapter(Search).validate_python({"date_from": first, "date_to": last, **given})
    except ValidationError as error:
        fault = error.errors()[0]
        raise typer.BadParameter(f"{fault['loc'][0]}: {fault['msg']}", param_hint="--where") from None
    check_search(search, everything=everything)
    return search


def follow(runtime: "Runtime", run_id: int, *, wait: bool, csv: Path | None = None) -> None:
    """The service does the work, so interrupting this stops nothing."""
    from nodulecad.pipeline.runs.control import progress_of

    run = progress_of(runtime, run_id)
    if wait and run.state == "running":
        typer.echo(f"Run {run_id} is under way. To stop it: nodulecad runs cancel {run_id}")
        _watch(runtime, run_id, run.total)
        run = progress_of(runtime, run_id)
    typer.echo(progress_line(run))
    if run.state == "running" and not _has_workers(runtime):
        typer.echo("No worker is running. It goes on once 'nodulecad serve' is")
    if run.candidate:
        _show_comparison(runtime, run_id, csv)


def _watch(runtime: "Runtime", run_id: int, total: int) -> None:
    from nodulecad.pipeline.runs.control import progress_of
    from nodulecad.progress import progress

    def finishing() -> Iterator[int]:
        shown = 0
        while (run := progress_of(runtime, run_id)).state == "running" and _has_workers(runtime):
            yield from range(shown, total - run.remaining)
            shown = total - run.remaining
            time.sleep(_WATCH_SECONDS)

    for _ in progress(finishing(), "Analysing", total):
        pass


def _has_workers(runtime: "Runtime") -> bool:
    from nodulecad.storage.heartbeats import live_workers

    with runtime.database.reading() as session:
        return any(live_workers(session).values())


def _show_comparison(runtime: "Runtime", run_id: int, csv: Path | None) -> None:
    from nodulecad.formats.csv_tables import write_table
    from nodulecad.pipeline.runs.comparison import CSV_COLUMNS, compared_inputs, summarise_comparison

    site, actor = runtime.settings.review_address, local_user()
    typer.echo("\n".join(comparison_lines(summarise_comparison(runtime, run_id))))
    if changed := list(compared_inputs(runtime, run_id, "answer", site, actor, slice(_MOST_NAMED + 1))):
        more = f" (the first {_MOST_NAMED}; --csv has all)" if len(changed) > _MOST_NAMED else ""
        typer.echo(f"\nStudies whose answer changes{more}:")
    for each in changed[:_MOST_NAMED]:
        typer.echo(f"  {each.before.answer} -> {each.after.answer}  {each.link}")
    if csv:
        rows = (each.csv_row() for each in compared_inputs(runtime, run_id, "all", site, actor))
        write_table(csv, CSV_COLUMNS, rows)
