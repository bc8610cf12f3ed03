"""Files that hold whole arrays: .npy, .npz and svmlight."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convexcheck.datafiles.sheets import read_text
from convexcheck.kernel.errors import BadInput

MAX_ENTRIES = 10**8  # of an svmlight file once dense, which its size on disk does not bound


def holds_arrays(path: Path) -> bool:
    """Go by the suffix, or by the first row: svmlight files often have no suffix."""
    if path.suffix.lower() in (".npy", ".npz", ".svm", ".svmlight", ".libsvm"):
        return True
    with path.open("rb") as file:
        return bool(re.match(rb"[-+]?[0-9.]+[ \t]+(qid|[0-9]+):[-+0-9.]", file.read(100)))


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays of a file by name. That of an .npy file has the empty name."""
    if path.suffix.lower() not in (".npy", ".npz"):
        return _read_svmlight(path)
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"": loaded}
            arrays = {name: np.asarray(loaded[name]) for name in loaded.files}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        raise BadInput(
            "the file is damaged, or holds Python objects, which are never loaded;"
            " save an array of numbers with numpy.save or numpy.savez",
            place=str(path),
        ) from None
    if not arrays:
        raise BadInput("the file holds no array", place=str(path))
    return arrays


def finite(array: NDArray[Any], place: str) -> NDArray[np.float64]:
    """The array as floats, unless an entry is missing or would be changed."""
    if array.dtype.kind not in "biuf":
        raise BadInput(f"expected real numbers, found entries of type {array.dtype}", place=place)
    if array.size == 0:
        raise BadInput(f"the array is empty (its shape is {array.shape})", place=place)
    values = array.astype(np.float64)
    wrong = ~np.isfinite(values)
    cause = "is not a finite number; fill it in or remove the row"
    if array.dtype.kind in "iu":
        wrong = np.abs(values) >= 2.0**53
        cause = "is too large to be held exactly; convert the array to floats first"
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0])
        axes = [f"{axis} {i + 1}" for axis, i in zip(("row", "column"), index, strict=False)]
        raise BadInput(f"{array[index]} {cause}", place=", ".join([place, *axes]))
    return values


def _read_svmlight(path: Path) -> dict[str, NDArray[Any]]:
    from sklearn.datasets import load_svmlight_file  # takes over a second to import

    lines = read_text(path).splitlines()

    def load(part: list[str]) -> Any:
        return load_svmlight_file(io.BytesIO("\n".join(part).encode()))

    try:
        features, labels = load(lines)
    except (ValueError, OverflowError) as error:
        place = str(path)
        for number, line in enumerate(lines, start=1):  # the reader does not say where
            try:
                load([line])
            except (ValueError, OverflowError):
                place = f"{path}, row {number}"
                break
        raise BadInput(
            f"{error}; each row should read LABEL COLUMN:VALUE COLUMN:VALUE ...", place=place
        ) from None
    rows, columns = features.shape
    if rows * columns > MAX_ENTRIES:
        raise BadInput(
            f"{rows:,} rows of {columns:,} columns are more than {MAX_ENTRIES:,} entries;"
            " keep fewer columns",
            place=str(path),
        )
    return {"X": features.toarray(), "y": labels}
