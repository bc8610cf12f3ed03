"""A derivative written out once, and then held between its bounds."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from convexcheck.kernel import terms
from convexcheck.kernel.cell import Cell
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.signs import Proof, prove
from convexcheck.kernel.terms import ZERO, Term, relation
from convexcheck.report.latex.claims.forms import Evident, evident, factored, confirmed, neat
from convexcheck.report.latex.claims.signs import argue, grounds, shown
from convexcheck.report.latex.claims.views import View, Weights, views
from convexcheck.report.latex.claims.writer import Writer
from convexcheck.report.latex.layout import listed
from convexcheck.report.latex.of_terms import factors
from convexcheck.report.latex.pieces import SUM

_A_LETTER = 1.5  # ems that a substitution must save


class End(NamedTuple):
    """side * (rate - value) >= 0, with the test and the proof that the kernel checked."""

    side: int
    value: Term
    test: Term
    proof: Proof


class _Look(NamedTuple):
    """The rate in some symbols, and for each end a form that shows it, if there is one."""

    view: View | Weights | None
    cell: Cell
    form: Term
    found: list[tuple[Term, Evident] | None]


def between(write: Writer, name: str, ends: Sequence[End]) -> str:
    """low <= name <= high."""
    low, high = ([write(e.value) for e in ends if e.side == side] for side in (1, -1))
    if low and high:
        return rf"{low[0]} \le {name} \le {high[0]}"
    return rf"{name} \ge {low[0]}" if low else rf"{name} \le {high[0]}"


def _look(view: View | Weights | None, cell: Cell, form: Term, ends: Sequence[End]) -> _Look:
    found: list[tuple[Term, Evident] | None] = []
    for end in ends:
        found.append(None)
        # The sign of the rate may be easier to see than the bound, and imply it.
        for value in (ZERO, end.value):
            if value is end.value or cell.truth(relation("ge", -end.side * end.value)):
                gap = form - value if end.side > 0 else value - form
                test = relation("ge", gap)
                plain = (
                    Evident(gap, ()) if test is terms.TRUE else test.args and evident(cell, test)
                )
                if plain:
                    found[-1] = value, plain
                    break
    return _Look(view, cell, form, found)


def plainest(cell: Cell, rate: Term) -> Term:
    with suppress(Rejected):
        form = factored(cell, cell.normal(rate))
        if confirmed(cell, rate, form) and not any(p.op == "sum" for p in terms.subterms(rate)):
            return form
    return neat(cell, rate)


def is_obvious(cell: Cell, rate: Term, ends: Sequence[End]) -> bool:
    """Do the bounds need no word, once the rate is in sight?"""
    form = plainest(cell, rate)
    look = _look(None, cell, form, ends)
    return all(
        found and not found[1].doubtful and (found[0] is ZERO or _is_linear(form))
        for found in look.found
    )


def _is_linear(term: Term) -> bool:
    return all(part.op in ("num", "sym", "add", "mul") for part in terms.subterms(term))


def bounded(write: Writer, cell: Cell, name: str, rate: Term, ends: Sequence[End]) -> list[str]:
    """Give a formula for the rate, which is called `name`, and prove its bounds."""
    looks = [_look(None, cell, plainest(cell, rate), ends)]
    for view in views(cell, rate, write.hyperbolic):
        with suppress(Rejected):
            looks.append(_look(view, view.cell, view(rate), ends))
    look = min(looks, key=lambda look: _cost(write, look))
    if weights := Weights.of(cell, rate):
        with suppress(Rejected):
            ends = [_scaled(weights, end) for end in ends]
            look, cell = _look(weights, weights.cell, weights(rate), ends), weights.cell
    write = write.fork()
    lead = [look.view.introduce(write)] if look.view else []
    lead.append(write.naming(look.form))
    sentences = [*lead, f"{'Then' if any(lead) else 'We have'} ${name} = {write(look.form)}$."]
    if _is_linear(look.form) and not look.form.free - cell.names and not look.form.free:
        return sentences
    pairs = sorted(
        zip(ends, look.found, strict=True), key=lambda p: not p[1] or p[1][0] is not ZERO
    )
    for k, (end, found) in enumerate(pairs):
        value = write.notation.piece(end.value) if end.value is not ZERO else None
        if found and found[0] is ZERO:
            sentences.append(_signed(write, look, end.side, found[1], name))
            continue
        gap = _gap(write, name, end)
        if found:
            test = relation("ge", found[1].form)
            test = test if test.args else relation("ge", terms.sym(name))
            sentences.append(
                f"{'Also' if k else 'So'} {shown(write, look.cell, test, found[1], gap)}."
            )
        else:
            body = argue(write, cell, end.test, end.proof, gap)
            if len(list(filter(None, body))) > 2 or not body[-1].startswith("Indeed"):
                sentences += [rf"We show that ${gap} \ge 0$.", *body]
            else:
                sentences += [body[0], body[-1].replace("Indeed", "Also" if k else "So", 1)][
                    -len(body) :
                ]
    return sentences


def _gap(write: Writer, name: str, end: End) -> str:
    """LaTeX for side * (rate - value)."""
    rate = terms.sym("'rate")
    write.notation.spellings[rate.data] = name
    return write(rate - end.value if end.side > 0 else end.value - rate)


def _scaled(weights: Weights, end: End) -> End:
    """The same end and the same proof, in the weights. The kernel checks it again."""
    test, proof = relation("ge", weights(end.test.args[0])), weights.scaled(end.proof)
    prove(weights.cell, test, proof)
    return End(end.side, weights(end.value), test, proof)


def _cost(write: Writer, look: _Look) -> tuple[int, float]:
    forms = [look.form, *(found[1].form for found in look.found if found and found[0] is not ZERO)]
    missing = sum(found is None for found in look.found)
    hyperbolic = isinstance(look.view, View) and look.view.head == "tanh"
    extra = 0 if look.view is None or hyperbolic else _A_LETTER
    return missing, sum(map(write.length, forms)) + extra


def _signed(write: Writer, look: _Look, side: int, found: Evident, name: str) -> str:
    """That the rate has a sign."""
    sign = rf"${name} \{'ge' if side > 0 else 'le'} 0$"
    since = grounds(write, look.cell, found)
    if found.form is not (side * look.form if side < 0 else look.form):
        subject = "-" * (side < 0) + name
        return f"So {shown(write, look.cell, relation('ge', terms.sym(name)), found, subject)}."
    parts = [part for part in factors(found.form) if part.free]
    if len(parts) > 1 and side > 0:
        return (
            f"Each factor is non-negative{since}. So {sign}."
            if since
            else f"Each factor is non-negative, so {sign}."
        )
    return f"So {sign}{since}."
