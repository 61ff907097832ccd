"""What the commands share in writing their files and their messages."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import typer

from nodulecad import RESEARCH_NOTICE
from nodulecad.errors import InvalidInputError
from nodulecad.results.base import Conclusion


def warn(message: str) -> None:
    typer.echo(message, err=True)


def printable(name: str) -> str:
    """So that a file's name cannot steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in name)


def refuse_overwriting(out: Path, inputs: Iterable[Path | None]) -> None:
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise InvalidInputError(f"{out} is an input; write to another file")


def prepare_outputs(folders: Iterable[Path | None], csv: Path | None, inputs: Iterable[Path]) -> None:
    """A place that cannot be written should show now, not after hours of work."""
    for folder in filter(None, (*folders, csv and csv.parent)):
        folder.mkdir(parents=True, exist_ok=True)
    if csv:
        refuse_overwriting(csv, inputs)
        csv.open("a").close()


def print_totals(counts: Counter[Conclusion]) -> None:
    totals = ", ".join(f"{counts[status]} {status}" for status in Conclusion)
    warn(f"{totals}. Other disease was not assessed. {RESEARCH_NOTICE}")
