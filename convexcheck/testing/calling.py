"""Call the code under test, and read what it returns."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from convexcheck.testing.choices import Array
from convexcheck.testing.reports import Failure


def call(label: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result. An exception is a failure, and keeps only the function's frames."""
    try:
        # An overflow in a branch not taken only warns; it is judged by its effect on the result.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            return function(*arguments)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
            frames = frames.tb_next
        name = type(error).__name__
        raise Failure(
            f"{label} raised {name}", {"got": f"{name}: {error}"}, error.with_traceback(frames)
        ) from None


def as_array(label: str, result: Any, shape: tuple[int, ...]) -> Array:
    """A copy of a result as real numbers of this shape. Axes of length 1 may differ."""
    try:
        array = np.array(result.detach().numpy() if hasattr(result, "detach") else result)
        if array.dtype.kind == "O" and result is not None:
            array = array.astype(float)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "fiub":
        raise Failure(f"{label} did not return real numbers", {"got": repr(result)})
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise Failure(
            f"{label} has the wrong shape", {"got": str(array.shape), "expected": str(shape)}
        )
    return array.reshape(shape)
