"""Constants that the rules of composition give, as candidates for the best one."""

from contextlib import suppress

from convexcheck.kernel import terms
from convexcheck.kernel.claims import Problem
from convexcheck.kernel.domain import defined
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.intervals import NEGATIVE
from convexcheck.kernel.lines import Goal, Lines, convex_set
from convexcheck.kernel.statement import Statement
from convexcheck.kernel.terms import ONE, ZERO, Term
from convexcheck.provers.roots import tidy
from convexcheck.provers.search import Prover
from convexcheck.provers.shapes import degree
from convexcheck.provers.tape import Search, Tape
from convexcheck.provers.task import OutOfTime


def propose_constant(statement: Statement, deadline: float) -> list[Term]:
    """Terms in the params and sizes for which the claim may well be provable. Nothing is proved."""
    prover = Prover(statement)
    prover.search.signs.deadline, prover.search.fuel = deadline, 2.0
    found: list[Term] = []
    with suppress(OutOfTime):
        for problem in prover.problems:
            with suppress(Rejected):
                lines = convex_set(
                    Tape(prover.search), problem.space, next(prover.plans(problem))["set"]
                )
                found += _constant(prover.search, problem, lines.given(defined(problem.term)))
    return list(dict.fromkeys(found))


def _constant(search: Search, problem: Problem, lines: Lines) -> list[Term]:
    kind, p = problem.claim.kind, problem.claim.norm
    order, sharp = 1 if kind == "lipschitz" else 2, kind == "strongly_convex"
    bounds = [
        search.solve(Goal(lines, problem.term, order, side), None, sharp).bound
        for side in ((1, -1) if kind == "smooth" else (1,))
    ]
    sizes = [_Gauge(lines, lines.norm(p), p == 2, order, sharp).of(bound) for bound in bounds]
    found = tidy(lines.cell, sizes[0] if sharp else terms.maximum(*sizes))
    moving = frozenset(lines.directions.values())
    return [found] * moving.isdisjoint(found.free)


class _Gauge:
    """The most (or with `least`, the least) that a bound can be for a direction of norm 1."""

    def __init__(self, lines: Lines, norm: Term, euclidean: bool, order: int, least: bool) -> None:
        self.lines, self.norm, self.euclidean, self.order, self.least = (
            lines,
            norm,
            euclidean,
            order,
            least,
        )
        self.moving = frozenset(lines.directions.values())

    def _size(self, term: Term) -> Term:
        return (
            term
            if self.least or not self.lines.cell.sign(term) & NEGATIVE
            else terms.absolute(term)
        )

    def of(self, term: Term) -> Term:
        if self.moving.isdisjoint(term.free):
            return self._size(term)
        for k in range(1, self.order + 1):
            ratio = tidy(self.lines.cell, term / self.norm**k)
            if self.moving.isdisjoint(ratio.free):
                return self._size(ratio)
        if term.op == "add" and (self.least or degree(term, self.moving) > 1):
            return terms.add(*map(self.of, term.args))
        if self.least:
            return ZERO
        if degree(term, self.moving) == 1:
            return self._dual_norm(term)
        if term.op == "sum":
            for p, unit in (
                (1, self.lines.norm(terms.ONE.data)),
                (2, self.lines.norm(2 * ONE.data) ** 2),
            ):
                ratio = tidy(self.lines.cell, term / unit)
                if self.moving.isdisjoint(ratio.free) and self.euclidean and p == 1:
                    return self._size(ratio) * terms.sqrt(terms.size_term(term.size))
        if term.op in ("sum", "top"):
            i = terms.fresh_index(term.size, term.free | self.lines.cell.names)
            body, *test = term.opened(i)
            size = self.of(body)
            return (
                terms.bind(term.op, i, size, *test)
                if term.op == "sum" or i.free <= size.free
                else size
            )
        if term.op in ("pow", "rpow"):
            return self.of(term.args[0]) ** (term.data or term.args[1])
        return (
            terms.rebuild(term, map(self.of, term.args))
            if term.op != "abs"
            else self.of(term.args[0])
        )

    def _dual_norm(self, linear: Term) -> Term:
        """The 2-norm of the coefficients, or else their 1-norm, which is never too small."""
        parts, taken = [], linear.free | self.lines.cell.names
        shapes = {
            self.lines.directions[name]: shape for name, shape in self.lines.variables.items()
        }
        for name in sorted(self.moving & linear.free):
            indices: list[Term] = []
            for size in shapes[name] * 2:
                indices.append(terms.fresh_index(size, taken.union(*(i.free for i in indices))))
            own, unit = indices[: len(shapes[name])], indices[len(shapes[name]) :]
            flags = terms.mul(
                *(terms.branch(terms.same(i, k), 1, 0) for i, k in zip(own, unit, strict=True))
            )
            only = terms.substitute(
                linear,
                {
                    x: ZERO
                    for x in terms.subterms(linear)
                    if x.op == "sym" and x.data in self.moving - {name}
                },
            )
            entry = terms.instantiate(only, {name: (tuple(own), flags)})
            entry = entry**2 if self.euclidean else terms.absolute(entry)
            for k in reversed(unit):
                entry = terms.bind("sum", k, entry)
            parts.append(entry)
        total = tidy(self.lines.cell, terms.add(*parts))
        return terms.sqrt(total) if self.euclidean else total
