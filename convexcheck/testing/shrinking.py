"""Make a failing input easy to read.

Hypothesis shrinks only what it generated, and most failures are found at points computed from the
formula. So inputs are shrunk by value: towards zero, small integers and few digits.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from convexcheck.testing.choices import Array

Case = Mapping[str, Array]

MOST_TRIALS = 600


def shrink(case: Case, still_fails: Callable[[Case], bool]) -> Case:
    """The simplest case found on which `still_fails` holds."""
    tried: set[bytes] = set()
    while True:
        for candidate in _candidates(case):
            key = b"".join(array.tobytes() for array in candidate.values())
            if key in tried or _total_cost(candidate) >= _total_cost(case):
                continue
            if len(tried) == MOST_TRIALS:
                return case
            tried.add(key)
            if still_fails(candidate):
                case = candidate
                break
        else:
            return case


def _candidates(case: Case) -> Iterator[Case]:
    for digits in (0, 1, 2):
        yield {name: np.asarray(np.round(array, digits) + 0) for name, array in case.items()}
    for name, array in case.items():
        for value in dict.fromkeys(array.ravel().tolist()):
            # Tied entries move together first, since the tie is often what matters.
            tied = np.flatnonzero(array == value)
            groups = [tied] if len(tied) == 1 else [tied, *tied[:, None]]
            for group in groups:
                for simpler in _simpler(value):
                    changed = array.copy()
                    changed.flat[group] = simpler
                    yield {**case, name: changed}


def _simpler(value: float) -> Iterator[float]:
    """Replacements for one number, boldest first."""
    yield from (0.0, 1.0, -1.0, 0.5, float(round(value)))
    if abs(value) >= 1:
        yield float(math.trunc(math.copysign(math.sqrt(abs(value)), value)))
        whole = math.trunc(value)
        step = abs(whole) // 2
        while step and step > abs(whole) >> 12:
            yield whole - math.copysign(step, value)
            step //= 2
    elif value:
        exponent = math.floor(math.log10(abs(value)))
        for closer in (exponent // 2, exponent * 3 // 4, exponent + 1, exponent):
            yield math.copysign(float(f"1e{closer}"), value)
    for digits in (1, 2, 3, 5):
        yield float(f"{value:.{digits}g}")


def _total_cost(case: Case) -> float:
    return sum(_cost(value) for array in case.values() for value in array.flat)


def _cost(value: np.floating[Any]) -> float:
    """Integers cost their length, and other numbers more for each digit."""
    number = float(value)
    if number.is_integer():
        return math.log10(1 + abs(number))
    mantissa = np.format_float_scientific(value, trim="-").lstrip("-").partition("e")[0]
    return 3 + len(mantissa) + abs(math.log10(abs(number))) / 10
