"""What the data sets' tables have in common: image names and boxes."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.boxes import Box
from nodulecad.formats.csv_tables import Columns, Table, read_table

IMAGE_COLUMN: Columns = {"image": ("img_name", "Image Index", "file", "filename", "image_name")}
_BOX_COLUMNS: Columns = {"x": ("Bbox [x", "left"), "y": ("top",), "width": ("w",), "height": ("h",)}


class FileIndex:
    """The files at any depth below a folder, by name or by relative path."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.by_name: dict[str, list[Path]] = defaultdict(list)
        # One level of links is followed, since a large image folder is often a link to another disk.
        for root in [folder, *(path for path in folder.iterdir() if path.is_symlink() and path.is_dir())]:
            for path in sorted(root.rglob("*")):
                if path.is_file():
                    self.by_name[path.name.casefold()].append(path)

    def find(self, name: str, where: str) -> Path:
        """The one file of that name. ``where`` tells the user which row asked for it."""
        if (direct := self._folder / name.replace("\\", "/")).is_file():
            return direct
        found = self.by_name.get(name.casefold(), [])
        if len(found) != 1:
            problem = (
                "several files have this name; give its path" if found else "no such image in the folder"
            )
            raise InvalidInputError(f"{where}: {problem}")
        return found[0]


def read_box_table(path: Path, optional: Columns) -> Table:
    """A table with an image and a box in each row. The box's cells may be empty, but not its columns."""
    table = read_table(path, IMAGE_COLUMN, {**_BOX_COLUMNS, "size_mm": (), **optional})
    table.check_has(_BOX_COLUMNS)
    return table


def boxes_by_row(table: Table) -> list[Box | None]:
    """Each row's box, or None where it is empty or, as in NODE21, all zeros."""
    values = np.column_stack([table.numbers(column) for column in _BOX_COLUMNS])
    empty = np.isnan(values).all(axis=1) | (values == 0).all(axis=1)
    for column, cells in zip(_BOX_COLUMNS, values.T, strict=True):
        table.check(column, empty | ~np.isnan(cells), "missing; give all four values of a box, or none")
        if column in ("width", "height"):
            table.check(column, empty | (cells > 0), "must be more than 0")
    sizes = table.numbers("size_mm")
    table.check("size_mm", empty | ~(sizes <= 0), "must be more than 0")
    return [
        None if no_box else Box(x=x, y=y, width=width, height=height, size_mm=None if math.isnan(mm) else mm)
        for no_box, (x, y, width, height), mm in zip(empty, values.tolist(), sizes.tolist(), strict=True)
    ]


def whole_numbers(table: Table, column: str) -> list[int | None]:
    """An optional column, with None for its empty cells."""
    return [None if math.isnan(value) else round(value) for value in table.numbers(column).tolist()]
