"""Surrogates whose excess risk is a squared distance: weight |f - P T q|^2.

The quadratic surrogate has T = -L and weight 1/(2k) (Osokin, Bach and Lacoste-Julien 2017).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from flint import fmpq, fmpq_mat

from convexcheck.kernel.calibration import numbers
from convexcheck.kernel.calibration.floors import Floor, Surrogate
from convexcheck.kernel.calibration.numbers import ONE, ZERO, Vector, column, dot
from convexcheck.kernel.calibration.span import Span
from convexcheck.kernel.errors import Rejected


class Squares(Surrogate):
    """`per_label` says that T is a combination of I and 11', rather than a multiple of L."""

    def __init__(self, span: Span, target: fmpq_mat, weight: fmpq, *, per_label: bool) -> None:
        self.span = span
        self.weight = weight
        self.per_label = per_label
        # P T as integers over one denominator, which flint multiplies many times faster.
        self.target, self.denominator = span.project(target).numer_denom()

    def optimum(self, q: Vector) -> Vector:
        """The scores of least risk."""
        return tuple((self.target * column(q) / self.denominator).entries())

    def floors(self, best: int, top: int, gaps: Vector, proof: Any) -> list[Floor]:
        """Weak duality, by Cauchy-Schwarz. With u = f - PTq in the span:

          d.f >= 0        offset <= -(d'PT)_y - slope gaps_y for all y
          ------------------------------------------------------------
                 |Pd| |u| >= d.u >= -d'PTq >= offset + slope x

        The default, d = e_top - e_best and slope 1, is Theorem 7 of the paper when PL = L.
        """
        multipliers, slope = [(best, ONE)], ONE
        if proof is not None:
            numbers.record(proof, "multipliers", "slope")
            multipliers = numbers.weights(proof["multipliers"], self.span.k)
            slope = numbers.rational(proof["slope"])
        d = numbers.lead(top, multipliers, self.span.k)
        length = dot(d, self.span.projection(d))
        if length == 0:
            return [Floor(ZERO, ZERO, max(gaps))]
        leads = (fmpq_mat([d]) * self.target / self.denominator).entries()
        offset = -max(lead + slope * gap for lead, gap in zip(leads, gaps, strict=True))
        return [Floor(offset, slope, max(gaps), self.weight / length)]

    def excess(self, q: Vector, witness: dict[str, Any]) -> tuple[Vector, fmpq]:
        f = numbers.vector(witness.get("scores"), self.span.k)
        if f not in self.span:
            raise Rejected("the scores of the witness are not of the form F theta")
        error = [score - best for score, best in zip(f, self.optimum(q), strict=True)]
        return f, self.weight * dot(error, error)

    def invariant(self, labels: Sequence[int], truths: Sequence[int]) -> bool:
        return not self.per_label or labels == truths
