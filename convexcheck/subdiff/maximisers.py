"""Where a sup with no closed form is attained, at one point: Danskin's theorem needs them all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations
from math import comb

import sympy as sp

from convexcheck.bridges.sympy import Translator, to_term
from convexcheck.calculus.errors import NoClosedForm
from convexcheck.calculus.line import highest
from convexcheck.calculus.setting import conjuncts, on_line
from convexcheck.kernel import terms
from convexcheck.kernel.derivative import derivative
from convexcheck.kernel.subgradients.exact import identical
from convexcheck.kernel.subgradients.suprema import without_roots
from convexcheck.kernel.terms import Term
from convexcheck.subdiff.nearest import Atom, outside
from convexcheck.subdiff.reals import (
    ONE,
    ZERO,
    Real,
    Vector,
    dot,
    mixed,
    real,
    solve,
    sparse,
    term_of,
)

MAX_FACES = 5000
Row = tuple[Vector, Real]  # an affine function: its slopes and its value at 0


def maximisers(sup: Term, point: Mapping[Term, Term]) -> list[dict[Term, Term]]:
    """Maximisers at which the body's gradients span those at every maximiser."""
    body, test = sup.args
    us = [part for part in terms.subterms(body, test) if part.op == "sym" and part.data in sup.data]
    if not test.free <= set(sup.data):
        raise NoClosedForm("Danskin's theorem needs a sup over a set that the vars do not move")
    slopes = [without_roots(derivative(without_roots(body), x)) for x in point]
    here = terms.substitute(body, point)
    slopes = [terms.substitute(slope, point) for slope in slopes]
    if len(us) == 1:
        return [{us[0]: u} for u in _on_interval(here, test, us[0], slopes)]
    found = _on_polytope(without_roots(here), test, us)
    if len(found) > 1 and not all(_affine(slope, us) for slope in slopes):
        raise NoClosedForm("the sup has several maximisers, and its gradient is curved in them")
    return [{u: term_of(best.get(k, ZERO)) for k, u in enumerate(us)} for best in found]


def _on_interval(body: Term, test: Term, u: Term, slopes: list[Term]) -> list[Term]:
    names = Translator()
    symbol = names(u)
    places = highest(on_line(names(body), symbol, [names(test)]))
    found = [place for place in places if not isinstance(place, sp.Interval)]
    for flat in (place for place in places if isinstance(place, sp.Interval)):
        found += [flat.start, flat.end]
        if all(_affine(slope, [u]) for slope in slopes):
            continue
        if len(slopes) > 1:
            raise NoClosedForm("the sup is attained on a whole interval, with a curve of gradients")
        for side in (1, -1):
            ends = highest(on_line(side * names(slopes[0]), symbol, [flat.as_relational(symbol)]))
            found.append(getattr(ends[0], "start", ends[0]))
    return list(map(to_term, found))


def _affine(term: Term, us: list[Term]) -> Row | None:
    origin = dict.fromkeys(us, terms.ZERO)
    parts = terms.subterms(term)
    if any(part.free and part.op not in ("sym", "add", "mul", "pow") for part in parts):
        return None
    if not term.total:
        return None
    slopes = [terms.substitute(derivative(term, u), origin) for u in us]
    start = terms.substitute(term, origin)
    plain = identical(term, terms.add(start, *map(terms.mul, slopes, us)))
    return (sparse(slopes), real(start)) if plain else None


def _on_polytope(body: Term, test: Term, us: list[Term]) -> list[Vector]:
    """Each vertex of the set where a quadratic is largest is the one stationary point of a face."""
    tests = conjuncts(test)
    rows = [_affine(part.args[0], us) if part.op in ("ge", "eq") else None for part in tests]
    gradient = [_affine(derivative(body, u), us) for u in us]
    if None in rows or None in gradient:
        raise NoClosedForm(
            "no method finds where this sup is attained: over several entries, its body must be"
            " linear on a norm ball, or quadratic on a closed polytope"
        )
    pairs = list(zip(filter(None, rows), tests, strict=True))
    equations = [row for row, part in pairs if part.op == "eq"]
    walls = [row for row, part in pairs if part.op == "ge"]
    _check_bounded(equations, walls, len(us))
    if sum(comb(len(walls), k) for k in range(len(us) + 1)) > MAX_FACES:
        raise NoClosedForm("the set of this sup has too many faces to search")
    values = [
        (real(terms.substitute(body, {u: term_of(at.get(k, ZERO)) for k, u in enumerate(us)})), at)
        for at in _stationary(list(filter(None, gradient)), equations, walls)
    ]
    if not values:
        raise NoClosedForm("the sup runs over an empty set")
    top = max(value for value, _ in values)
    best = [at for value, at in values if not value < top]
    return [a for k, a in enumerate(best) if all(mixed((ONE, a), (-ONE, b)) for b in best[:k])]


def _check_bounded(equations: list[Row], walls: list[Row], size: int) -> None:
    normals = [row for row, _ in (*walls, *equations)] + [mixed((-ONE, r)) for r, _ in equations]
    cone = [Atom({}), *(Atom(normal, True) for normal in normals)]
    if any(outside(cone, {k: side}) for k in range(size) for side in (ONE, -ONE)):
        raise NoClosedForm("Danskin's theorem needs a sup over a bounded set")


def _stationary(gradient: list[Row], equations: list[Row], walls: list[Row]) -> Iterator[Vector]:
    size = len(gradient)
    for face in (face for k in range(size + 1) for face in combinations(walls, k)):
        tight = [*equations, *face]
        matrix = [
            [*(row.get(j, ZERO) for j in range(size)), *(t.get(k, ZERO) for t, _ in tight)]
            for k, (row, _) in enumerate(gradient)
        ]
        matrix += [[row.get(j, ZERO) for j in range(size + len(tight))] for row, _ in tight]
        solved = solve(matrix, [-start for _, start in (*gradient, *tight)])
        if solved is not None:
            at = {k: entry for k, entry in enumerate(solved[0][:size]) if entry}
            if all(dot(row, at) + start >= 0 for row, start in walls):
                yield at
