"""Analysing what the archive holds."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from nodulecad.cli.service import Config, open_runtime
from nodulecad.errors import ArchiveError, ArchiveUnreachableError, UnavailableError

if TYPE_CHECKING:
    from nodulecad.dicom.archive.matches import StudyMatch
    from nodulecad.pipeline.archive.backfill import Backfill

commands = typer.Typer()

_WATCH_SECONDS = 1
_RESUME = "Run the same command again to resume"


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("Write a date as 2026-03-31 or 20260331") from None


@commands.command()
def backfill(
    first: Annotated[
        date, typer.Option("--from", parser=parse_day, metavar="DATE", help="The first study date.")
    ],
    last: Annotated[
        date, typer.Option("--to", parser=parse_day, metavar="DATE", help="The last study date.")
    ],
    modality: Annotated[
        list[str] | None, typer.Option(help="CR, DX or CT; may be repeated. By default all three.")
    ] = None,
    deliver: Annotated[bool, typer.Option("--deliver", help="Send reports to the destinations.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be fetched.")] = False,
    rate: Annotated[float, typer.Option(min=0.01, help="The most studies to fetch in a minute.")] = 120,
    config: Config = None,
) -> None:
    """Fetch the chest studies of a range of dates from ARCHIVE, and have the service analyse them."""
    from nodulecad.dicom.archive.matches import CHEST_MODALITIES
    from nodulecad.pipeline.archive.backfill import Backfill
    from nodulecad.pipeline.archive.fetching import CAPPED

    modalities = sorted({name.strip() for each in modality or () for name in each.upper().split(",")})
    if not set(modalities) <= set(CHEST_MODALITIES):
        raise typer.BadParameter(f"Choose from {', '.join(CHEST_MODALITIES)}", param_hint="--modality")
    if last < first:
        raise typer.BadParameter("It is before --from", param_hint="--to")
    runtime = open_runtime(config)
    run = Backfill(runtime, modalities or CHEST_MODALITIES, deliver=deliver, studies_per_minute=rate)
    listed = run.studies(first, last)
    if not listed.is_whole:
        typer.echo(f"Error: {CAPPED}", err=True)
    with _deferring_interrupt() as interrupted:
        has_all = _fetch(run, listed.items, interrupted, dry_run=dry_run)
    if listed.items and not dry_run:
        _watch_analyses(run, {study.uid for study in listed.items})
    raise typer.Exit(0 if has_all and listed.is_whole else 1)


def _fetch(
    run: "Backfill", studies: Sequence["StudyMatch"], interrupted: threading.Event, *, dry_run: bool
) -> bool:
    """Whether no study failed."""
    from nodulecad.pipeline.archive.backfill import Backfilled
    from nodulecad.progress import progress

    counts: Counter[Backfilled] = Counter()
    to_fetch: list[str] = []
    try:
        for study in progress(studies, "Looking" if dry_run else "Fetching"):
            if interrupted.is_set():
                raise UnavailableError(f"Interrupted. {_RESUME}")
            named = f"{date.fromisoformat(study.identity.study_date)} {study.uid}"
            try:
                outcome = run.take(study, dry_run=dry_run)
            except (ArchiveUnreachableError, UnavailableError) as error:
                raise UnavailableError(f"{error}. {_RESUME}") from error
            except ArchiveError as error:
                outcome = Backfilled.FAILED
                typer.echo(f"Error: {named}: {error}", err=True)
            if outcome is Backfilled.TO_FETCH:
                to_fetch.append(named)
            counts[outcome] += 1
    finally:
        for named in to_fetch:  # Not under the bar, which takes standard output to the terminal.
            typer.echo(named)
        tally = "".join(f", {counts[each]} {each}" for each in Backfilled if counts[each])
        typer.echo(f"Studies: {len(studies)} found{tally}")
    return not counts[Backfilled.FAILED]


@contextmanager
def _deferring_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that no scan is left half taken in."""
    interrupted = threading.Event()

    def note_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, former)

    former = signal.signal(signal.SIGINT, note_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, former)


def _watch_analyses(run: "Backfill", study_uids: set[str]) -> None:
    """The service does the work, so interrupting this stops nothing."""
    from nodulecad.progress import progress
    from nodulecad.storage.tables import WAITING

    def waiting() -> int:
        """None count while no worker would take them."""
        counts, has_workers = run.analyses(study_uids)
        return has_workers * sum(counts[status] for status in WAITING)

    def finishing(total: int) -> Iterator[int]:
        shown = 0
        while left := waiting():
            yield from range(shown, total - left)
            shown = max(shown, total - left)
            time.sleep(_WATCH_SECONDS)

    total = waiting()
    for _ in progress(finishing(total), "Analysing", total):
        pass
    counts, has_workers = run.analyses(study_uids)
    if tally := ", ".join(f"{count} {status}" for status, count in counts.items() if count):
        typer.echo(f"Images and series: {tally}")
    if not has_workers and any(counts[status] for status in WAITING):
        typer.echo("No worker is running. They will be analysed once 'nodulecad serve' is")
