"""Which atoms may occur in multipliers, and values of them at which to solve in floats."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence

from convexcheck.kernel.theorems.normal import normal
from convexcheck.kernel.theorems.ratios import Ratio, atoms_of
from convexcheck.kernel.theorems.terms import Term
from convexcheck.proofs.linear import Point, evaluate
from convexcheck.proofs.rows import POSITIVE_ONE, Row, is_parameter

_MAX_CONSTANTS = 5


def sample(parameters: Sequence[Term], rows: Sequence[Row], count: int) -> list[Point]:
    """Values of the parameters, of moderate size, that satisfy the rows about them alone."""
    if not parameters:
        return [{}]
    bounds = [row for row in rows if set(atoms_of(row.value)) <= set(parameters)]
    tests = [Ratio(row.value) for row in bounds if row.relation != "=="]
    generator, points = random.Random(0), []
    signs = {name: [1.0, 1.0, -1.0] for name in parameters}
    for test in tests:
        if len(test.top) == 1 and len(names := atoms_of(test.top)) == 1:
            allowed = [s for s in (1.0, -1.0) if evaluate(test, {names[0]: s}) > 0]
            signs[names[0]] = allowed or [1.0]
    for attempt in range(1500):
        point: dict[Term, float] = {}
        for name in sorted(parameters, key=lambda each: each.size):
            drawn = generator.choice(signs[name]) * math.exp(
                generator.gauss(0, 0.7 + attempt / 500)
            )
            inside = normal(name.args[0]) if name.op in ("sqrt", "abs") else None
            if inside is not None and point.keys() >= set(atoms_of(inside.top, inside.bottom)):
                drawn = abs(evaluate(inside, point)) ** (0.5 if name.op == "sqrt" else 1)
            point[name] = drawn
        if all(evaluate(test, point) > 0 for test in tests):
            points.append(point)
            if len(points) == count:
                break
    return points


def main_rows(rows: Sequence[Row], parameters: Sequence[Term]) -> list[Row]:
    return [POSITIVE_ONE, *(row for row in rows if not row.atoms <= set(parameters))]


def choices(rows: Sequence[Row]) -> list[list[Term]]:
    """The plain reals that multiply other things; then enough atoms to leave every row linear."""
    atoms = atoms_of(*(row.value for row in rows))
    plain = [base for base in atoms if is_parameter(base)]
    tangled = [dict(monomial) for row in rows if not row.offered for monomial in row.value]
    found = [_straightened(tangled, atoms, [])]
    if len(plain) < len(atoms):
        found = [plain, *found, _straightened(tangled, atoms, plain)]
    elif len(atoms) <= _MAX_CONSTANTS:
        straight = [base for base in atoms if all(m.get(base, 1) == 1 for m in tangled)]
        found += [[other for other in atoms if other is not base] for base in straight]
    return list({frozenset(choice): choice for choice in found if choice}.values())


def _straightened(
    monomials: Sequence[dict[Term, int]], atoms: Sequence[Term], start: Sequence[Term]
) -> list[Term]:
    """Add the commonest atom of the monomials that are not yet linear, until all are."""
    chosen = list(start)
    while True:
        rests = [{base: k for base, k in m.items() if base not in chosen} for m in monomials]
        curved = [rest for rest in rests if list(rest.values()) not in ([], [1])]
        if not curved:
            return chosen
        counts = {a: (sum(a in rest for rest in curved), is_parameter(a), -a.size) for a in atoms}
        chosen.append(max(atoms, key=counts.__getitem__))
