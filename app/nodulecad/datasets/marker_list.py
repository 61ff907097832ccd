"""Any detector's markers on a data set, from a CSV file such as ``nodulecad detect`` writes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodulecad.datasets.case import Case
from nodulecad.datasets.listing import IMAGE_COLUMN
from nodulecad.datasets.marking import Marking
from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.radiographs import MarkedImage
from nodulecad.formats.csv_tables import Columns, Table, read_table
from nodulecad.formats.volumes import name_without_ending

_MARKER_COLUMNS: Columns = {"x": (), "y": (), "score": ("probability", "confidence")}
_OTHER_COLUMNS: Columns = {
    "diameter_px": ("diameter",),
    "width": ("w",),
    "height": ("h",),
    "status": (),
    "reason": (),
}


def read_marking(file: Path, cases: Sequence[Case], min_score: float | None = None) -> Marking:
    """A case that the file does not name has no markers. Those from ``min_score`` on count as shown."""
    table = read_table(file, IMAGE_COLUMN, {**_MARKER_COLUMNS, **_OTHER_COLUMNS})
    circles, scores = _markers(table)
    rows_by_case = _rows_by_case(table, cases)
    statuses, reasons = [status.casefold() for status in table.text("status")], table.text("reason")
    answered = np.array([status not in ("skipped", "failed") for status in statuses])
    shown = answered & (scores >= (-np.inf if min_score is None else min_score))

    def without_answer(status: str) -> dict[str, str]:
        first_rows = ((cases[index].name, rows[0]) for index, rows in rows_by_case.items())
        return {name: reasons[row] for name, row in first_rows if statuses[row] == status}

    images = []
    for index, case in enumerate(cases):
        rows = [row for row in rows_by_case.get(index, []) if not np.isnan(scores[row])]
        images.append(
            MarkedImage(
                boxes=case.boxes,
                circles=circles[rows],
                scores=scores[rows],
                shown=shown[rows],
                view=case.view,
                subtlety=case.subtlety,
            )
        )
    notes = []
    if unlisted := len(cases) - len(rows_by_case):
        notes.append(f"{unlisted} of the {len(cases)} images are not in {table.source}, and have no markers")
    if others := len(table) - sum(map(len, rows_by_case.values())):
        notes.append(f"{others} rows of {table.source} name other images, and are left out")
    skipped, failed = without_answer("skipped"), without_answer("failed")
    return Marking(model=table.source, images=images, skipped=skipped, failed=failed, notes=notes)


def _markers(table: Table) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each row's circle and score, which are NaN in a row that only names its image."""
    table.check_has(_MARKER_COLUMNS)
    is_box = "width" in table or "height" in table
    values = {column: table.numbers(column) for column in (*_MARKER_COLUMNS, *("width", "height") * is_box)}
    empty = np.isnan(list(values.values())).all(axis=0)
    for column, cells in values.items():
        table.check(column, empty | ~np.isnan(cells), "missing; give all of a marker's values, or none")
    x, y, diameters = values["x"], values["y"], np.nan_to_num(table.numbers("diameter_px"))
    table.check("diameter_px", diameters >= 0, "must not be negative")
    if is_box:
        for column in ("width", "height"):
            table.check(column, empty | (values[column] > 0), "must be more than 0")
        width, height = values["width"], values["height"]
        x, y, diameters = x + width / 2, y + height / 2, np.sqrt(width * height)
    return np.column_stack([x, y, diameters]), values["score"]


def _rows_by_case(table: Table, cases: Sequence[Case]) -> dict[int, list[int]]:
    """An image goes by its name, with or without the ending, and by as much of its path as sets it apart."""
    by_name = defaultdict(list)
    for index, case in enumerate(cases):
        by_name[case.path.name.casefold()].append(index)
        if (stem := _stem(case.path)) != case.path.name.casefold():
            by_name[stem].append(index)
    rows_by_case = defaultdict(list)
    for row, name in enumerate(table.text("image")):
        path = Path(name.removeprefix("'").replace("\\", "/"))
        named = by_name.get(path.name.casefold()) or by_name.get(_stem(path), [])
        shared = [_shared_folders(path, cases[index].path) for index in named]
        best = [index for index, count in zip(named, shared, strict=True) if count == max(shared)]
        if len(best) > 1:
            raise table.error(row, "image", "several images have this name; give its path")
        if best:
            rows_by_case[best[0]].append(row)
    if not rows_by_case:
        raise InvalidInputError(f"{table.source} names none of the {len(cases)} images that are scored")
    return dict(rows_by_case)


def _stem(path: Path) -> str:
    stem = name_without_ending(path)
    # The last part of a UID is no ending.
    is_other_ending = stem == path.name and not path.suffix[1:].isdigit()
    return (path.stem if is_other_ending else stem).casefold()


def _shared_folders(one: Path, other: Path) -> int:
    pairs = zip(reversed(one.parent.parts), reversed(other.parent.parts), strict=False)
    return [*(a == b for a, b in pairs), False].index(False)
