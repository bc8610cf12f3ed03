"""Multipliers when a sum of squares is needed as well: semidefinite programming, made exact.

The unknowns are the multipliers and the entries of two symmetric matrices, one over vectors and one
over real monomials. Floats choose the rows. Linear algebra over the parameters then leaves a few
unknowns free, and each is fixed by an exact equation that keeps the program feasible at several
values of the parameters: a cross term that cancels, or a minor that is zero or largest.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import combinations, combinations_with_replacement
from typing import Protocol

import clarabel
import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import sparse

from convexcheck.kernel.theorems import terms
from convexcheck.kernel.theorems.normal import ROOTS, as_term, in_order, inner, normal, tidy
from convexcheck.kernel.theorems.ratios import (
    UNIT,
    Monomial,
    Ratio,
    atom,
    atoms_of,
    constant,
    total,
)
from convexcheck.kernel.theorems.terms import VECTOR, Term
from convexcheck.proofs import linear
from convexcheck.proofs.linear import Column, Equation, Point
from convexcheck.proofs.rows import Row, Weights, factorise, square_row, usable

MAX_BASIS = 16
_SLACK = 2e-7  # how far below zero an eigenvalue may be in a program that counts as feasible
Array = NDArray[np.float64]


class Average(Protocol):
    """A sum or an expectation, under which squares are non-negative too."""

    def bases(self, atoms: Sequence[Term]) -> list[list[Term]]: ...

    def product(self, a: Term, b: Term) -> Ratio: ...

    def square_row(self, term: Term) -> Row | None: ...


@dataclass
class _Program:
    rows: list[Row]
    blocks: list[list[Term]]
    under: list[Average | None]  # for each block
    entries: dict[tuple[int, int, int], int]  # block, i <= j: the number of that unknown
    columns: list[Column]

    def entry(self, block: int, i: int, j: int) -> int:
        return self.entries[block, min(i, j), max(i, j)]


def solve(
    rows: Sequence[Row],
    parameters: Collection[Term],
    points: Sequence[Point],
    averages: Sequence[Average],
    tick: Callable[[], None],
) -> Iterator[Weights]:
    """Candidates for weights under which the rows and some squares cancel."""
    program = _program(rows, parameters, averages)
    if program is None:
        return
    strict = [float(row.relation == "<" and bool(row.facts)) for row in program.rows]
    systems = [linear.matrix(program.columns, point) for point in points]
    first = _feasible(program, systems[0], dict(enumerate(strict)))
    if first is None:
        return
    anchor = int(np.argmax(first[: len(strict)] * strict))
    unused = _unused_rows(program, systems, anchor, tick)
    if unused is None:
        return
    solved: dict[int, Equation] = {place: {} for place in unused}
    if not all(
        linear.eliminate(solved, e, anchor) for e in linear.equations(enumerate(program.columns))
    ):
        return
    if not parameters:
        yield from _rounded(program, solved, anchor)
    if _fix_free_unknowns(program, solved, anchor, points, tick):
        values = [
            solved.get(k, {anchor: constant(1)}).get(anchor, constant(0))
            for k in range(len(program.columns))
        ]
        yield from _decompositions(program, values)


def _program(
    rows: Sequence[Row], parameters: Collection[Term], averages: Sequence[Average]
) -> _Program | None:
    own = {m: None for row in rows if not row.offered for m in linear.column(row.value, parameters)}
    every = {m: None for row in rows for m in linear.column(row.value, parameters)}
    lengths = [base for m in every if len(m) == 1 for base, k in m if k == 1 and base.op == "dot"]
    vectors = [base.args[0] for base in lengths if base.args[0] is base.args[1]]
    blocks = [b for b in (vectors, _half_monomials(own)) if 0 < len(b) <= MAX_BASIS]
    under: list[Average | None] = [None] * len(blocks)
    for average in averages:
        found = average.bases(atoms_of(dict.fromkeys(every, fmpq(1))))
        blocks, under = [*blocks, *found], [*under, *[average] * len(found)]
    products = {
        (b, i, j): (over.product if over else _product)(block[i], block[j])
        * constant(1 if i == j else 2)
        for b, (block, over) in enumerate(zip(blocks, under, strict=True))
        for i, j in combinations_with_replacement(range(len(block)), 2)
    }
    if not blocks or any(len(block) > MAX_BASIS for block in blocks):
        return None
    if any(len(product.bottom) > 1 for product in products.values()):
        return None
    columns = [linear.column(product.top, parameters) for product in products.values()]
    if parameters:
        kept = list(rows)
    else:
        mixed = {m for (_, i, j), p in products.items() for m in p.top if i != j or len(p.top) > 1}
        kept = usable(rows, ({m for product in products.values() for m in product.top}, mixed))
    if not any(row.relation == "<" and row.facts for row in kept):
        return None
    entries = {key: len(kept) + place for place, key in enumerate(products)}
    return _Program(
        kept, blocks, under, entries, [linear.column(r.value, parameters) for r in kept] + columns
    )


def _half_monomials(monomials: Collection[Monomial]) -> list[Term]:
    """Monomials whose products may make up the given ones."""
    atoms = atoms_of(dict.fromkeys(monomials, fmpq(1)))
    roots = {as_term(_product(base, base)): base for base in atoms if base.op in ROOTS}
    halves: dict[Monomial, None] = {}
    for monomial in monomials:
        if monomial and all(power % 2 == 0 or base in roots for base, power in monomial):
            odd = [(roots[base], 1) for base, power in monomial if power % 2]
            halves[frozenset([*((b, k // 2) for b, k in monomial if k // 2), *odd])] = None
        if len(monomial) == 2 and any(base.op in ROOTS for base, _ in monomial):
            halves |= {frozenset([item]): None for item in monomial}
    if not halves:
        return []
    for monomial in list(halves):
        for base, power in monomial:  # and what lies below them
            for lower in range(power):
                halves[(monomial - {(base, power)}) | ({(base, lower)} if lower else set())] = None
    for a, b in combinations(list(halves)[: 2 * MAX_BASIS], 2):  # and between them
        mean = {base: dict(a).get(base, 0) + dict(b).get(base, 0) for base, _ in a | b}
        if all(power % 2 == 0 for power in mean.values()):
            halves[frozenset((base, k // 2) for base, k in mean.items() if k)] = None
    basis = [
        as_term(Ratio({m: fmpq(1)})) for m in in_order(dict.fromkeys([*halves, UNIT], fmpq(1)))
    ]
    basis = basis[: 3 * MAX_BASIS]
    while True:  # a square that nothing can cancel is of no use
        reached = {
            UNIT,
            *monomials,
            *(m for a, b in combinations(basis, 2) for m in _product(a, b).top),
        }
        kept = [each for each in basis if reached.issuperset(_product(each, each).top)]
        if kept == basis:
            return basis
        basis = kept


@cache
def _product(a: Term, b: Term) -> Ratio:
    return inner(normal(a), normal(b)) if a.sort == VECTOR else tidy(normal(a) * normal(b))


def _feasible(program: _Program, system: Array, scale: dict[int, float]) -> Array | None:
    """Unknowns in the kernel of `system` with non-negative multipliers and matrices, if any."""
    count = len(program.columns)  # one more variable bounds the eigenvalues from below
    if not np.isfinite(system).all():
        return None
    unit = np.eye(count + 1)
    zero = np.vstack([np.pad(system, ((0, 0), (0, 1))), sum(w * unit[k] for k, w in scale.items())])
    signed = [place for place, row in enumerate(program.rows) if row.relation != "=="]
    positive = np.vstack([-unit[signed], unit[-1], unit[signed].sum(axis=0) / 1e4])
    parts, bounds = (
        [zero, positive],
        [np.eye(len(zero))[-1], np.r_[np.zeros(len(signed)), 1.0, 1.0]],
    )
    cones = [clarabel.ZeroConeT(len(zero)), clarabel.NonnegativeConeT(len(positive))]
    for b, block in enumerate(program.blocks):
        cells = [(i, j) for j in range(len(block)) for i in range(j + 1)]
        picks = [(unit[program.entry(b, i, j)], i == j) for i, j in cells]
        parts.append(
            np.array([unit[-1] - pick if on else -np.sqrt(2) * pick for pick, on in picks])
        )
        bounds.append(np.zeros(len(cells)))
        cones.append(clarabel.PSDTriangleConeT(len(block)))
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_iter, settings.max_threads = False, 60, 1
    solution = clarabel.DefaultSolver(
        sparse.csc_matrix((count + 1, count + 1)),
        -unit[-1],
        sparse.csc_matrix(np.vstack(parts)),
        np.concatenate(bounds),
        cones,
        settings,
    ).solve()
    found = np.array(solution.x)
    return found[:-1] if "Solved" in str(solution.status) and found[-1] > -_SLACK else None


def _unused_rows(
    program: _Program, systems: Sequence[Array], anchor: int, tick: Callable[[], None]
) -> list[int] | None:
    """As many rows as can be done without; the last and those merely offered go first."""
    unit = np.eye(len(program.columns))

    def works(without: list[int]) -> bool:
        tick()
        return all(
            _feasible(program, np.vstack([s, unit[without]]), {anchor: 1.0}) is not None
            for s in systems
        )

    def drop(unused: list[int], candidates: list[int]) -> list[int]:
        if works(unused + candidates):
            return unused + candidates
        half = len(candidates) // 2
        return drop(drop(unused, candidates[:half]), candidates[half:]) if half else unused

    order = sorted(range(len(program.rows)), key=lambda k: (not program.rows[k].offered, -k))
    return drop([], [place for place in order if place != anchor]) if works([]) else None


def _system(program: _Program, solved: dict[int, Equation], point: Point) -> Array:
    system = np.zeros((len(solved), len(program.columns)))
    for line, (unknown, value) in zip(system, solved.items(), strict=True):
        line[unknown] = -1
        for free, coefficient in value.items():
            line[free] = linear.evaluate(coefficient, point)
    return system


def _rounded(program: _Program, solved: dict[int, Equation], anchor: int) -> Iterator[Weights]:
    found = _feasible(program, _system(program, solved, {}), {anchor: 1.0})
    for limit in (1, 4, 12, 60, 10**3, 10**5, 10**8) if found is not None else ():
        near = [Fraction(value).limit_denominator(limit) for value in found]
        free = [constant(fmpq(each.numerator, each.denominator)) for each in near]
        values = [
            total(c * free[f] for f, c in solved[k].items()) if k in solved else free[k]
            for k in range(len(free))
        ]
        yield from _decompositions(program, values)


def _fix_free_unknowns(
    program: _Program,
    solved: dict[int, Equation],
    anchor: int,
    points: Sequence[Point],
    tick: Callable[[], None],
) -> bool:
    while len(solved) < len(program.columns) - 1:
        tried = set()
        for equation in _candidate_equations(program, solved, anchor):
            tick()
            trial = dict(solved)
            if not linear.eliminate(trial, equation, anchor) or len(trial) == len(solved):
                continue
            key = tuple((k, as_term(c)) for k, c in sorted(trial[next(reversed(trial))].items()))
            if (next(reversed(trial)), key) in tried:
                continue
            tried.add((next(reversed(trial)), key))
            if all(
                _feasible(program, _system(program, trial, p), {anchor: 1.0}) is not None
                for p in points
            ):
                solved.update(trial)
                break
        else:
            return False
    return True


def _candidate_equations(
    program: _Program, solved: dict[int, Equation], anchor: int
) -> Iterator[Equation]:
    count = len(program.columns)
    yield from ({unknown: constant(1)} for unknown in range(count))
    names = {
        k: terms.variable(f"?u{k}", terms.REAL)
        for k in range(count)
        if k not in solved and k != anchor
    }
    free = {k: atom(name) for k, name in names.items()} | {anchor: constant(1)}
    values = [
        total(c * free[f] for f, c in solved.get(k, {k: constant(1)}).items()) for k in range(count)
    ]
    places = {frozenset([(name, 1)]): k for k, name in names.items()} | {UNIT: anchor}
    others = set(atoms_of(*(p for value in values for p in (value.top, value.bottom)))) - {
        *names.values()
    }
    for minor in _minors(program, values):
        for factor in factorise(minor)[1] if minor else ():
            polynomial = linear.column(normal(factor).top, others)
            for candidate in (polynomial, *(_slope(polynomial, name) for name in names.values())):
                if candidate and candidate.keys() <= places.keys():
                    yield {places[monomial]: value for monomial, value in candidate.items()}


def _slope(polynomial: Column, name: Term) -> Column:
    slope = {}
    for monomial, coefficient in polynomial.items():
        if power := dict(monomial).get(name, 0):
            (lower,) = (Ratio({monomial: fmpq(1)}) / atom(name)).top
            slope[lower] = coefficient * constant(power)
    return slope


def _minors(program: _Program, values: Sequence[Ratio]) -> Iterator[Ratio]:
    """The principal minors of orders 2 and 3."""
    for order in (2, 3):
        for b, block in enumerate(program.blocks):
            live = [i for i in range(len(block)) if values[program.entry(b, i, i)]]
            for chosen in combinations(live[:7], order):
                cell = [[values[program.entry(b, i, j)] for j in chosen] for i in chosen]
                rest = _complement(cell, 0)
                yield (rest if order == 2 or not rest[0][0] else _complement(rest, 0))[0][0]


def _complement(matrix: list[list[Ratio]], pivot: int) -> list[list[Ratio]]:
    rest = [i for i in range(len(matrix)) if i != pivot]
    line = matrix[pivot]
    return [[tidy(matrix[i][j] - line[i] * line[j] / line[pivot]) for j in rest] for i in rest]


def _decompositions(program: _Program, values: Sequence[Ratio]) -> Iterator[Weights]:
    """Complete the squares, taking the simplest pivots first and then in the opposite order."""
    weights = [(value, row) for value, row in zip(values, program.rows, strict=False) if value]
    if any(row.relation != "==" and (value.value() or 0) < 0 for value, row in weights):
        return
    for choose in (min, max):
        found = list(weights)
        for b, block in enumerate(program.blocks):
            basis, places = list(block), range(len(block))
            matrix = [[values[program.entry(b, i, j)] for j in places] for i in places]
            while live := [i for i in range(len(basis)) if matrix[i][i]]:
                pivot = choose(live, key=lambda i: (as_term(matrix[i][i]).size, i))
                if (matrix[pivot][pivot].value() or 0) < 0:
                    return
                square = _square(matrix[pivot], pivot, basis, program.under[b])
                found += [square] if square else []
                matrix = _complement(matrix, pivot)
                del basis[pivot]
            if any(cell for line in matrix for cell in line):
                return
        yield found


def _square(
    line: list[Ratio], pivot: int, basis: list[Term], over: Average | None
) -> tuple[Ratio, Row] | None:
    """The square that a pivot takes away, with polynomial coefficients inside it."""
    inside = tidy(
        total(cell / line[pivot] * normal(base) for cell, base in zip(line, basis, strict=True))
    )
    clear = Ratio(inside.bottom)
    for base in atoms_of(inside.top):
        clear = clear * atom(base, max(0, *(-dict(m).get(base, 0) for m in inside.top)))
    row = (over.square_row if over else square_row)(
        as_term(tidy(inside * clear), basis[pivot].sort)
    )
    return (tidy(line[pivot] / clear / clear), row) if row else None
