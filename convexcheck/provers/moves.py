"""Which of the kernel's rules to try on a goal, and in what order."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from convexcheck.kernel import terms
from convexcheck.kernel.bounds import factored, rate
from convexcheck.kernel.derivative import smooth_where
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.intervals import NEGATIVE, NIL, POSITIVE
from convexcheck.kernel.lines import Goal, direction, strict
from convexcheck.kernel.pieces import lone_variable
from convexcheck.kernel.terms import ONE, ZERO, Term, relation
from convexcheck.provers import compositions, estimates
from convexcheck.provers.breakpoints import NeedsCase, pieces
from convexcheck.provers.roots import tidy
from convexcheck.provers.seams import seams
from convexcheck.provers.sets import point_inside
from convexcheck.provers.shapes import degree, outer_parts, summands
from convexcheck.provers.tape import NOTHING_LOST, Move, Search, always, only
from convexcheck.provers.task import Stuck

_FEW = 3  # a sum with more curved parts than this is taken apart before it is differentiated
_LONG_SHOT = 2.0  # in one scalar, the structure seldom helps where the derivative has not


def moves(search: Search, goal: Goal, target: Term | None, sharp: bool) -> Iterator[Move]:
    lines, order = goal.lines, degree(goal.term, goal.lines.names)
    lone = list(lines.variables.values()) == [()]
    if order <= 1:
        yield Move({"rule": "affine" if order else "constant"})
        return
    if (lean := _without_zeros(goal.term)) is not goal.term:
        yield Move({"rule": "sum", "parts": [lean]}, always(target))
        return
    if order == goal.order and not (lone and target is not None):
        yield Move({"rule": "line", "bound": rate(goal)})
    if target is None:
        yield from _guessed(search, goal, sharp, lone)
    elif not lone:
        if search.plausible(goal, target):
            methods = [_structure, _line]
            for method in methods[::-1] if target is not ZERO and _is_bare(goal) else methods:
                yield from method(search, goal, target)
            yield from _last_resorts(search, goal, target)
    else:
        many = sum(degree(part, lines.names) > 1 for part in _parts(goal)) > _FEW
        if many:
            yield from _sum(search, goal, target)
        direct = False
        for move in _pieces(search, goal, target):
            direct = True
            yield move
        if (not direct or search.fuel > _LONG_SHOT) and search.plausible(goal, target):
            others = chain(_structure(search, goal, target), _last_resorts(search, goal, target))
            yield from (replace(move, saving=_LONG_SHOT * direct) for move in others)


def _without_zeros(term: Term) -> Term:
    """Drop the multiples of 0, which only say where the term is defined."""
    zeros = [part for part in terms.subterms(term) if part.op == "mul" and part.args[0] is ZERO]
    if not zeros:
        return term
    if term.op in terms.BINDERS:
        i = terms.fresh_index(term.size, term.free)
        return terms.bind(term.op, i, *map(_without_zeros, term.opened(i)))
    return ZERO if term in zeros else terms.rebuild(term, map(_without_zeros, term.args))


def _is_bare(goal: Goal) -> bool:
    """Is the term short, and free of inner products, so that taking it apart gains little?"""
    names = goal.lines.names
    dots = any(part.op == "sum" and degree(part, names) == 1 for part in terms.subterms(goal.term))
    return not dots and sum(degree(part, names) > 2 for part in _parts(goal)) == 1


def _guessed(search: Search, goal: Goal, sharp: bool, lone: bool) -> Iterator[Move]:
    if goal.order == 2 and not sharp:
        yield from moves(search, goal, ZERO, False) if search.plausible(goal, ZERO) else ()
    many = sum(degree(part, goal.lines.names) > 1 for part in _parts(goal)) > _FEW
    if many or not lone:
        yield from _structure(search, goal, None)
    if lone:
        yield from _pieces(search, goal, None)
        yield from _structure(search, goal, None)
    else:
        for guess in estimates.for_vectors(search, goal):
            yield from _line(search, goal, guess)
    if goal.order == 2 and sharp:
        yield from moves(search, goal, ZERO, False)


def _pieces(search: Search, goal: Goal, target: Term | None) -> Iterator[Move]:
    cell, x = goal.lines.cell, lone_variable(goal.lines)
    v = terms.sym(direction(x.data))
    try:
        points = pieces(search.signs, cell, goal.term, x)[0]
        usable = target is ZERO or (target is not None and v.data in target.free)
        for bound in [target] if target and usable else estimates.for_scalar(search, goal, x):
            low, high = (
                tidy(cell, k * terms.substitute(bound, {v: terms.num(k)})) for k in (1, -1)
            )
            ends = {"low": low, "high": high}
            if goal.order == 2 or not cell.sign(v) & NEGATIVE:
                del ends["high"]
            elif not cell.sign(v) & POSITIVE:
                del ends["low"]
            yield Move({"rule": "pieces", "points": points, **ends})
    except NeedsCase as need:
        yield Move({"rule": "cases", "on": need.test}, always(target))
    except Rejected:
        return


def _line(search: Search, goal: Goal, target: Term) -> Iterator[Move]:
    lines = goal.lines
    smooth = smooth_where(goal.term, lines.names)
    if search.holds(lines.cell, smooth):
        yield Move({"rule": "line", "bound": target})
        return
    inner = [strict(condition, lines.names) for condition in lines.conditions]
    if not all(map(lines.cell.truth, inner)) and search.holds(lines.cell.given(*inner), smooth):
        with suppress(Rejected):
            yield Move(
                {"rule": "interior", "point": point_inside(search, lines, inner)}, always(target)
            )


def _smoothed(search: Search, goal: Goal, target: Term) -> Iterator[Move]:
    """Keep each root away from 0 by a small s, and let s tend to 0."""
    lines = goal.lines
    s = terms.sym(terms.fresh_name("s'", lines.cell.names | goal.term.free))
    roots = [
        p for p in outer_parts(goal.term) if p.op == "rpow" and lines.cell.sign(p.args[0]) & NIL
    ]
    family = terms.substitute(
        goal.term, {p: (p.args[0] + s) ** p.args[1] for p in roots if p.free & lines.names}
    )
    if family is not goal.term:
        yield Move({"rule": "limit", "symbol": s, "term": family, "bound": target})


def _structure(search: Search, goal: Goal, target: Term | None) -> Iterator[Move]:
    term, names = goal.term, goal.lines.names
    if term.op == "if" and names.isdisjoint(term.args[0].free):
        yield Move({"rule": "cases", "on": term.args[0]}, always(target))
    if term.op == "mul" and factored(term, names)[0] is not ONE:
        yield from _scale(search, goal, target)
        return
    if term.op in ("max", "abs", "top") and (goal.order == 1 or goal.side > 0):
        yield Move({"rule": "maximum"}, always(target))
    if term.op == "sup":
        yield Move({"rule": "supremum"}, always(target))
    if term.op == "add":
        yield from _sum(search, goal, target)
    if term.op == "sum":
        yield from _entries(search, goal, target)
    yield from compositions.norm(search, goal, target)
    yield from compositions.affine_arguments(search, goal, target)
    if goal.order == 2 and target is ZERO:
        yield from compositions.perspective(search, goal)
    if target is None:
        yield from compositions.curved_arguments(search, goal) if goal.order == 1 else ()


def _last_resorts(search: Search, goal: Goal, target: Term) -> Iterator[Move]:
    if goal.term.op == "mul" and factored(goal.term, goal.lines.names)[0] is not ONE:
        return
    if goal.order == 1 or search.probe.plausible(goal.lines.cell, relation("ge", -target)):
        yield from compositions.curved_arguments(search, goal)
    yield from _regrouped(search, goal, target)
    yield from seams(search, goal, target)
    yield from _smoothed(search, goal, target)
    for part in outer_parts(goal.term):
        if (
            part.op == "if"
            and goal.lines.names.isdisjoint(part.args[0].free)
            and goal.lines.cell.truth(part.args[0]) is None
        ):
            yield Move({"rule": "cases", "on": part.args[0]}, always(target))
            break


def _scale(search: Search, goal: Goal, target: Term | None) -> Iterator[Move]:
    cell, c = goal.lines.cell, factored(goal.term, goal.lines.names)[0]
    if not (side := search.probe.side(cell, c)):
        yield Move({"rule": "cases", "on": relation("ge", c)}, always(target))
    elif target is None or target is ZERO:
        yield Move({"rule": "scale"}, always(target))
    else:
        share = tidy(cell, side * target / c)
        if cell.is_defined(share):
            yield Move({"rule": "scale"}, always(share if c.free else side * target / c))
        else:
            yield Move({"rule": "scale"})
            yield Move({"rule": "cases", "on": relation("gt", side * c)}, always(target))


def _entries(search: Search, goal: Goal, target: Term | None) -> Iterator[Move]:
    if target is ZERO:
        yield Move({"rule": "entries"}, NOTHING_LOST)
        return
    with suppress(Rejected):
        if target is not None:
            cell, i = goal.lines.cell.enter(goal.term)
            moving = frozenset(goal.lines.directions.values())
            form = cell.normal(target)
            sums = {
                g: g.opened(i)[0]
                for g, _ in form.variables
                if g.op == "sum" and g.size == i.size and g.free & moving
            }
            share = terms.substitute(form.term, sums)
            if sums and cell.normal(terms.bind("sum", i, share) - target).is_zero:
                yield Move({"rule": "entries"}, always(share))
            elif goal.order == 1 and list(goal.lines.variables.values()) == [(i.size,)]:
                yield Move({"rule": "entries"}, always(_evenly(search, goal, target, i)))
    yield Move({"rule": "entries"})


def _evenly(search: Search, goal: Goal, target: Term, i: Term) -> Term:
    """The slope that each entry may have, since |v|_1 <= n^(1 - 1/p) |v|_p."""
    (name,), p = goal.lines.variables, search.norm
    spread = terms.size_term(i.size) ** (1 if p is None else 1 - 1 / p)
    each = tidy(goal.lines.cell, target / goal.lines.norm(p) / spread)
    if direction(name) in each.free:
        raise Stuck
    return each * terms.absolute(terms.sym(direction(name), i))


def _parts(goal: Goal, term: Term | None = None) -> list[Term]:
    """The summands, with constant factors multiplied in."""
    term, names = term or goal.term, goal.lines.names
    if term.op == "add":
        return [part for arg in term.args for part in _parts(goal, arg)]
    if term.op == "mul" and degree(term, names) > 1:
        c, rest = factored(term, names)
        if rest.op == "add":
            return [c * part for part in _parts(goal, rest)]
    return [term]


def _sum(search: Search, goal: Goal, target: Term | None) -> Iterator[Move]:
    if goal.term.op != "add":
        return
    hard = [part for part in goal.term.args if degree(part, goal.lines.names) > goal.order]
    if target is not None and target is not ZERO and len(hard) == 1:
        rest = target - terms.add(
            *(rate(goal.about(p)) for p in goal.term.args if p is not hard[0])
        )
        rest = ZERO if goal.lines.cell.sign(rest) == NIL else rest
        yield Move({"rule": "sum"}, only(hard[0], rest, None))
    if target is not ZERO:
        yield Move({"rule": "sum"})
    elif all(search.plausible(goal.about(part), ZERO) for part in goal.term.args):
        yield Move({"rule": "sum"}, NOTHING_LOST)


def _regrouped(search: Search, goal: Goal, target: Term) -> Iterator[Move]:
    """Other ways to cut the term into parts, some of which make up for others."""
    lines, parts = goal.lines, _parts(goal)
    if goal.order == 2 and len(parts) > 1:
        harmless = [part for part in parts if search.reaches(goal.about(part), ZERO)]
        kinked = [
            part for part in harmless if not lines.cell.truth(smooth_where(part, lines.names))
        ]
        choices = [kinked, harmless] + [[p for p in harmless if p is not q] for q in harmless[:4]]
        for apart in dict.fromkeys(map(tuple, choices)):
            rest = terms.add(*(part for part in parts if part not in apart))
            if apart and rest is not ZERO and search.plausible(goal.about(rest), target):
                yield Move({"rule": "sum", "parts": [*apart, rest]}, only(rest, target, ZERO))
    if goal.term.op in ("add", "sum"):
        yield Move({"rule": "sum" if goal.term.op == "add" else "entries"}, sharp=True)
    for other in _respelt(goal) if goal.term not in search.respelt else ():
        if _heads(other) != _heads(goal.term):
            search.respelt.update([other, *summands(other)])
            yield Move({"rule": "sum", "parts": [other]}, always(target))


def _heads(term: Term) -> list[str]:
    return sorted(part.op for part in terms.subterms(term))


def _respelt(goal: Goal) -> Iterator[Term]:
    """The term with its sums merged, and its normal form expanded and factored."""
    cell, names = goal.lines.cell, goal.lines.names
    pairs = [factored(p, names) if p.op == "mul" else (ONE, p) for p in _parts(goal)]
    for size in dict.fromkeys(p.size for _, p in pairs if p.op == "sum"):
        own = [(c, p) for c, p in pairs if p.op == "sum" and p.size == size]
        if len(own) > 1:
            i = terms.fresh_index(size, cell.names | goal.term.free)
            merged = terms.bind("sum", i, terms.add(*(c * p.opened(i)[0] for c, p in own)))
            yield terms.add(merged, *(c * p for c, p in pairs if (c, p) not in own))
    with suppress(Rejected):
        form = cell.normal(goal.term)
        if len(form.top) <= 24:
            yield terms.add(*(value * monomial.term for value, monomial in form.monomials()))
            yield tidy(cell, goal.term)
