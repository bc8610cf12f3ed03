"""A function of one scalar, cut at its kinks, jumps and borders into smooth stretches."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import sympy as sp

from convexcheck.calculus.errors import NoClosedForm
from convexcheck.calculus.facts import SIGNS_OF, Facts, by_cases, factored
from convexcheck.calculus.pieces import Resolver
from convexcheck.calculus.setting import Setting
from convexcheck.calculus.tidy import is_zero, tidy

MAX_KNOTS = 64
MAX_CASES = 27  # of the params
_MAX_ORDER = 8  # of a zero whose side is told by derivatives
_INVERSES = {sp.exp: sp.log, sp.log: sp.exp, sp.sinh: sp.asinh, sp.asinh: sp.sinh}
_MEANS = {"gt": ">", "ge": ">=", "eq": "=="}


@dataclass(frozen=True)
class Stretch:
    """An open interval, and the function's formula on it. That is None outside the domain."""

    low: Any
    high: Any
    formula: Any


@dataclass(frozen=True)
class Knot:
    """A point with the function's value, or None, and its one-sided derivatives.

    Outside the domain the function counts as +oo, so `left` is -oo at a lower border.
    """

    at: Any
    value: Any
    left: Any = None
    right: Any = None


@dataclass(frozen=True)
class Line:
    """Where `facts.cases` hold of the params: knots[k] lies between stretches[k] and the next."""

    facts: Facts
    stretches: tuple[Stretch, ...]
    knots: tuple[Knot, ...]


def lines(setting: Setting) -> list[Line]:
    """The function in each case of the params that changes the order of its knots."""
    found = by_cases(lambda facts: _line(setting, facts), setting.facts, MAX_CASES)
    return [line for _, line in found]


def knot_at(setting: Setting, facts: Facts, at: Any) -> Knot:
    """The value and slopes at one point, from the formulas that hold just beside it."""
    x = setting.coordinates[0]
    value = _formula(_Near(setting, facts, at, 0))
    if value is None:
        return Knot(at, None)
    value = value.xreplace({x: at})
    sides = [_formula(_Near(setting, facts, at, side)) for side in (-1, 1)]
    return Knot(at, value, *(slope(f, x, at, value, s, facts) for f, s in zip(sides, (-1, 1))))


def limit(formula: Any, x: Any, at: Any, side: int, facts: Facts) -> Any:
    """The limit of a smooth formula as x tends to a point from the right (1) or the left (-1)."""
    if at.is_finite is not False and _is_regular(formula, x, at, facts):
        return facts.refined(formula.xreplace({x: at}))
    signed = {s: _signed(s, facts) for s in (formula + at).free_symbols if s != x and s.is_Symbol}
    step = sp.Dummy(positive=True)
    path = -side / step if at.is_finite is False else at + side * step
    try:
        found = sp.limit(formula.xreplace({x: path}).xreplace(signed), step, 0, "+")
    except (NotImplementedError, ValueError, sp.PoleError):
        found = sp.nan
    found = found.xreplace({dummy: name for name, dummy in signed.items()})
    if found.has(sp.oo, -sp.oo) and found.is_Mul:
        factors = [f for f in found.args if f.is_finite is not False]
        found = sp.Mul(*(f for f in found.args if f not in factors)) * facts.sign(sp.Mul(*factors))
    unclear = found.has(sp.oo, -sp.oo) and not found.is_Number
    if unclear or found.has(sp.nan, sp.zoo, sp.Limit, sp.AccumBounds, sp.I):
        raise NoClosedForm(f"no limit of {formula} was found as {x} tends to {at}")
    return found


def slope(formula: Any, x: Any, at: Any, value: Any, side: int, facts: Facts) -> Any:
    """A one-sided derivative at a point where the function is `value`. At a jump it is infinite."""
    reached = sp.oo if formula is None else limit(formula, x, at, side, facts)
    if jump := order(reached, value, facts):
        return side * jump * sp.oo
    return tidy(limit(formula.diff(x), x, at, side, facts))


def order(a: Any, b: Any, facts: Facts) -> int:
    """The sign of a - b, where either may be infinite."""
    if a in (sp.oo, -sp.oo) or b in (sp.oo, -sp.oo):
        return 0 if a == b else 1 if a == sp.oo or b == -sp.oo else -1
    return 0 if is_zero(a - b) else facts.sign(tidy(a - b))


def roots(expr: Any, x: Any, facts: Facts) -> list[Any]:
    """A list that holds every real zero of a smooth expression, unless it is 0 throughout."""
    if x not in expr.free_symbols or 0 not in facts.signs(expr):
        return []
    if expr.is_Pow and x not in expr.exp.free_symbols:
        return [] if expr.exp.is_negative else roots(expr.base, x, facts)
    if expr.is_Mul or (expr := factored(expr)).is_Mul:
        return [root for factor in expr.args for root in roots(factor, x, facts)]
    if expr.is_Pow and x not in expr.exp.free_symbols:
        return roots(expr, x, facts)
    if expr.is_polynomial(x) and (polynomial := sp.Poly(expr, x)).degree() <= 2:
        return _quadratic_roots([0, 0, *polynomial.all_coeffs()][-3:], facts)
    constant, moving = expr.as_independent(x, as_Add=True)
    scale, inner = moving.as_independent(x, as_Add=False)
    if facts.sign(scale) == 0:
        return []
    target = -constant / scale
    if inner.func in (sp.exp, sp.cosh) and facts.sign(target) <= 0:
        return []
    if inner.func in _INVERSES:
        return roots(inner.args[0] - _INVERSES[inner.func](target), x, facts)
    if inner.is_Pow and inner.exp.is_Rational:
        size = (facts.sign(target) * target) ** (1 / inner.exp)
        candidates = [b for b in (size, -size) if inner.exp.is_Integer or b is size]
        real = [b for b in candidates if facts.signs(b**inner.exp) == facts.signs(target)]
        return [root for base in real for root in roots(inner.base - base, x, facts)]
    if inner.func in (sp.tanh, sp.atan, sp.erf) and target == 0:
        return roots(inner.args[0], x, facts)
    raise NoClosedForm(f"the equation {expr} = 0 cannot be solved for {x}")


def _quadratic_roots(coefficients: list[Any], facts: Facts) -> list[Any]:
    a, b, c = map(sp.sympify, coefficients)
    if facts.sign(a) == 0:
        return [tidy(-c / b)] if facts.sign(b) else []
    gap = tidy(b**2 / (4 * a**2) - c / a)
    if facts.sign(gap) < 0:
        return []
    return [-b / (2 * a) + side * facts.refined(sp.sqrt(gap)) for side in (-1, 1)]


def _signed(name: Any, facts: Facts) -> Any:
    """A stand-in for a param that tells SymPy's `limit` its sign."""
    known = {(1,): "positive", (-1,): "negative"}.get(tuple(facts.signs(name)), "real")
    return sp.Dummy(**{known: True})


def _is_regular(formula: Any, x: Any, at: Any, facts: Facts) -> bool:
    """Is each part of the formula continuous at the point?"""
    for part in sp.postorder_traversal(formula):
        risky = isinstance(part, sp.log) or (part.is_Pow and facts.signs(part.exp) != {1})
        if risky and x in part.free_symbols:
            inner = part.args[0].xreplace({x: at})
            if is_zero(inner) or facts.signs(inner) == {0}:
                return False
    return True


def _formula(resolver: Resolver) -> Any:
    setting = resolver.setting
    return resolver.formula(setting.term) if resolver.holds(setting.domain) else None


class _OnLine(Resolver):
    def __init__(self, setting: Setting, facts: Facts) -> None:
        super().__init__(setting)
        self.facts, self.x = facts, setting.coordinates[0]

    def compares(self, expr: Any, op: str) -> bool:
        """A question on the params alone splits no case that it need not."""
        if self.x not in expr.free_symbols and self.facts.signs(expr) <= SIGNS_OF[_MEANS[op]]:
            return True
        return super().compares(expr, op)


class _Near(_OnLine):
    """Resolves at a point (side 0), or just to its left (-1) or right (1)."""

    def __init__(self, setting: Setting, facts: Facts, at: Any, side: int) -> None:
        super().__init__(setting, facts)
        self.at, self.side = at, side

    def sign(self, expr: Any) -> int:
        x, facts = self.x, self.facts
        if not self.side:
            return order(facts.refined(expr.xreplace({x: self.at})), sp.S.Zero, facts)
        if len(signs := facts.signs(expr)) == 1 or is_zero(expr):
            return min(signs) if len(signs) == 1 else 0
        for k in range(_MAX_ORDER):
            if found := order(limit(expr, x, self.at, self.side, facts), sp.S.Zero, facts):
                return int(found * self.side**k)
            expr = expr.diff(x)
        if len(signs - {0}) == 1:
            return min(signs - {0})
        raise NoClosedForm(f"cannot tell which branch is taken beside {x} = {self.at}")


class _Cut(Exception):
    """An interval holds a point at which the formula may change."""


class _Between(_OnLine):
    """Resolves on an open interval, or finds a point at which to cut it."""

    def __init__(self, setting: Setting, facts: Facts, low: Any, high: Any) -> None:
        super().__init__(setting, facts)
        self.low, self.high = low, high
        ends = [end for end in (low, high) if end.is_finite is not False]
        outward = {(True, False): -1, (False, True): 1}.get((low == -sp.oo, high == sp.oo), 0)
        self.middle = sum(ends) / sp.Integer(len(ends) or 1) + outward
        self.inside = facts.given(*between(self.x, low, high))

    def sign(self, expr: Any) -> int:
        if is_zero(expr):
            return 0
        if len(signs := self.inside.signs(expr)) == 1:
            return min(signs)
        for root in roots(expr, self.x, self.facts):
            gaps = [b - a for a, b in pairwise((self.low, root, self.high))]
            finite = [tidy(gap) for gap in gaps if not gap.has(sp.oo, -sp.oo)]
            outside = any(1 not in self.facts.signs(gap) for gap in finite)
            if not outside and all(self.facts.sign(gap) > 0 for gap in finite):
                raise _Cut(root)
        return self.facts.sign(tidy(expr.xreplace({self.x: self.middle})))


def between(x: Any, low: Any, high: Any, closed: tuple[bool, bool] = (False, False)) -> list[Any]:
    """The conditions for x to lie in an interval."""
    if low == high:
        return [sp.Eq(x, low, evaluate=False)]
    ends = ((low, (sp.Gt, sp.Ge)[closed[0]]), (high, (sp.Lt, sp.Le)[closed[1]]))
    return [kind(x, end, evaluate=False) for end, kind in ends if end not in (sp.oo, -sp.oo)]


def _line(setting: Setting, facts: Facts) -> Line:
    x, stretches = setting.coordinates[0], list[Stretch]()
    ends = [sp.oo, -sp.oo]  # a stack, with the left end of the next stretch on top
    while len(ends) > 1:
        if len(ends) + len(stretches) > MAX_KNOTS:
            raise NoClosedForm(f"the formula has more than {MAX_KNOTS} kinks")
        try:
            formula = _formula(_Between(setting, facts, ends[-1], ends[-2]))
        except _Cut as cut:
            ends.insert(-1, cut.args[0])
        else:
            stretches.append(Stretch(ends.pop(), ends[-1], formula))
    knots = []
    for before, after in pairwise(stretches):
        at, value = after.low, _formula(_Near(setting, facts, after.low, 0))
        if value is None:
            knots.append(Knot(at, None))
            continue
        value = tidy(facts.refined(value.xreplace({x: at})))
        left = slope(before.formula, x, at, value, -1, facts)
        knots.append(Knot(at, value, left, slope(after.formula, x, at, value, 1, facts)))
    return Line(facts, tuple(stretches), tuple(knots))


@dataclass(frozen=True)
class Span:
    """An interval or a point, and what something is on it."""

    low: Any
    high: Any
    closed: tuple[bool, bool]
    value: Any

    def condition(self, x: Any) -> Any:
        return sp.And(*between(x, self.low, self.high, self.closed))


def spans(line: Line, on_stretches: list[Any], at_knots: list[Any], x: Any) -> list[Span]:
    """Values along a line, with each knot joined to a neighbour whose formula covers it.

    None stands for no value.
    """

    def covers(formula: Any, at: Any, value: Any) -> bool:
        if formula is None or not isinstance(value, sp.Expr) or not isinstance(formula, sp.Expr):
            return False
        plain = _is_regular(formula, x, at, line.facts)
        return plain and is_zero(line.facts.refined(formula.xreplace({x: at})) - value)

    found = [Span(-sp.oo, line.stretches[0].high, (False, False), on_stretches[0])]
    for stretch, formula, value in zip(line.stretches[1:], on_stretches[1:], at_knots, strict=True):
        at, last = stretch.low, found[-1]
        joins_left, joins_right = covers(last.value, at, value), covers(formula, at, value)
        if joins_left and joins_right and is_zero(last.value - formula):
            found[-1] = Span(last.low, stretch.high, last.closed, formula)
            continue
        # A knot goes to the bounded one of its neighbours, as people write Huber's loss.
        joins_left &= not (joins_right and last.low == -sp.oo and stretch.high != sp.oo)
        if joins_left:
            found[-1] = Span(last.low, at, (last.closed[0], True), last.value)
        elif not joins_right:
            found.append(Span(at, at, (True, True), value))
        found.append(Span(at, stretch.high, (joins_right and not joins_left, False), formula))
    return [span for span in found if span.value is not None]
