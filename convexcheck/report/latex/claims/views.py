"""Natural substitutions: p = sigmoid(z), t = tanh(z), s = sqrt(1 + z^2) and p = softmax(x).

A view treats its new symbol as free within the range that the kernel finds for its meaning. What
holds for all those values holds for the true one. Each rewritten term is confirmed, by putting the
meaning back, to be the old one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from convexcheck.kernel import terms
from convexcheck.kernel.cell import Cell, range_facts
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.intervals import Interval
from convexcheck.kernel.signs import is_plain
from convexcheck.kernel.terms import ONE, Term, relation
from convexcheck.report.latex.claims.forms import confirmed, factored, neat
from convexcheck.report.latex.claims.writer import Writer, within
from convexcheck.report.latex.of_terms import is_negated, summands

_MOST_VIEWS = 6
Images = dict[Term, tuple[fmpq, Term]]  # a power of a generator, and that in the new symbol


@dataclass(frozen=True)
class View:
    old: Cell
    symbol: Term
    meaning: Term
    head: str  # the function that the meaning applies to the argument
    argument: Term
    images: Images

    @property
    def side(self) -> Interval:
        return self.old.enclose(self.meaning)

    @property
    def cell(self) -> Cell:
        return self.old.given(*range_facts(self.symbol, self.side))

    def __call__(self, term: Term) -> Term:
        """The term in the new symbol, in factors."""
        quotient = self.old.normal(term)

        def image(polynomial: Any) -> Term:
            return terms.add(
                *(
                    terms.mul(value, *map(self._power, quotient.variables, powers))
                    for powers, value in polynomial.terms()
                )
            )

        found = factored(self.cell, self.cell.normal(image(quotient.top) / image(quotient.bottom)))
        if not confirmed(self.old, term, terms.substitute(found, {self.symbol: self.meaning})):
            raise Rejected("the substitution changes the term")
        return found

    def _power(self, variable: tuple[Term, int], k: int) -> Term:
        base, exponent = variable[0], fmpq(k, variable[1])
        unit, image = self.images.get(base, (fmpq(1), ONE))
        whole = (exponent / unit).floor() if base in self.images else 0
        rest = exponent - whole * unit
        return (image ** int(whole) if whole else ONE) * (base**rest if rest else ONE)

    def introduce(self, write: Writer) -> str:
        wishes = {"sigmoid": "pqs", "tanh": ("t", r"\tau", "u"), "sqrt": "swq"}[self.head]
        meaning = write.call(self.head, self.argument)
        letter = write.letter(self.symbol.data, *wishes)
        span = within(letter, self.side)
        return f"Put ${letter} = {meaning}$" + (f", so that ${span}$." if span else ".")


def views(cell: Cell, term: Term, hyperbolic: bool) -> list[View]:
    """The substitutions that the term suggests, the most natural first."""
    symbol = terms.sym(terms.fresh_name("p'", cell.names | term.free))
    found: dict[Term, View] = {}
    for part in terms.subterms(term):
        if part.free and len(found) < _MOST_VIEWS and not any(n[0] == "#" for n in part.free):
            with suppress(Rejected):
                if part.op == "call" and part.data == "exp":
                    found |= {
                        v.meaning: v for v in _logistic(cell, part.args[0], symbol, hyperbolic)
                    }
                elif part.op == "rpow" and part.args[1].op == "num" and part.args[1].data.q == 2:
                    found |= {v.meaning: v for v in _radical(cell, part.args[0], symbol)}
    return list(found.values())


def _solved(cell: Cell, monomial: Term, value: Term) -> Images:
    """Solve monomial = value for one of its generators."""
    quotient = cell.normal(monomial)
    for k, (base, root) in enumerate(quotient.variables):
        up, down = (int(part.degrees()[k]) for part in (quotient.top, quotient.bottom))
        if base.op != "sym" and base.free and len(quotient.top) == 1:
            unit = fmpq(up - down, root)
            image = value / cell.normal(monomial / base**unit).term
            return {base: (unit, image) if unit > 0 else (-unit, 1 / image)}
    raise Rejected("no generator can be solved for")


def _logistic(cell: Cell, exponent: Term, p: Term, hyperbolic: bool) -> Iterator[View]:
    a = neat(cell, exponent)
    a = neat(cell, -a) if is_negated(summands(a)[0]) else a
    for half in (a, a / 2) if hyperbolic else ():
        growth = terms.exp(2 * half)
        images = _solved(cell, growth, (1 + p) / (1 - p))
        yield View(cell, p, 1 - 2 / (1 + growth), "tanh", half, images)
    images = _solved(cell, terms.exp(a), p / (1 - p))
    yield View(cell, p, 1 / (1 + terms.exp(-a)), "sigmoid", a, images)


def _radical(cell: Cell, radicand: Term, s: Term) -> Iterator[View]:
    quotient = cell.normal(radicand)
    root = _solved(cell, terms.sqrt(radicand), s)
    for k, (x, own) in enumerate(quotient.variables):
        low, *middle, high = (
            quotient.like(c, quotient.bottom).term
            for c in quotient.coefficients(k) * (1 + (quotient.top.degrees()[k] < 1))
        )
        if x.op == "sym" and own == 1 and x.data not in low.free | high.free:
            if all(part is terms.ZERO for part in middle):
                images = {**root, x: (fmpq(len(middle) + 1), (s**2 - low) / high)}
                yield View(cell, s, terms.sqrt(radicand), "sqrt", radicand, images)
                return
    yield View(cell, s, terms.sqrt(radicand), "sqrt", radicand, root)


class Weights:
    """The entries of a sum of exponentials over that sum, as a vector p that adds up to 1."""

    def __init__(self, cell: Cell, total: Term, taken: frozenset[str]) -> None:
        self.old, self.total = cell, total
        self.name = terms.fresh_name("p'", cell.names | taken)
        self.index = terms.fresh_index(total.size, cell.names | taken)
        self.meaning = total.opened(self.index)[0] / total
        self.cell = cell.given(*self._facts(terms.sym(self.name, self.index)))
        if not all(is_plain(cell, fact) for fact in self._facts(self.meaning)):
            raise Rejected("these are not weights")

    def _facts(self, entry: Term) -> list[Term]:
        positive = terms.bind("all", self.index, relation("gt", entry))
        return [positive, relation("eq", terms.bind("sum", self.index, entry) - 1)]

    @staticmethod
    def of(cell: Cell, term: Term) -> Weights | None:
        for part in terms.subterms(term):
            divisor = part.args[0] if part.op == "pow" and part.data < 0 else ONE
            if divisor.op == "sum" and divisor.args[0].data == "exp" and divisor.free <= term.free:
                with suppress(Rejected):
                    return Weights(cell, divisor, term.free)
        return None

    def scaled(self, part: Any) -> Any:
        """A term or a whole proof, with the sum taken to be 1. Only the kernel makes that valid."""
        if isinstance(part, dict):
            return {key: self.scaled(value) for key, value in part.items()}
        if isinstance(part, list):
            return list(map(self.scaled, part))
        if not isinstance(part, Term) or part.free.isdisjoint(self.total.free):
            return part
        if part is self.total:
            return ONE
        if part.op in terms.BINDERS:
            index = terms.fresh_index(part.size, part.free | self.total.free)
            return terms.bind(part.op, index, *map(self.scaled, part.opened(index)))
        for k in terms.subterms(part) if part.op == "call" else ():
            fits = k.op in terms.SUBSCRIPTS and k.size == self.total.size
            if fits and self.total.opened(k)[0] is part:
                return terms.sym(self.name, k)
        return terms.rebuild(part, map(self.scaled, part.args))

    def __call__(self, term: Term) -> Term:
        found: Term = self.scaled(term)
        back = terms.instantiate(found, {self.name: ((self.index,), self.meaning)})
        if not confirmed(self.old, term, back):
            raise Rejected("the substitution changes the term")
        return found

    def introduce(self, write: Writer) -> str:
        letter, inner = write.letter(self.name, "p", "q", r"\pi"), write.fork()
        entry = inner(terms.sym(self.name, self.index))
        meaning = f"{inner(self.total.opened(self.index)[0])} / {inner(self.total)}"
        return f"Put ${entry} = {meaning}$, so that the entries of ${letter}$ are positive and add up to 1."
