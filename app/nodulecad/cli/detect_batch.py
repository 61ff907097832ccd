"""What ``nodulecad detect`` does with all its files: finds them, shares them out and lists the outcomes."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import typer

from nodulecad.cli.detect_file import OVERLAY_SUFFIX, FileOutcome, Image, Options, detect_file, load_detector
from nodulecad.cli.outputs import prepare_outputs, print_totals, printable, warn
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.errors import InvalidInputError
from nodulecad.formats.csv_tables import write_table
from nodulecad.results.base import Conclusion
from nodulecad.results.wording import headline, sentences, size_notes

_MARKER_COLUMNS = (
    "x",
    "y",
    "diameter_px",
    "diameter_mm",
    "score",
    "side",
    "zone",
    "confidence",
    "diameter_at",
)
CSV_COLUMNS = ("image", "status", "reason", *_MARKER_COLUMNS)

# DICOM files have any name or none, so in a folder only what is known to be something else is passed over.
_NOT_IMAGES = (
    *(".csv", ".tsv", ".txt", ".md", ".json", ".xml", ".html", ".htm", ".pdf", ".xlsx", ".docx"),
    *(".ini", ".inf", ".db", ".log", ".exe", ".dll", ".py", ".ipynb"),
    *(".raw", ".zraw"),  # the pixels of a .mhd file
    OVERLAY_SUFFIX,
    *(f".{form}.dcm" for form in ReportFormat),
)


def run(paths: Sequence[Path], options: Options, csv: Path | None) -> bool:
    """Returns whether no image failed."""
    images = find_images(paths)
    load_detector(options)  # Missing weights should show at once.
    prepare_outputs((options.overlay_folder, options.report_folder), csv, (image.path for image in images))

    if len(images) == 1:
        outcomes = [detect_file(options, images[0])]
    else:
        from nodulecad.parallel import map_on_all_cores

        outcomes = map_on_all_cores(partial(detect_file, options), images, "Detecting")

    if csv:
        write_table(csv, CSV_COLUMNS, (row for outcome in outcomes for row in _rows(outcome)))
    for outcome in outcomes:
        _print(outcome, with_markers=csv is None)
    counts = Counter(outcome.result.status for outcome in outcomes)
    print_totals(counts)
    return not counts[Conclusion.FAILED]


def find_images(paths: Sequence[Path]) -> list[Image]:
    """Each file once. Files that share a name go by their paths, and their outputs are numbered."""
    found = (file for path in paths for file in (_files_under(path) if path.is_dir() else [path]))
    files = list({file.absolute(): file for file in found}.values())
    if not files:
        raise InvalidInputError("No image was found in the given folders")
    uses = Counter(file.name.casefold() for file in files)
    return [
        Image(file, file.name, file.name)
        if uses[file.name.casefold()] == 1
        else Image(file, str(file), f"{file.name}.{number}")
        for number, file in enumerate(files, 1)
    ]


def _files_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and not name.lower().endswith(_NOT_IMAGES):
                yield Path(parent, name)


def _rows(outcome: FileOutcome) -> list[tuple[object, ...]]:
    result = outcome.result
    start = (outcome.image.name, result.status.value, result.reason or sentences(result.not_assessed))
    rows = [[getattr(marker, column) for column in _MARKER_COLUMNS] for marker in outcome.markers]
    return [(*start, *row) for row in rows or [[None] * len(_MARKER_COLUMNS)]]


def _print(outcome: FileOutcome, *, with_markers: bool) -> None:
    name = printable(outcome.image.name)
    result = outcome.result
    listed = outcome.markers if with_markers else ()
    answer = [headline(result, len(outcome.markers)), *result.not_assessed, *size_notes(listed)]
    typer.echo(f"{name}: {sentences(answer)} {result.reason or ''}".rstrip())
    for marker in listed:
        typer.echo(
            f"  score {marker.score:.3f}  x {marker.x:6.1f}  y {marker.y:6.1f}  "
            f"diameter {marker.diameter_px:3.0f} px  {marker.description}"
        )
    if outcome.warning:
        warn(f"{name}: {outcome.warning}")
