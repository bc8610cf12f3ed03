"""Delimited text, as programs, editors and spreadsheets save it.

A row is numbered as an editor or a spreadsheet shows it: by its line in the file, from 1.
"""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from convexcheck.kernel.errors import BadInput

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_FRACTION = re.compile(r"[-+]?[0-9]+/0*[1-9][0-9]*")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[,.][0-9]{3}")
_DAMAGED_NUMBER = re.compile(r"[-+]?[.,]?\d|[-+]?inf(inity)?$|#[A-Z/0]+[!?]", re.IGNORECASE)
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
_MAX_CELL = 1000  # characters in a number


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """The rows of data in a file, all of one width, under an optional header."""

    path: Path
    header: list[str] | None
    rows: list[Row]
    columns: list[int]  # those that hold data
    delimiter: str
    notes: tuple[str, ...]

    def name(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else str(column + 1)

    def column(self, name: str) -> int:
        """Find a column by its name or, failing that, by its number from 1."""
        for spell in (str.strip, str.casefold):
            found = [c for c in self.columns if spell(self.name(c)) == spell(name)]
            if len(found) == 1:
                return found[0]
            if found:
                raise BadInput(
                    f"{len(found)} columns are named {name!r}; give the column's number",
                    place=str(self.path),
                )
        if name.isdecimal() and int(name) - 1 in self.columns:
            return int(name) - 1
        names = ", ".join(repr(self.name(column)) for column in self.columns)
        raise BadInput(f"there is no column {name!r}; choose among {names}", place=str(self.path))

    def floats(self, columns: Sequence[int]) -> NDArray[np.float64]:
        comma = self._has_decimal_commas(columns)
        values = np.empty((len(self.rows), len(columns)))
        for index, row in enumerate(self.rows):
            values[index] = [float(self._number(row, column, comma)) for column in columns]
        for index, place in np.argwhere(np.isinf(values)):
            raise self._error(self.rows[index], columns[place], "is too large; rescale the column")
        return values

    def rationals(self) -> list[list[fmpq]]:
        comma = self._has_decimal_commas(self.columns)

        def text(row: Row, column: int) -> str:
            cell = row.cells[column]
            is_fraction = len(cell) <= _MAX_CELL and _FRACTION.fullmatch(cell)
            return cell if is_fraction else self._number(row, column, comma)

        return [[rational(text(row, column)) for column in self.columns] for row in self.rows]

    def labels(self, column: int) -> NDArray[Any]:
        """Floats if most labels are numbers, so that a slip among them is no new class."""
        cells = [unicodedata.normalize("NFC", row.cells[column]) for row in self.rows]
        if sum(map(_is_number, cells)) > len(cells) // 2:
            return self.floats([column])[:, 0]
        spellings: dict[str, str] = {}
        for row, cell in zip(self.rows, cells, strict=True):
            if cell.casefold() in _MISSING - {"-", "none"}:
                raise self._error(row, column, "is a missing label; fill it in or remove the row")
            first = spellings.setdefault(cell.casefold(), cell)
            if first != cell and len(cell) > 1:
                raise self._error(row, column, f"is spelt {first!r} above; spell a label one way")
        return np.array(cells)

    def _number(self, row: Row, column: int, comma: bool) -> str:
        cell = row.cells[column]
        if comma and "." in cell and _is_number(cell):
            raise self._error(
                row, column, "has a point where other cells have a comma; use one decimal mark"
            )
        text = cell.replace(",", ".") if comma else cell
        if len(text) <= _MAX_CELL and _NUMBER.fullmatch(text):
            return text
        if cell.casefold() in _MISSING:
            raise self._error(row, column, "is a missing value; fill it in or remove the row")
        raise self._error(
            row, column, "is not a number; write it plainly, as in -1234.5, or remove the column"
        )

    def _has_decimal_commas(self, columns: Sequence[int]) -> bool:
        """Whether commas mark decimals. 1,234 alone settles it only between semicolons."""
        doubtful = None
        for row in self.rows:
            for column in columns:
                cell = row.cells[column]
                if "," in cell and _DECIMAL_COMMA.fullmatch(cell):
                    if self.delimiter == ";" or not _GROUPED.fullmatch(cell):
                        return True
                    doubtful = doubtful or (row, column)
        if doubtful:
            raise self._error(
                *doubtful,
                "may have a decimal comma or a thousands separator; write 1.234 or 1234",
            )
        return False

    def _error(self, row: Row, column: int, cause: str) -> BadInput:
        cell = row.cells[column]
        name = f" ({self.header[column]!r})" if self.header and self.header[column] else ""
        return BadInput(
            f"{repr(cell[:40]) if cell else 'the empty cell'} {cause}",
            place=f"{self.path}, row {row.line}, column {column + 1}{name}",
        )


def rational(text: str) -> fmpq:
    return fmpq(*Fraction(text).as_integer_ratio())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(
            'the file is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)',
            place=str(path),
        ) from None


def read_sheet(path: Path, wanted: str | None = None, named_rows: bool = False) -> Sheet:
    """Split a file into title, header and data. A row that holds ``wanted`` is the header.

    With ``named_rows``, a first column of words holds row names even if it has a heading.
    """
    text = read_text(path).rstrip("\x1a \t\n").replace("\N{MINUS SIGN}", "-")
    delimiter = _delimiter(text)
    every_row = _split(text, delimiter, path)
    rows = [row for row in every_row if any(row.cells)]
    comments = [row for row in rows if _is_comment(row)]
    rows = [row for row in rows if not _is_comment(row)]
    if not rows:
        raise BadInput("the file holds no data", place=str(path))
    width = _usual_width(rows)
    titles, header, data = _divide(rows, width, wanted)
    if not data:
        raise BadInput("the file holds no row of numbers", place=str(path))
    if delimiter == "," and titles and not header:
        _refuse_split_decimals(data, path)
    cells = len(data[0].cells)
    width = max(width, _used_width(header) if header else 0)
    for row in [header, *data] if header else data:
        _fit(row, width, path)
    # In a single column a blank row may be a missing value; pandas writes a last one as "".
    last = max(row.line for row in every_row if row.cells) if width == 1 else data[-1].line
    first = 1 if width == 1 and not (header or titles or comments) else (header or data[0]).line
    inner = range(first, last + 1)
    gaps = [row for row in every_row if row.line in inner and not any(row.cells)]
    if gaps and width == 1:
        raise BadInput(
            "a value is missing; fill it in or remove the row",
            place=f"{path}, row {gaps[0].line}, column 1",
        )
    names = header.cells if header else None
    columns = [c for c in range(width) if any(row.cells[c] for row in [header or data[0], *data])]
    skipped = {"title": titles, "comment": comments, "blank": gaps}
    notes = [_note(path, kind, found) for kind, found in skipped.items() if found]
    if len(columns) < cells:
        notes.append(f"{path}: skipped the columns that are wholly empty")
    if header:
        notes.append(f"{path}: row {header.line} is the header")
        words = named_rows and not any(_is_number(row.cells[columns[0]]) for row in data)
        if len(columns) > 1 and (words or not header.cells[columns[0]]):
            _refuse_totals(data[-1], columns[0], path)
            notes.append(
                f"{path}: column {columns.pop(0) + 1} has no name and is taken as row names"
            )
    return Sheet(path, names, data, columns, delimiter, tuple(notes))


def _delimiter(text: str) -> str:
    """Judge by the last rows, since the first may be a title. A comma may be a decimal mark."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    sample = [re.sub(r'"[^"]*"', "q", line) for line in lines[-20:]]
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line.strip(" ") for line in sample) > len(sample):
            return delimiter
    spaced = [line.split() for line in sample if "," not in line]
    if 2 * sum(sum(map(_is_number, words)) > 1 for words in spaced) > len(sample):
        return " "
    return ","


def _split(text: str, delimiter: str, path: Path) -> list[Row]:
    if delimiter == " ":
        lines = enumerate(text.split("\n"), start=1)
        return [Row(n, [line] if line.startswith("#") else line.split()) for n, line in lines]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise BadInput(
            f"this is not CSV ({error}); check the quotes", place=f"{path}, row {reader.line_num}"
        ) from None


def _is_comment(row: Row) -> bool:
    """As NumPy writes them. A spreadsheet's #N/A and a column named # are no comments."""
    first = row.cells[0]
    return first.startswith("# ") or (first == "#" and len(row.cells) == 1)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace(",", ".")) or _FRACTION.fullmatch(cell))


def _used_width(row: Row) -> int:
    return max(column + 1 for column, cell in enumerate(row.cells) if cell)


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(_used_width(row) for row in rows if any(map(_is_number, row.cells)))
    return max(counts, key=lambda width: (counts[width], width), default=_used_width(rows[-1]))


def _divide(
    rows: list[Row], width: int, wanted: str | None
) -> tuple[list[Row], Row | None, list[Row]]:
    """Titles, header and data. A row that may be damaged data is data, and so gets its error."""
    start = 0
    while start < len(rows) and _is_heading(rows[start], width, wanted):
        start += 1
    headings, data = rows[:start], rows[start:]
    full = [place for place, row in enumerate(headings) if _used_width(row) >= width]
    if not full:
        return headings, None, data
    # Words directly under a header are a row of data; a blank row between them marks a title.
    position = full.pop()
    while full and rows[full[-1]].line + 1 == rows[position].line:
        position = full.pop()
    return headings[:position], rows[position], rows[position + 1 :]


def _is_heading(row: Row, width: int, wanted: str | None) -> bool:
    filled = [cell for cell in row.cells if cell]
    numbers = [cell for cell in filled if _is_number(cell)]
    words = [cell for cell in filled if not _is_number(cell) and cell.casefold() not in _MISSING]
    if wanted in words:
        return True
    if not numbers:
        return any(" " in word or not _DAMAGED_NUMBER.match(word) for word in words)
    if len(filled) < width - 1 and row.cells[0] in words:
        return True  # "Exported on, 2024"
    # pandas numbers the columns that have no name, and leaves the corner empty.
    return not row.cells[0] and len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))


def _fit(row: Row, width: int, path: Path) -> None:
    """Pad or trim empty cells at the end of a row; a padded cell is reported when it is read."""
    if _used_width(row) > width:
        raise BadInput(
            f"the row has {_used_width(row)} cells where most rows have {width};"
            " look for a stray delimiter here, or an empty column in the other rows",
            place=f"{path}, row {row.line}, column {width + 1}",
        )
    row.cells[:] = (row.cells + [""] * width)[:width]


def _refuse_totals(last: Row, column: int, path: Path) -> None:
    if last.cells[column].casefold().rstrip(":s") in ("total", "grand total", "sum"):
        raise BadInput(
            f"the row {last.cells[column]!r} seems to sum up the others; remove or rename it",
            place=f"{path}, row {last.line}",
        )


def _refuse_split_decimals(data: list[Row], path: Path) -> None:
    """One name above rows such as 1,5 is a header of decimals as likely as a title of pairs."""
    if all(_DECIMAL_COMMA.fullmatch(",".join(row.cells)) or len(row.cells) == 1 for row in data):
        raise BadInput(
            "this is either one column with decimal commas or two columns under a title;"
            " write decimal points, or name both columns",
            place=f"{path}, row {data[0].line}",
        )


def _note(path: Path, kind: str, rows: list[Row]) -> str:
    lines = ", ".join(str(row.line) for row in rows[:5]) + (", ..." if len(rows) > 5 else "")
    return f"{path}: skipped {len(rows)} {kind} row{'s' * (len(rows) > 1)} ({lines})"
