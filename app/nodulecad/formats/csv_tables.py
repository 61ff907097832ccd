"""Reading and writing CSV files, as spreadsheets and scripts save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nodulecad.errors import InvalidInputError

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the other names that a file may give it, the likeliest first."""

_SEPARATORS = ",;\t| "
_MOST_TITLE_ROWS = 50
_UID = re.compile(r"\d+(\.\d+)+")
_DECIMAL_POINT = re.compile(r"-?\d+\.\d+")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_NO_VALUE = frozenset({"", "-", "--", "na", "n/a", "#n/a", "null", "none", "unknown"})
_SPREADSHEET_ERROR = re.compile(r"#(\w+[!?]|DIV/0!|N/A|NV|##+)")
_COMMENTED_UID = re.compile(rf"#\s*{_UID.pattern}")
_TOTAL = re.compile(r"(grand |sub-?)?totals?([ :].*)?|(sum|summe|gesamt|mean|average|count):?", re.IGNORECASE)
# A spreadsheet runs a cell that starts with one of these as a formula (OWASP, "CSV Injection").
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r", "\n")


def plain_name(text: str) -> str:
    """A name without letter case, spaces or punctuation: ``Diameter (mm)`` is ``diametermm``."""
    return re.sub(r"[\W_]+", "", text.casefold())


@dataclass(frozen=True, kw_only=True)
class Table:
    """The wanted columns of a file. A row's number is its line in the file, as an editor shows it."""

    source: str
    rows: Sequence[int]
    cells: Mapping[str, Sequence[str]]
    required: frozenset[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def error(self, index: int, column: str, problem: str) -> InvalidInputError:
        """The error to raise about one cell. It never quotes the cell, which may hold patient data."""
        return InvalidInputError(f"{self.source}, row {self.rows[index]}, field {column}: {problem}")

    def check(self, column: str, valid: NDArray[np.bool_], problem: str) -> None:
        """Raise about the first row that is not valid."""
        if not valid.all():
            raise self.error(int(np.argmin(valid)), column, problem)

    def check_has(self, columns: Iterable[str]) -> None:
        """For columns that must be there, though their cells may be empty."""
        if absent := [column for column in columns if column not in self]:
            raise _without_columns(self.source, absent)

    def text(self, column: str) -> list[str]:
        """A column's cells. Those of an optional column are empty where it is absent or says "n/a"."""
        if column not in self:
            return [""] * len(self)
        cells = list(map(str.strip, self.cells[column]))
        if column not in self.required:
            cells = ["" if cell and cell.casefold() in _NO_VALUE else cell for cell in cells]
        elif "" in cells:
            raise self.error(cells.index(""), column, "the value is missing")
        if "#" in "".join(cells):
            for index, cell in enumerate(cells):
                if problem := _hash_problem(cell):
                    raise self.error(index, column, problem)
        return cells

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A column of finite numbers, with NaN for the empty cells of an optional column."""
        cells = self.cells.get(column, ())
        if (plain := _plain_numbers(cells)) is not None and column in self:
            return plain
        cells = self.text(column)
        if "," in (joined := "".join(cells)) and "." in joined:
            first = max(next(i for i, cell in enumerate(cells) if mark in cell) for mark in ",.")
            raise self.error(first, column, "the column has both commas and points; use one decimal mark")
        if "," in joined:
            self._check_grouping(column)
        values = np.array([_number(cell) if cell else math.nan for cell in cells], dtype=np.float64)
        self.check(column, ~np.isinf(values), "not a finite number")
        return values

    def _check_grouping(self, with_commas: str) -> None:
        """Where one column has commas and another points, 1,234 or 1.234 may well be over a thousand."""
        for other, cells in self.cells.items():
            if not any(map(_DECIMAL_POINT.fullmatch, cells)):
                continue
            for column in (with_commas, other):
                sure = np.array([not _GROUPED.fullmatch(cell) for cell in self.cells[column]])
                self.check(column, sure, "the file has both commas and points; use one decimal mark")


def read_table(
    file: Path | bytes, required: Columns, optional: Columns | None = None, *, source: str | None = None
) -> Table:
    """Read columns by name, whatever their order, letter case and separator.

    Title rows, empty rows, ``#`` comments, totals and repeats of the header are passed over.

    Args:
        source: What errors call the file. The default is its name.
    """
    source = source or (file.name if isinstance(file, Path) else "the list")
    text = _decode(file, source)
    separator, header_row, header = _find_header(text, required, source)
    places = _places(header, {**required, **(optional or {})})
    names = [plain_name(name) for name in header]
    for column, place in places.items():
        if names.count(names[place]) > 1:
            raise InvalidInputError(f"{source}, row {header_row}: the column {column} is there twice")

    width = len(header)
    numbers, rows = [], []
    for number, row in _rows(text, separator, source):
        if number <= header_row or row == header:
            continue
        first = row[0].strip() or next(filter(None, map(str.strip, row)))
        if first[0] == "#" and _is_remark(row, places, required):
            continue
        if not first[0].isdigit() and _TOTAL.fullmatch(first) and _is_total(first, row, places, required):
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise InvalidInputError(
                    f"{source}, row {number}: {len(row)} fields under a header of {width}; "
                    "a field that holds the separator needs quotes"
                )
            row = (row + [""] * width)[:width]
        numbers.append(number)
        rows.append(row)
    cells = {column: [row[place] for row in rows] for column, place in places.items()}
    return Table(source=source, rows=numbers, cells=cells, required=frozenset(required))


def read_names(file: Path, column: str, aliases: Sequence[str] = ()) -> list[str]:
    """Read one column of a table, or a bare list with a name on each line and no header."""
    text = _decode(file, file.name)
    try:
        _find_header(text, {column: aliases}, file.name)
    except InvalidInputError:
        return _bare_names(text, file.name, column)
    return read_table(file, {column: aliases}).text(column)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which no text can run as a formula. None is an empty cell."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        write_rows(file, header, rows)


def write_rows(file: io.TextIOBase, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As ``write_table``, into an open file."""
    csv.writer(file).writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in chain([header], rows)
    )


def records_as_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    """Rows from a program as a file's content, so that both are read alike. None and NaN are empty cells."""
    if not all(isinstance(row, Mapping) for row in rows):
        raise InvalidInputError("rows must be mappings from column names to values")
    writer = csv.DictWriter(text := io.StringIO(), list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows({name: value for name, value in row.items() if value == value} for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _bare_names(text: str, source: str, column: str) -> list[str]:
    """In a list of mostly UIDs, the lines above the first are a title, and any other is a mistake."""
    lines = [
        (number, [cell.strip() for cell in row if cell.strip()])
        for number, row in _rows(text.replace(";", ",").replace("\t", ","), ",", source)
    ]
    for number, cells in lines:
        if problem := _hash_problem(cells[0]):
            raise InvalidInputError(f"{source}, row {number}: {problem}") from None
    lines = [
        (number, cells) for number, cells in lines if not (cells[0][0] == "#" or _TOTAL.fullmatch(cells[0]))
    ]
    uids = [bool(_UID.fullmatch(cells[0])) for _, cells in lines]
    mostly_uids = sum(uids) > len(uids) / 2
    first = uids.index(True) if mostly_uids else 0
    for (number, cells), is_uid in zip(lines[first:], uids[first:], strict=True):
        if len(cells) > 1 or (mostly_uids and not is_uid):
            raise InvalidInputError(
                f"{source}, row {number}: give one UID a line, or a header with the column {column}"
            ) from None
    return [cells[0] for _, cells in lines[first:]]


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_START) else cell


def _plain_numbers(cells: Sequence[str]) -> NDArray[np.float64] | None:
    """The quick way through a column that a script wrote. None if any cell needs a closer look."""
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None
    return values if np.isfinite(values).all() and "_" not in "".join(cells) else None


def _number(cell: str) -> float:
    """The cell's value, or infinity where it is no finite number."""
    digits = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        value = float(digits[:-1]) / 100 if digits[-1] == "%" else float(digits)
    except ValueError:
        return math.inf
    return math.inf if math.isnan(value) or "_" in cell else value


def _decode(file: Path | bytes, source: str) -> str:
    try:
        return (file.read_bytes() if isinstance(file, Path) else file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInputError(f"{source} is not UTF-8 text; save it as CSV UTF-8") from None


def _rows(text: str, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with its line number."""
    lines = io.StringIO(text, newline="")
    # Strict, or a stray quote would swallow the rest of the file without a word.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    last = 0
    try:
        for row in reader:
            last = reader.line_num
            if row and (row[0].strip() or "".join(row).strip()):
                yield last, row
    except csv.Error as error:
        raise InvalidInputError(f"{source}, row {last + 1}: not valid CSV ({error})") from None


def _hash_problem(cell: str) -> str | None:
    if _SPREADSHEET_ERROR.fullmatch(cell):
        return "a spreadsheet's error stands in place of the value"
    if _COMMENTED_UID.fullmatch(cell):
        return "a row that holds data is no comment; delete the row, or its #"
    return None


def _is_remark(row: list[str], places: Mapping[str, int], required: Columns) -> bool:
    """Tells ``# a comment`` from a row that starts with ``#12``, ``# 12`` or ``#VALUE!``."""
    if _hash_problem(row[0].strip()):
        return False
    if not "".join(row[1:]).strip():
        return True
    if row[0].strip() != "#" and not row[0].startswith("# "):
        return False
    cells = [cell for place in places.values() if place < len(row) and (cell := row[place].strip("# "))]
    numbers = sum(math.isfinite(_number(cell)) for cell in cells)
    return not (_is_complete(row, places, required) and cells and numbers >= len(cells) / 2)


def _is_total(first: str, row: list[str], places: Mapping[str, int], required: Columns) -> bool:
    """In a whole row, a word such as "total" in a column of notes says nothing."""
    is_wanted = any(row[place].strip() == first for place in places.values() if place < len(row))
    return is_wanted or not _is_complete(row, places, required)


def _is_complete(row: list[str], places: Mapping[str, int], required: Columns) -> bool:
    return all(places[column] < len(row) and row[places[column]].strip() for column in required)


def _places(header: Sequence[str], columns: Columns) -> dict[str, int]:
    names = [plain_name(name) for name in header]
    places = {}
    for column, aliases in columns.items():
        known = [names.index(name) for name in map(plain_name, (column, *aliases)) if name in names]
        if known:
            places[column] = known[0]
    return places


def _find_header(text: str, required: Columns, source: str) -> tuple[str, int, list[str]]:
    """The separator, line number and cells of the first row that names every required column."""
    nearest: dict[str, int] = {}
    for number, line in enumerate(islice(io.StringIO(text[:1_000_000], newline=""), _MOST_TITLE_ROWS), 1):
        for separator in _SEPARATORS:
            try:
                row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            places = _places(row, required)
            if len(places) == len(required):
                return separator, number, row
            nearest = max(nearest, places, key=len)
    raise _without_columns(source, [column for column in required if column not in nearest])


def _without_columns(source: str, columns: Sequence[str]) -> InvalidInputError:
    return InvalidInputError(f"{source}: no header row has the column {', '.join(columns)}")
