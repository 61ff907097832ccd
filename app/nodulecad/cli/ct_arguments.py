"""The marker lists and references that the CT commands take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from nodulecad.errors import InvalidInputError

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
Patients = Annotated[
    Path | None, typer.Option(metavar="PATIENTS.csv", help="Age, sex and other risk factors by scan.")
]
Images = Annotated[
    Path | None,
    typer.Option(metavar="PATH", exists=True, help="Scans to measure in: DICOM, NIfTI, MetaImage or NRRD."),
]


def named(pairs: Iterable[str] | None, option: str) -> dict[str, str]:
    """The values of NAME=VALUE arguments."""
    values: dict[str, str] = {}
    for name, value in (_split(pair, option) for pair in pairs or ()):
        if name in values:
            raise InvalidInputError(f"{option} names {name} twice")
        values[name] = value
    return values


def named_lists(arguments: Iterable[str]) -> dict[str, Path]:
    """Each system's file. A bare file is named after itself."""
    from nodulecad.library.ct_inputs import by_system

    pairs = [_split(each, "the command") if "=" in each else (Path(each).stem, each) for each in arguments]
    return by_system((name, Path(file).expanduser()) for name, file in pairs)


def _split(pair: str, option: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    if not (name and value):
        raise InvalidInputError(f"{option} takes NAME=VALUE, not {pair}")
    return name, value
