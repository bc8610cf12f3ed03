"""Gradients and Hessians rule by rule, and subdifferentials with their active sets.

These are computations, so they are set as remarks. Only what the kernel checked is a proposition.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sympy as sp

from convexcheck.bridges.sympy_nodes import Supremum
from convexcheck.calculus.derivatives import Derivative, Piece
from convexcheck.calculus.rules import Step
from convexcheck.calculus.tidy import tidy_inside
from convexcheck.kernel.statement import Function
from convexcheck.report.derive import NAMES, blocks, caveats, least_norm, stated_region
from convexcheck.report.latex.formulas import Notation
from convexcheck.report.latex.layout import chain, display, items, listed, proof, prose, theorem
from convexcheck.report.latex.pieces import RELATIONS
from convexcheck.report.sets import Active, Summary, meaning, slopes_of
from convexcheck.report.vectors import between, compact, readable
from convexcheck.subdiff.cases import Case, Symbolic
from convexcheck.subdiff.membership import Inside, Outside
from convexcheck.subdiff.multipliers import Kink
from convexcheck.subdiff.point import PointSet
from convexcheck.subdiff.reals import sympy_of

_MAX_STEPS = 24
_MAX_ITEMS = 12
_MAX_MATRIX = 40  # operations in a matrix that is set as a whole
_RULES = {
    "sum": "sum rule",
    "multiple": "constant factor",
    "product": "product rule",
    "quotient": "quotient rule",
    "power": "power rule",
    "chain": "chain rule",
    "absolute value": "away from 0",
    "maximum": "largest part",
    "minimum": "least part",
    "branches": "branch by branch",
    "Danskin": "Danskin's theorem",
}


class Page:
    """The blocks of a derivation about one function."""

    def __init__(self, function: Function) -> None:
        self.function, self.notation = function, Notation.of(function)
        self.f = self.notation.fresh("f", r"\ell", "F")
        self.vars = ", ".join(self.notation.name(x.name) for x in function.variables)

    def tex(self, formula: Any) -> str:
        if (ends := between(formula)) is not None:
            return " ".join(
                RELATIONS[part] if isinstance(part, str) else self.tex(part) for part in ends
            )
        return self.notation(readable(formula) if isinstance(formula, sp.Basic) else formula)

    def _where(self, condition: Any, word: str = "where") -> str:
        return "" if condition == sp.true else f" {word} ${self.tex(compact(condition))}$"

    def definition(self, values: Mapping[str, Any] = {}) -> str:
        tests = [f"${self.tex(test)}$" for test in self.function.conditions]
        tests += [f"${self.notation.name(name)} = {self.tex(v)}$" for name, v in values.items()]
        formula = f"{self.f}({self.vars}) = {self.tex(self.function.expr)}"
        return prose(
            "Let",
            display(formula + ("," if tests else ".")),
            f"where {listed(tests)}." * bool(tests),
        )

    def _symbol(self, derivative: Derivative, xs: Sequence[Any] = ()) -> str:
        if any(isinstance(x, sp.Indexed) for x in xs):
            return self._partial(xs) + self.f
        if len(derivative.variables) == 1 and derivative.variables[0].is_Symbol:
            return f"{self.f}{chr(39) * derivative.order}({self.vars})"
        below = f"_{{{' '.join(self.tex(getattr(x, 'label', x)) for x in xs)}}}" * bool(xs)
        return rf"\nabla{below}{'^2' * (derivative.order - 1)} {self.f}({self.vars})"

    def _partial(self, xs: Sequence[Any]) -> str:
        return "".join(rf"\partial_{{{self.tex(x)}}} " for x in xs)

    def _equations(self, derivative: Derivative, value: Any, xs: Sequence[Any] = ()) -> list[str]:
        """A matrix with long entries is set entry by entry."""
        if not isinstance(value, sp.MatrixBase) or sp.count_ops(value) <= _MAX_MATRIX // value.cols:
            return [f"{self._symbol(derivative, xs)} = {self.tex(value)}"]
        names = derivative.variables
        if len(value) == 1:
            return [f"{self._symbol(derivative, xs)} = {self.tex(value[0])}"]
        places = [
            (j, k)
            for j in range(value.rows)
            for k in range(value.cols)
            if value.cols == 1 or j <= k
        ]
        return [
            f"{self._partial([names[j], names[k]][: derivative.order])}{self.f} = {self.tex(value[j, k])}"
            for j, k in places
        ]

    def derivative(self, derivative: Derivative) -> list[str]:
        title = NAMES[derivative.order].title()
        if derivative.by_pieces:
            rows = [
                f"{listed([f'${e}$' for e in self._equations(derivative, p.value)])}{self._where(p.region)}."
                for p in derivative.pieces
            ]
            parts = [rf"By cases, in the domain of ${self.f}$:", items(rows)]
        else:
            pairs = blocks(derivative)
            equations = [e for xs, value in pairs for e in self._equations(derivative, value, xs)]
            region = self._where(stated_region(derivative))
            parts = [f"Inside the domain of ${self.f}${region},"]
            parts += [display(e + ("." if e is equations[-1] else ",")) for e in equations]
            parts += ["Functions of a vector act entry by entry."] * any(
                value.has(sp.Lambda) and not isinstance(value, sp.Lambda) for _, value in pairs
            )
        for maximum, place in derivative.maximisers.items():
            names = ", ".join(map(self.tex, place if isinstance(maximum, Supremum) else [place]))
            parts.append(
                f"Here ${names}$ attains ${self.tex(compact(maximum))}$, and nothing else does."
            )
        return [theorem(*parts, kind="remark", title=title), self._derivation(derivative)]

    def _derivation(self, derivative: Derivative) -> str:
        parts = [r"\noindent\emph{Derivation.}"]
        if derivative.order == 2:
            parts.append("Differentiate once more.")
        if not derivative.by_pieces:
            steps = self._steps(derivative.steps)
            return prose(*parts, *steps, self._in_entries(derivative)) if steps else ""
        for piece in derivative.pieces[:_MAX_ITEMS]:
            parts += self._on_piece(piece, derivative.order)
        parts += ["The other pieces are treated alike."] * (len(derivative.pieces) > _MAX_ITEMS)
        closed = any(p.region.has(sp.Le, sp.Ge, sp.Eq) for p in derivative.pieces)
        parts += ["Where a case includes its end, the one-sided derivatives agree there."] * closed
        return prose(*parts)

    def _on_piece(self, piece: Piece, order: int) -> list[str]:
        steps = self._steps(piece.steps)
        if order == 2 and not steps:
            return []
        start = f"Where ${self.tex(piece.region)}$, ${self.f}$ is ${self.tex(piece.formula)}$"
        return [start + (", and" if steps else "."), *steps]

    def _in_entries(self, derivative: Derivative) -> str:
        if derivative.entries:
            deltas = any(step.result.has(sp.KroneckerDelta) for step in derivative.steps)
            note = r" Here $\delta$ is Kronecker's delta." * deltas
            return f"Collecting these entries gives the formula above.{note}"
        return "Collecting terms gives the formula above."

    def _steps(self, steps: Iterable[Step]) -> list[str]:
        """Each rule that was used, from the inside out. An affine part needs none."""
        worth = [step for step in dict.fromkeys(steps) if not _is_plain(step)]
        rows = [
            (
                self._partial([step.variable]) + self._bracketed(step.expression),
                self.tex(_shorter(step.result)),
                _RULES[step.rule],
            )
            for step in worth[:_MAX_STEPS]
        ]
        found = [chain("", [("", f"{left} = {right}", rule) for left, right, rule in rows])]
        more = [f"The other {len(worth) - _MAX_STEPS} steps use the same rules."]
        return found * bool(rows) + more * (len(worth) > _MAX_STEPS)

    def _bracketed(self, expr: Any) -> str:
        whole = self.notation.piece(readable(expr))
        loose = (
            expr.is_Add
            or whole.tex.startswith("-")
            or (expr.is_Mul and r"\frac" not in whole.tex[:5])
        )
        return self.notation(whole._replace(tex=rf"\left({whole.tex}\right)") if loose else whole)

    def _meaning(self, convexity: str, exact: bool) -> str:
        return f"Here ${self.f}$ {meaning(convexity, exact).removeprefix('f ')}."

    def _place(self, summary: Summary) -> str:
        small = {k: v for k, v in summary.point.items() if len(str(v)) < 200}
        values = [f"${self.notation.name(k)} = {self.tex(v)}$" for k, v in small.items()]
        return listed([*values, *["the given data"] * (len(small) < len(summary.point))])

    def point(self, found: PointSet, convexity: str) -> list[str]:
        summary = Summary(found)
        sign = "=" if found.exact else r"\subseteq"
        claim = display(rf"\partial {self.f}({self.vars}) {sign} {self.tex(summary.whole)}.")
        parts = [f"At {self._place(summary)}, where ${self.f} = {self.tex(summary.value)}$,", claim]
        if found.falls is not None:
            way = self.tex(summary.vector(found.falls))
            parts.append(rf"In the direction ${way}$ the slope of ${self.f}$ is $-\infty$.")
            return [theorem(*parts, kind="remark", title="Subdifferential")]
        parts.append(self._meaning(convexity, found.exact))
        if found.blocks:
            least = sp.ImmutableMatrix(least_norm(found))
            about = "about " * least.has(sp.Float)
            parts.append(f"The element of least norm is {about}${self.tex(least)}$.")
        return [theorem(*parts, kind="remark", title="Subdifferential"), self._reasons(summary)]

    def _reasons(self, summary: Summary) -> str:
        found, start = summary.found, r"\noindent\emph{Derivation.}"
        if found.model is None:
            return prose(start, f"The set lies between the one-sided derivatives of ${self.f}$.")
        rows = [f"${self.tex(a)} = {self.tex(b)}$." for a, b in summary.closed_forms]
        rows += map(self._active, summary.active)
        rows += [
            f"${self.tex(b)}$ holds with no slack, and adds its normals." for b in summary.borders
        ]
        if not rows:
            return prose(start, f"No kink counts here, so ${self.f}$ is differentiable.")
        rows[_MAX_ITEMS:] = [f"And {len(rows) - _MAX_ITEMS} more."] * (len(rows) > _MAX_ITEMS)
        if all(part.orientation for part in found.model.parts):
            rule = "Each kink is convex or concave, so the sum and chain rules are exact. They give"
        elif found.exact:
            rule = "The kinks may cancel. The pieces that prevail on an open set nearby give"
        else:
            rule = "The kinks may cancel, so the sum and chain rules give only the outer bound"
        return prose(
            start, "At this point:", items(rows), rule, display(self.tex(summary.as_sum) + ".")
        )

    def _active(self, kink: Active) -> str:
        start = f"${self.tex(kink.kink)} = {self.tex(kink.value)}$"
        parts = listed([f"${self.tex(part)}$" for part in kink.parts])
        return (
            start
            + {
                "maximum": f", and the active set is {parts}. By Danskin's theorem, it has the convex"
                " hull of their slopes.",
                "absolute value": ", so it has the slope of its argument times $[-1, 1]$.",
                "norm": ", so it has the image of the dual norm's unit ball.",
                "branches": f", where the branches {parts} meet.",
            }[kink.rule]
        )

    def cases(self, found: Symbolic, convexity: str) -> list[str]:
        head = rf"\partial {self.f}({self.vars}) " + ("=" if found.exact else r"\subseteq")
        if found.table:
            parts = ["By cases:", items(self._case(head, case) for case in found.table)]
        else:
            element = self.notation.piece(readable(found.element))
            braced = self.notation(element._replace(tex=rf"\left\{{{element.tex}\right\}}"))
            rows = list(map(self._multipliers, found.kinks))
            hull = r"\operatorname{conv}" * found.hull
            parts = ["In the domain,", display(f"{head} {hull}{braced}{',' if rows else '.'}")]
            parts += ["with every choice of these slopes of the kinks:", items(rows)] * bool(rows)
        parts += [f"This holds{self._where(found.region)}."] * (found.region != sp.true)
        parts += [f"{note[0].upper()}{note[1:]}." for note in caveats(found)]
        parts.append(self._meaning(convexity, found.exact))
        return [theorem(*parts, kind="remark", title="Subdifferential")]

    def _case(self, head: str, case: Case) -> str:
        sets = [
            f"the active set of ${self.tex(kink)}$ is {listed([f'${self.tex(p)}$' for p in parts])}"
            for kink, parts in case.active
            if len(parts) > 1 and not isinstance(kink, sp.Abs)
        ]
        reason = f"; {listed(sets)} (Danskin)" * bool(sets)
        return f"${head} {self.tex(slopes_of(case))}${self._where(case.condition)}{reason}."

    def _multipliers(self, kink: Kink) -> str:
        if not kink.multipliers:
            names = ", ".join(map(self.tex, kink.source.args[1]))
            return f"${names}$ attains ${self.tex(compact(kink.source))}$."
        cases = [
            rf"${self.tex(each.symbol)} \in {self.tex(compact(found))}${self._where(test, 'if')}"
            for each in kink.multipliers
            for test, found in each.cases
        ]
        rule = "Danskin's theorem" if kink.rule in ("maximum", "Danskin") else kink.rule
        joint = self._where(kink.joint, "; and").lstrip()
        return f"For ${self.tex(compact(kink.source))}$ ({rule}): {'; '.join(cases)}{joint}."

    def membership(self, found: PointSet, vector: Any, evidence: Inside | Outside) -> list[str]:
        summary = Summary(found)
        v, g = self.tex(summary.vector(vector)), self.notation.fresh("v", "g")
        start = f"At {self._place(summary)}, the vector ${g} = {v}$"
        if isinstance(evidence, Inside):
            claim = f"{start} lies in Clarke's set, which is the subdifferential if ${self.f}$ is convex."
            pairs = [*evidence.elements, *evidence.normals]
            weighted = [
                rf"{self._bracketed(sympy_of(w))} \cdot {self._bracketed(summary.vector(e))}"
                for w, e in pairs
            ]
            normals = " plus normals of the domain" * bool(evidence.normals)
            parts = [f"It is a convex combination of gradients of active pieces{normals}:"]
            parts.append(display(f"{g} = {' + '.join(weighted)}."))
        elif evidence.point is None:
            claim = f"{start} is not a subgradient."
            way = self.tex(summary.vector(evidence.direction))
            parts = [f"In the direction ${way}$ it rises faster than ${self.f}$."]
        else:
            claim, y = f"{start} is not a subgradient.", self.notation.fresh("y", "z", "w")
            x = self.vars if len(self.function.variables) == 1 else f"({self.vars})"
            value, line = (self.tex(sympy_of(n)) for n in (evidence.value, evidence.line))
            tangent = rf"{self.f}({self.vars}) + \langle {g}, {y} - {x} \rangle"
            parts = [f"At ${y} = {self.tex(summary.vector(evidence.point))}$,"]
            parts.append(display(f"{self.f}({y}) = {value} < {line} = {tangent}."))
        if evidence.checked:
            return [theorem(claim, kind="proposition"), proof(*parts)]
        return [theorem(claim, *parts, kind="remark")]


def _is_plain(step: Step) -> bool:
    """A sum or a multiple of symbols and entries, whose derivative one sees at once."""
    curved = step.expression.has(sp.Function, sp.Pow, sp.Sum, sp.Max, sp.Min, sp.Lambda)
    return step.rule in ("sum", "multiple") and not curved


def _shorter(result: Any) -> Any:
    """The rule's own result, unless a tidy form is much shorter."""
    tidied = tidy_inside(result)
    return tidied if 2 * sp.count_ops(tidied) < sp.count_ops(result) else result
