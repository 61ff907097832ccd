"""The marker lists and references that the CT commands take."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodulecad.errors import InvalidInputError

if TYPE_CHECKING:
    from nodulecad.ct.cohort import Cohort

MarkersFile = Annotated[Path, typer.Argument(metavar="MARKERS.csv", help="One system's markers.")]
NamedLists = Annotated[
    list[str], typer.Argument(metavar="NAME=MARKERS.csv...", help="Each system's markers.")
]
ReferenceFile = Annotated[Path, typer.Option(metavar="REF.csv", help="The true nodules.")]
ExcludedFile = Annotated[Path | None, typer.Option(metavar="X.csv", help="Findings that count neither way.")]
Detectors = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=solid|subsolid", help="What a system detects, which gives nodules their type."
    ),
]


def named(pairs: Iterable[str] | None, option: str, systems: Collection[str] | None = None) -> dict[str, str]:
    """The values of NAME=VALUE arguments, each for one of ``systems`` if those are given."""
    values: dict[str, str] = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not (name and value):
            raise InvalidInputError(f"{option} takes NAME=VALUE, not {pair}")
        if name in values:
            raise InvalidInputError(f"{option} names {name} twice")
        if systems is not None and name not in systems:
            raise InvalidInputError(f"{option} names {name}, but the systems are {', '.join(systems)}")
        values[name] = value
    return values


def named_lists(arguments: Iterable[str]) -> dict[str, Path]:
    """Each system's file. A bare file is named after itself."""
    from nodulecad.ct.lists import MAX_SYSTEMS, SystemList

    pairs = named((each if "=" in each else f"{Path(each).stem}={each}" for each in arguments), "the command")
    if len(pairs) > MAX_SYSTEMS:
        raise InvalidInputError(f"at most {MAX_SYSTEMS} systems can be fused")
    return {
        SystemList.parse({"name": name, "markers": ()}, "a system").name: Path(file).expanduser()
        for name, file in pairs.items()
    }


def read_cohort(
    files: dict[str, Path], detects: list[str] | None, ran_on: list[str] | None = None
) -> "Cohort":
    from nodulecad.ct.cohort import Cohort
    from nodulecad.ct.lists import SystemList
    from nodulecad.ct.marker_csv import read_marks
    from nodulecad.evaluation.luna16 import read_scans

    return Cohort(
        detects={
            name: SystemList.parse({"name": name, "detects": kind, "markers": ()}, "--detects").detects
            or "any"
            for name, kind in named(detects, "--detects", files).items()
        },
        ran_on={
            name: set(read_scans(Path(file).expanduser()))
            for name, file in named(ran_on, "--ran-on", files).items()
        },
        lists={name: read_marks(path) for name, path in files.items()},
    )
