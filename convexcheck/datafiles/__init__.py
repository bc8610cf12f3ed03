"""Numbers from CSV, .npy, .npz and svmlight files.

A source is a path. ``PATH:NAME`` picks one part of the file: columns of a CSV file (with
commas between them), an array of an .npz file, or ``X`` or ``y`` of an svmlight file. A cell that
is missing or not a number is bad input, and whatever is passed over (a title, a header) is named in
``notes``.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from convexcheck.datafiles.arrays import finite, holds_arrays, read_arrays
from convexcheck.datafiles.sheets import rational, read_sheet
from convexcheck.kernel.errors import BadInput

__all__ = ["Array", "Table", "read_array", "read_rationals", "read_table"]

Source = str | PathLike[str]

_WORKBOOK_SUFFIXES = (".xls", ".xlsx", ".ods", ".numbers")


@dataclass(frozen=True)
class Array:
    """Finite floats, and what was passed over to get them. A CSV file gives two axes."""

    values: NDArray[np.float64]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    """Examples, one a row. ``labels`` holds floats, or strings if the labels are text."""

    features: NDArray[np.float64]
    labels: NDArray[Any]
    columns: tuple[str, ...]
    notes: tuple[str, ...] = ()


def read_array(source: Source) -> Array:
    """Read every number of a file, or of the part that ``PATH:NAME`` names."""
    path, part = _split(source)
    with _reading(path):
        if holds_arrays(path):
            arrays = read_arrays(path)
            return Array(finite(_pick(arrays, part, path), str(source)))
        sheet = read_sheet(path, wanted=part)
    if part is not None and "," in part and part not in (sheet.header or ()):
        columns = [sheet.column(name.strip()) for name in part.split(",")]
        return Array(sheet.floats(columns), sheet.notes)
    if part is not None:
        return Array(sheet.floats([sheet.column(part)])[:, 0], sheet.notes)
    return Array(sheet.floats(sheet.columns), sheet.notes)


def read_rationals(source: Source) -> list[list[fmpq]]:
    """Read a small matrix exactly, as rows. A CSV cell may also be a fraction such as 1/3."""
    path, part = _split(source)
    with _reading(path):
        if part is None and not holds_arrays(path):
            return read_sheet(path, named_rows=True).rationals()
    values = read_array(source).values
    if values.ndim != 2:
        raise BadInput(f"expected a matrix, not an array of shape {values.shape}", place=str(path))
    return [[rational(repr(entry)) for entry in row] for row in values.tolist()]


def read_table(source: Source, label: str | None = None) -> Table:
    """Read examples with their labels.

    ``label`` is a column's name or its number from 1, by default the last column. In an .npz
    file of two arrays it names the array of labels, by default ``y``.
    """
    path = Path(source)
    with _reading(path):
        if holds_arrays(path):
            return _table_of_arrays(read_arrays(path), label, path)
        sheet = read_sheet(path, wanted=label)
    target = sheet.columns[-1] if label is None else sheet.column(label)
    others = [column for column in sheet.columns if column != target]
    if not others:
        raise BadInput("there is only the label column; add the features", place=str(path))
    names = tuple(sheet.name(column) for column in others)
    return Table(sheet.floats(others), sheet.labels(target), names, sheet.notes)


def _table_of_arrays(arrays: dict[str, NDArray[Any]], label: str | None, path: Path) -> Table:
    if len(arrays) == 1:
        (matrix,) = arrays.values()
        features, labels = _split_off_column(finite(matrix, str(path)), label, path)
    elif len(arrays) == 2:
        key = "y" if label is None or path.suffix.lower() != ".npz" else label
        labels = _pick(arrays, key, path)
        if labels.dtype.kind != "U":
            labels = finite(labels, f"{path}:{key}")
        (other,) = set(arrays) - {key}
        features = finite(arrays[other], f"{path}:{other}")
    else:
        raise BadInput(
            f"expected one array of features and one of labels, found {', '.join(arrays)}",
            place=str(path),
        )
    if features.ndim != 2 or labels.shape not in ((len(features),), (len(features), 1)):
        raise BadInput(
            f"features of shape {features.shape} do not go with labels of shape {labels.shape};"
            " give one row of features for each label",
            place=str(path),
        )
    names = tuple(str(number + 1) for number in range(features.shape[1]))
    return Table(features, labels.reshape(-1), names)


def _split_off_column(
    matrix: NDArray[np.float64], label: str | None, path: Path
) -> tuple[NDArray[np.float64], NDArray[Any]]:
    if matrix.ndim != 2 or matrix.shape[1] < 2:
        raise BadInput("expected a matrix of features with a label column", place=str(path))
    width = matrix.shape[1]
    if label is not None and not (label.isdecimal() and 1 <= int(label) <= width):
        raise BadInput(
            f"the columns have no names; give the label's number, 1 to {width}", place=str(path)
        )
    column = width - 1 if label is None else int(label) - 1
    return np.delete(matrix, column, axis=1), matrix[:, column]


def _split(source: Source) -> tuple[Path, str | None]:
    """Separate ``PATH:NAME``. A file whose own name holds a colon wins."""
    text = str(source)
    colons = [place for place, character in enumerate(text) if character == ":"]
    for place in [len(text), *reversed(colons)]:
        if Path(text[:place]).is_file():
            return Path(text[:place]), text[place + 1 :] or None
    return Path(text), None


def _pick(arrays: dict[str, NDArray[Any]], part: str | None, path: Path) -> NDArray[Any]:
    if part is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    if part is None or part not in arrays:
        problem = "there are several arrays" if part is None else f"there is no array {part!r}"
        choices = " or ".join(f"{path}:{name}" if name else str(path) for name in arrays)
        raise BadInput(f"{problem}; write {choices}", place=str(path))
    return arrays[part]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise BadInput("workbooks are not read; save the sheet as CSV", place=str(path))
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise BadInput(f"cannot read the file: {cause}", place=str(path)) from None
