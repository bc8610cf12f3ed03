"""A function known only by calling it, and how much of each answer may be rounding.

Every answer gets a cheap allowance from its size and dtype. Before a violation is reported the
noise is also measured, since code can cancel large numbers or work in float32 out of sight: high
order differences along a line annihilate a smooth function and leave its noise (the idea of Moré
and Wild's ECnoise).
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from convexcheck.testing.calling import as_array, call
from convexcheck.testing.choices import Array
from convexcheck.testing.reports import Failure, show
from convexcheck.testing.rounding import ROUNDINGS

SAFETY = 32  # the largest error, over the median one that is measured
ORDER = 6
SPACINGS = (1e-7, 1e-4)
# Irrational offsets: rounding errors on a regular grid can repeat, and cancel in differences.
OFFSETS = np.arange(ORDER + 1) + np.sqrt([2, 3, 5, 7, 11, 13, 17]) % 1 / 2
_WEIGHTS = 1 / (OFFSETS[:, None] - OFFSETS + np.eye(ORDER + 1)).prod(axis=1)
DIFFERENCE = _WEIGHTS / np.linalg.norm(_WEIGHTS)


class OutsideDomain(Exception):
    """The case says nothing about the property, since a point of it is outside the domain."""


class Reading(NamedTuple):
    """An answer, and a bound on the rounding error of each of its entries."""

    value: Any
    noise: float


class BlackBox:
    """A user's function of one vector. `anchors` are ordinary points of its convex domain."""

    def __init__(
        self,
        label: str,
        function: Callable[..., Any],
        shape: tuple[int, ...],
        anchors: Sequence[Array],
        atol: float,
    ) -> None:
        self.label = label
        self.function = function
        self.shape = shape
        self.anchors = anchors
        self.atol = atol
        self.eps = float(np.finfo(anchors[0].dtype).eps)
        self._answers: dict[bytes, Array] = {}

    def read(self, x: Array, careful: bool, *, may_be_infinite: bool = False) -> Reading:
        """The answer at x. A scalar +inf means that x is outside the domain."""
        try:
            answer = self._answer(x)
        except Failure as failure:
            if isinstance(failure.cause, OverflowError):  # Python's math, where NumPy gives inf
                raise OutsideDomain from None
            raise
        size = float(np.abs(answer).max())
        if not math.isfinite(size):
            if self.shape or answer != math.inf:
                facts = {
                    "got": f"{self.label}({show(x)}) = {show(answer)}",
                    "remedy": "if that point is outside the domain, say so with where=",
                }
                raise Failure(f"{self.label} is not finite", facts)
            if not may_be_infinite:
                raise OutsideDomain
            return Reading(math.inf, 0.0)
        noise = self.atol + ROUNDINGS * self.eps * size
        if careful:
            noise += self._background + SAFETY * self._measured(x)
            # A gradient may jump at a kink, and must still be right there.
            noise += 0.0 if self.shape else self.variation(x, ROUNDINGS * self.eps * x)
        return Reading(answer if self.shape else float(answer), noise)

    def variation(self, x: Array, errors: Array) -> float:
        """How far a scalar answer moves when each entry of x is off by its error."""
        answer = self._answer(x)
        return sum(
            max(_finite([abs(self._probe(x + sign * nudge) - answer) for sign in (1, -1)]))
            for nudge in np.diag(errors)
        )

    def _answer(self, x: Array) -> Array:
        key = x.tobytes()
        if key not in self._answers:
            answer = as_array(self.label, call(self.label, self.function, x.copy()), self.shape)
            if answer.dtype.kind == "f":
                self.eps = max(self.eps, float(np.finfo(answer.dtype).eps))
            self._answers[key] = answer.astype(float)
        return self._answers[key]

    def _probe(self, x: Array) -> Array:
        """The answer at a point of our own, which rounding may have put outside the domain."""
        with contextlib.suppress(Failure):
            return self._answer(x.astype(self.anchors[0].dtype))
        return np.full(self.shape, math.nan)

    @cached_property
    def _background(self) -> float:
        """The noise at ordinary points. It stays in flat tails, where it cannot be measured."""
        sizes = _finite([np.abs(self._probe(anchor)).max() for anchor in self.anchors])
        noises = [self._measured(anchor) for anchor in self.anchors]
        return ROUNDINGS * self.eps * float(np.median(sizes)) + SAFETY * max(noises)

    def _measured(self, x: Array) -> float:
        """The typical error near x. The median ignores the few lines that cross a kink."""
        noise = 0.0
        for spacing in (*SPACINGS, self.eps ** (1 / 3)):
            differences = []
            for anchor in self.anchors:
                if np.array_equal(anchor, x):
                    continue
                step = spacing * (anchor.astype(float) - x)
                answers = np.array([self._probe(x + (1 + offset) * step) for offset in OFFSETS])
                differences.append(np.abs(DIFFERENCE @ (answers - answers[0])).max())
            noise = max(noise, float(np.median(_finite(differences))))
        return noise


def _finite(numbers: Sequence[Any]) -> list[float]:
    return [float(number) for number in numbers if math.isfinite(number)] or [0.0]
