"""Judge a value, a gradient or a Hessian that code returned at one point."""

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from flint import arb, ctx

from convexcheck.bridges import rationals
from convexcheck.kernel.errors import Undecided, Undefined
from convexcheck.kernel.evaluate import surely
from convexcheck.kernel.terms import Term
from convexcheck.testing.choices import Array
from convexcheck.testing.rounding import ROUNDINGS, Rounded, Tie, to_float
from convexcheck.testing.sampling import Space

T = TypeVar("T")

PRECISIONS = (128, 512, 2048, 8192)
SURE_BITS = 60
NEGLIGIBLE = arb(2) ** -1100  # below every float


class Oracle:
    """What is true at one point. Each answer is worked out when it is first needed.

    Evaluations raise `Undefined` where a term has no value, and `Undecided` where the highest
    precision is not enough.
    """

    def __init__(self, space: Space, point: Array, relative: bool) -> None:
        self.space, self.layout, self.point, self.relative = space, space.layout, point, relative
        self.unit = ROUNDINGS * self.layout.eps
        self.scale = max(1.0, float(np.abs(point[: self.layout.dim]).max()))
        self._here: Rounded | None = None
        self._bits = 0

    def exact(self, parts: Sequence[Term], shift: Array | None = None) -> Array:
        """The terms' values, correct to the last bit, here or at the point plus `shift`."""
        return self._ask(lambda here: np.array([_sure(here, part) for part in parts]), shift)

    def noise(self, parts: Sequence[Term], shift: Array | None = None) -> Array:
        """The rounding errors of computing the terms as they are written."""

        def bounds(here: Rounded) -> Array:
            for part in parts:
                _sure(here, part)
            return np.array([float(here.noise(part)) for part in parts])

        return self._ask(bounds, shift)

    @cached_property
    def value(self) -> float:
        return float(self.exact([self.layout.term])[0])

    def in_reach(self) -> bool:
        """Can the value be worked out? That of exp(exp(1e9)) cannot."""
        try:
            return not math.isnan(self.value)
        except (Undecided, Undefined):
            return False

    @cached_property
    def ties(self) -> list[Tie]:
        """The kinks and singularities that the point is on, to within rounding."""

        def find(here: Rounded) -> list[Tie]:
            _sure(here, self.layout.term)
            return here.ties(self.layout.term)

        return self._ask(find)

    def is_ill_posed(self) -> bool:
        """Could rounding the inputs put the point on a pole, or on the edge of a log or a root?"""
        real = np.setdiff1d(range(len(self.point)), self.layout.entries(self.layout.labels))
        for tie in self.ties:
            if not (tie.sharp or tie.switches):
                with contextlib.suppress(Undefined):
                    gap, *slopes = self.exact([tie.gap, *self.layout.slopes(tie.gap, real)])
                    if abs(gap) < self.unit * np.abs(slopes) @ np.abs(self.point[real]):
                        return True
        return False

    def agrees(self, parts: Sequence[Term], got: Array, exact: Array) -> bool:
        """Is each entry within its tolerance? The costly allowances are computed last."""
        if not np.isfinite(got).all():
            return self.overflows(exact)
        errors = np.abs(got - exact)
        if (errors <= self.unit * np.abs(exact)).all() or not np.isfinite(exact).all():
            return True
        if not self.relative and (errors <= self.unit * max(1.0, np.abs(exact).max())).all():
            return True
        if not self.relative and (errors <= self.noise(parts)).all():
            return True
        return bool((errors <= self.tolerance(parts, exact)).all())

    def overflows(self, exact: Array) -> bool:
        """Is the truth so near the dtype's largest number that any code may overflow on the way?"""
        ceiling = float(np.finfo(self.layout.dtype).max) ** 0.9
        return bool(max(np.abs(exact).max(), abs(self.value)) > ceiling)

    def tolerance(self, parts: Sequence[Term], exact: Array) -> Array:
        """How far each entry may be from `exact`."""
        if self.relative:
            underflow = float(np.finfo(self.layout.dtype).tiny) / self.layout.eps
            allowed: Array = self.unit * np.abs(exact) + self._conditioning(parts, exact)
            return allowed + underflow
        floor = self.unit * max(self._ordinary_size(parts), float(np.abs(exact).max()))
        return self.noise(parts) + floor

    def _conditioning(self, parts: Sequence[Term], exact: Array) -> Array:
        """How far the truth moves when the inputs are rounded, which no algorithm can avoid."""
        total = np.zeros(len(parts))
        labels = self.layout.entries(self.layout.labels)
        for k in np.setdiff1d(np.flatnonzero(self.point), labels):
            shift = np.zeros(len(self.point))
            for sign in (-1, 1):
                shift[k] = sign * self.unit * self.point[k]
                with contextlib.suppress(Undefined):
                    total += np.abs(self.exact(parts, shift) - exact) / 2
        return total

    def _ordinary_size(self, parts: Sequence[Term]) -> float:
        """The size of the answers at ordinary vars.

        Code such as w*(sigmoid(z) - 1) cancels numbers of that size where the answer is tiny.
        """
        size, dim = 1.0, self.layout.dim
        for base in self.space.bases:
            with contextlib.suppress(Undefined, Undecided):
                size = max(size, np.abs(self.exact(parts, (base - self.point)[:dim])).max())
        return min(size, 1 / math.sqrt(self.layout.eps))

    def _ask(self, question: Callable[[Rounded], T], shift: Array | None = None) -> T:
        """Ask at rising precision. The evaluation that sufficed is kept for the next question."""
        if shift is not None:
            moves = list(map(rationals.exact, shift.tolist()))
            return surely(lambda: question(self.layout.at(self.point, moves)), PRECISIONS)

        def attempt() -> T:
            if self._here is None or ctx.prec > self._bits:
                self._here, self._bits = self.layout.at(self.point), ctx.prec
            return question(self._here)

        return surely(attempt, tuple(bits for bits in PRECISIONS if bits >= self._bits))


def _sure(here: Rounded, term: Term) -> float:
    value = here.value(term)
    if isinstance(value, arb) and value.rel_accuracy_bits() < SURE_BITS:
        if not abs(value) < NEGLIGIBLE:
            raise Undecided("the value needs more precision")
        return 0.0
    return to_float(value)
