"""The exact value of a term at a point, and how far floating point may stray from it.

The values are the kernel's: rationals, or Arb balls. The error bound is a running error analysis
of the formula as written, in which each input and each operation is off by a few roundings. It
ignores overflow, which is no excuse for a wrong answer.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from convexcheck.kernel import terms
from convexcheck.kernel.errors import Undecided
from convexcheck.kernel.evaluate import Evaluation, Point, Value
from convexcheck.kernel.functions import PRIMITIVES
from convexcheck.kernel.terms import Term

ROUNDINGS = 16  # how many units in the last place honest code may lose in one operation
RELATIONS = ("gt", "ge", "eq")


@dataclass(frozen=True)
class Tie:
    """A term that is 0 to within rounding, where the formula has a kink or a singularity.

    It is `sharp` if it is exactly 0 and floats compute it exactly, so that code can tell.
    """

    gap: Term
    noise: float
    sharp: bool
    switches: bool  # it chooses a branch, as opposed to guarding a log, a root or a quotient


def singular_part(term: Term) -> Term | None:
    """The argument at whose zero this operation, or its derivative, is undefined."""
    if term.op == "rpow" or (term.op == "pow" and term.data < 0):
        return term.args[0]
    return term.args[0] if term.op == "call" and term.data == "log" else None


def to_float(value: Value) -> float:
    """The nearest float, which may be infinite."""
    return float(arb(value))


class Rounded(Evaluation):
    """An evaluation that also bounds rounding errors. Each input may be off by `error` too."""

    def __init__(self, point: Point, dtype: np.dtype[Any], error: float = 0.0) -> None:
        super().__init__(point)
        self.dtype = dtype
        self._error = error
        self._noises: dict[Term, arb] = {}

    def holds(self, test: Term) -> bool:
        """As in the kernel, but two sides that agree to half the working precision are equal."""
        if test.op in RELATIONS:
            gap = self.value(test.args[0])
            if isinstance(gap, arb) and gap.contains(0) and not gap.is_zero():
                if gap.rad() * 2 ** (ctx.prec // 2) <= self.noise(test.args[0]):
                    return test.op != "gt"
                raise Undecided("a condition is too close to call")
        return super().holds(test)

    def noise(self, term: Term) -> arb:
        """A first-order bound on the error of computing the term as written."""
        if term not in self._noises:
            own = self._unit * self._size(term)
            self._noises[term] = (self._inherited(term) + own).abs_upper()
        return self._noises[term]

    def ties(self, root: Term) -> list[Tie]:
        """The kinks and singularities of the branch taken that this point is within rounding of."""
        found = []
        for term in self._path(root):
            if term.op == "max":
                top = max(term.args, key=lambda arg: arb(self.value(arg)).mid())
                found += [self._tie(top, arg, True) for arg in term.args if arg is not top]
            elif term.op == "abs" or term.op in RELATIONS:
                found.append(self._tie(term.args[0], terms.ZERO, True))
            elif (part := singular_part(term)) is not None:
                found.append(self._tie(part, terms.ZERO, False))
        return [tie for tie in found if tie is not None]

    @cached_property
    def _unit(self) -> arb:
        return arb(ROUNDINGS * float(np.finfo(self.dtype).eps))

    def _size(self, term: Term) -> arb:
        return arb(self.value(term)).abs_upper()

    def _inherited(self, term: Term) -> arb:
        """What the errors of the arguments do to the result."""
        args = term.args
        match term.op:
            case "sym":
                return arb(self._error)
            case "add":
                return sum(map(self.noise, args), arb(0))
            case "mul":
                size, error = arb(1), arb(0)
                for arg in args:
                    error = error * (self._size(arg) + self.noise(arg)) + size * self.noise(arg)
                    size *= self._size(arg)
                return error
            case "abs":
                return self.noise(args[0])
            case "max":
                top = self.value(term)
                rivals = [arg for arg in args if not self.value(arg) + self.noise(arg) < top]
                return max(map(self.noise, rivals))
            case "if":
                return self.noise(args[1] if self.holds(args[0]) else args[2])
            case "pow":
                return self._of_power(term, arb(term.data))
            case "rpow":
                size, base = self._size(term), self._size(args[0])
                by_exponent = size * abs(base.log()) * self.noise(args[1]) if base > 0 else arb(0)
                return self._of_power(term, arb(self.value(args[1]))) + by_exponent
            case "call":
                if "slope" not in term.memo:
                    term.memo["slope"] = PRIMITIVES[term.data].derivative(args[0])
                return self._size(term.memo["slope"]) * self.noise(args[0])
        return arb(0)

    def _of_power(self, term: Term, exponent: arb) -> arb:
        base, error = self._size(term.args[0]), self.noise(term.args[0])
        if exponent > 0 and error >= base:  # the first-order term vanishes, or is infinite
            return (2 * error) ** exponent if error > 0 else arb(0)
        return abs(exponent) * self._size(term) * error / base if base > 0 else arb(0)

    def _path(self, root: Term) -> list[Term]:
        """The subterms that were read in evaluating the root."""
        seen, stack = {root: None}, [root]
        while stack:
            term = stack.pop()
            args = term.args
            if term.op == "if":
                args = (args[0], args[1] if self.holds(args[0]) else args[2])
            elif term.op in ("and", "or"):
                last = (k for k, arg in enumerate(args) if self.holds(arg) == (term.op == "or"))
                args = args[: next(last, len(args)) + 1]
            fresh = [arg for arg in args if arg not in seen]
            seen.update(dict.fromkeys(fresh))
            stack += fresh
        return list(seen)

    def _tie(self, left: Term, right: Term, switches: bool) -> Tie | None:
        gap: Any = self.value(left)
        gap -= self.value(right)
        noise = self.noise(left) + self.noise(right)
        if abs(gap) > noise:
            return None
        parts = [part for side in (left, right) for part in self._path(side)]
        sharp = gap == 0 and all(
            self._is_float(part) for part in parts if part.op not in terms.TESTS
        )
        return Tie(left - right, float(noise), bool(sharp), switches)

    def _is_float(self, term: Term) -> bool:
        value = self.value(term)
        return isinstance(value, fmpq) and value == arb(float(self.dtype.type(to_float(value))))
