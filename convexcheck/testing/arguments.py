"""Checks on what the assertions and strategies are given."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from convexcheck.kernel.errors import BadInput

FLOAT_TYPES = ("float16", "float32", "float64")


def count(value: Any, name: str) -> int:
    """A whole number that is at least 1."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise BadInput(f"{name} is {value!r}; give a whole number that is at least 1")
    return int(value)


def number(value: Any, name: str, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    wanted = "a positive number" if positive else "a number that is at least 0"
    try:
        result = float(value)
    except (TypeError, ValueError):
        raise BadInput(f"{name} is {value!r}; give {wanted}") from None
    if not 0 <= result < math.inf or (positive and result == 0):
        raise BadInput(f"{name} is {value!r}; give {wanted}")
    return result


def function(value: Any, name: str) -> Callable[..., Any]:
    """Something that can be called."""
    if not callable(value):
        raise BadInput(f"{name} is {value!r}; give a function")
    checked: Callable[..., Any] = value
    return checked


def float_type(value: Any) -> np.dtype[Any]:
    """The NumPy dtype for a name, or for NumPy's, PyTorch's or JAX's own float type."""
    name = getattr(value, "__name__", str(value)).removeprefix("torch.")
    name = "float64" if name == "float" else name
    if name not in FLOAT_TYPES:
        raise BadInput(f"dtype is {value!r}; give one of {', '.join(FLOAT_TYPES)}")
    return np.dtype(name)
