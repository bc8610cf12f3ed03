"""Tactics for polynomials in sums over an index, which prove a claim for every size at once."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, product

from convexcheck.kernel import terms
from convexcheck.kernel.bounds import factored
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.expr import Size
from convexcheck.kernel.intervals import POSITIVE
from convexcheck.kernel.signs import Proof, attained, entry_goal, member_goals
from convexcheck.kernel.terms import ONE, ZERO, Term, bind, negation, relation
from convexcheck.provers.logic import entry
from convexcheck.provers.roots import tidy
from convexcheck.provers.shapes import homogeneity, is_direction, outer_parts
from convexcheck.provers.task import Stuck, Tactic, Task


def _index(task: Task, size: Size, *others: Term) -> Term:
    return terms.fresh_index(size, task.cell.names.union(task.test.free, *(t.free for t in others)))


def _binders(task: Task, op: str) -> list[Term]:
    return [part for part in outer_parts(task.term) if part.op == op]


def _delta(i: Term, k: Term) -> Term:
    return terms.branch(terms.same(i, k), 1, 0)


def _gatherings(task: Task, i: Term) -> Iterator[tuple[Term, Term]]:
    """Ways to write the polynomial as the sum over i of a body, plus a rest."""
    choices, loose = [], []
    for value, monomial in task.form.monomials():
        degrees = monomial.top.degrees()
        sums = [
            base
            for k, (base, root) in enumerate(monomial.variables)
            if base.op == "sum" and base.size == i.size and degrees[k] >= root
        ]
        sums.sort(key=lambda base: (not any(map(is_direction, base.free)), -base.height))
        opened = [value * task.cell.normal(monomial.term / s).term * s.opened(i)[0] for s in sums]
        choices += [opened] if opened else []
        loose += [] if opened else [value * monomial.term]
    rest = terms.add(*loose)
    weights = [1 / terms.size_term(i.size)] + [
        base.opened(i)[0] / value
        for base, value in task.cell.values.items()
        if base.op == "sum" and base.size == i.size and task.cell.sign(value) == POSITIVE
    ]
    for choice in islice(product(*choices), 8) if choices else ():
        yield terms.add(*choice), rest
        if loose and all(places := [_subscripts(part, i.size) for part in loose]):
            own = (_delta(i, ks[0]) * part for part, ks in zip(loose, places, strict=True))
            yield terms.add(*choice, *own), ZERO
        for weight in weights if loose else []:
            yield terms.add(*choice) + weight * rest, ZERO


def gather(task: Task) -> Proof:
    """Bring everything under one sum, and prove the sign of an entry."""
    tried = 0
    for size in dict.fromkeys(total.size for total in _binders(task, "sum")):
        i = _index(task, size)
        for body, rest in _gatherings(task, i):
            whole = bind("sum", i, body)
            if whole is ZERO or not task.plausible(
                relation("ge", rest), bind("all", i, task.like(body))
            ):
                continue
            tried += 1
            with suppress(Rejected):
                step = task.spend(0.15 * tried)
                if rest is ZERO:
                    return step.rewrite(whole, entry)
                lemmas = [(task.like(whole), entry(step.on(task.cell, task.like(whole))))]
                finish = partial(Task.combine, whole=whole + rest, lemmas=[relation("ge", rest)])
                return step.using(lemmas, finish)
    raise Stuck


def member(task: Task, total: Term, k: Term, then: Tactic = Task.solve) -> Proof:
    premise, fact = member_goals(task.cell, total, k)
    if fact in task.cell.facts or task.cell.truth(fact) or not task.plausible(premise):
        raise Stuck
    proof = {"rule": "member", "sum": total, "at": k, "entries": task.solve(premise)}
    return {**proof, "then": then(task.on(task.cell.given(k, fact)))}


def _subscripts(term: Term, size: Size) -> list[Term]:
    entries = [part for part in outer_parts(term) if part.op == "sym"]
    return list(dict.fromkeys(k for part in entries for k in part.args if k.size == size))


def members(task: Task) -> Proof:
    """Note that a sum of non-negative entries is at least an entry that the term mentions."""
    mentioned = set(outer_parts(task.term))
    limited = [fact for fact in task.cell.facts if fact.op in ("eq", "ge", "gt")]
    for total in (part for part in outer_parts(task.term, *limited) if part.op == "sum"):
        for k in _subscripts(task.term, total.size):
            own = {
                part for part in outer_parts(total.opened(k)[0]) if part.op == "sym" and part.args
            }
            if own <= mentioned:
                with suppress(Rejected):
                    return member(task.spend(0.15), total, k)
    raise Stuck


def _helps(task: Task, top: Term) -> bool:
    """Does the term grow with the maximum?"""
    k = next((k for k, (base, _) in enumerate(task.form.variables) if base is top), None)
    return k is None or task.side(task.form.like(task.form.top.derivative(k)).term) >= 0


def tops(task: Task) -> Proof:
    """A maximum is at least each entry, which helps under a sum."""
    sizes = {total.size for total in _binders(task, "sum")}
    for top in (top for top in _binders(task, "top") if top.size in sizes):
        if not _helps(task, top):
            continue
        i = _index(task, top.size)
        body, test = top.opened(i)
        lemma = bind("all", i, terms.either(negation(test), relation("ge", top - body)))

        if lemma not in task.cell.facts:
            with suppress(Rejected):
                each = {
                    "rule": "entry",
                    "then": _attain(task.on(*entry_goal(task.cell, lemma)), top),
                }
                return task.spend(0.1).using([(lemma, each)])
    raise Stuck


def _attain(task: Task, top: Term) -> Proof:
    proof = task.admitting(top, "attained", top=top)
    return {**proof, "then": task.on(*attained(task.cell, task.test, top)).solve()}


def attain(task: Task) -> Proof:
    """A maximum is one of the entries."""
    for top in _binders(task, "top"):
        return _attain(task.spend(0.1), top)
    raise Stuck


def squares_of_entries(task: Task) -> Proof:
    """For a >= 0, the sum of a[i]^2 is at most a[k]^2 + (the sum of the other entries)^2."""
    sums = _binders(task, "sum")
    for small, large in product(sums, sums):
        i = _index(task, small.size)
        a = small.opened(i)[0]
        if large.size != i.size or not task.cell.given(i).normal(large.opened(i)[0] - a**2).is_zero:
            continue
        for k in _subscripts(task.term, i.size):
            own, others = small.opened(k)[0], (1 - _delta(i, k)) * a
            lemma, rest = (
                relation("ge", own**2 + (small - own) ** 2 - large),
                bind("sum", i, others),
            )

            def each(task: Task, rest: Term = rest) -> Proof:
                inner = task.on(*entry_goal(task.cell, task.test))
                j = inner.cell.indices[-1]
                return {"rule": "entry", "then": member(inner, rest, j)}

            if not task.cell.truth(lemma) and task.plausible(lemma):
                with suppress(Rejected):
                    proof = task.on(task.cell, lemma).rewrite(
                        bind("sum", i, others * (rest - others)), each
                    )
                    return task.spend(0.4).using([(lemma, proof)])
    raise Stuck


@dataclass(frozen=True)
class _Form:
    """The polynomial as (the sum of d u^2) + rest, where rest sees only the sum of a u."""

    i: Term
    u: Term
    d: Term
    a: Term
    rest: Term
    linear: Term  # the sum of a u

    def total(self, body: Term) -> Term:
        return bind("sum", self.i, body)

    def at(self, j: Term, *parts: Term) -> list[Term]:
        return [terms.substitute(part, {self.i: j}) for part in parts]


def _entry_of(base: Term, i: Term) -> Term:
    """The body whose sum over i is a generator."""
    if base.op == "sum" and base.size == i.size:
        return base.opened(i)[0]
    if base.op == "sym" and len(base.args) == 1 and base.args[0].size == i.size:
        return _delta(i, base.args[0]) * terms.sym(base.data, i)
    raise Stuck


def _quadratic_form(task: Task, name: str) -> _Form:
    form = task.form
    kinds = {
        k: homogeneity(base, name)
        for k, (base, _) in enumerate(form.variables)
        if name in base.free
    }
    least = min((kind for kind in kinds.values() if kind), default=1)
    squares = [
        k for k, kind in kinds.items() if kind == 2 * least and form.variables[k][0].op == "sum"
    ]
    lines = [k for k, kind in kinds.items() if kind == least]
    if (
        not squares
        or not lines
        or len(squares + lines) < len(kinds)
        or any(form.variables[k][1] > 1 for k in kinds)
    ):
        raise Stuck
    i = _index(task, form.variables[squares[0]][0].size)
    inner = task.cell.given(i)

    def spread(polynomial: Term, places: list[int]) -> Term:
        own = task.cell.normal(polynomial)
        bases = [form.variables[k][0] for k in places]
        parts = [
            (own.like(own.top.derivative(k)).term, b)
            for k, (b, _) in enumerate(own.variables)
            if b in bases
        ]
        return terms.add(*(weight * _entry_of(base, i) for weight, base in parts))

    rest = form.like(form.top.subs(dict.fromkeys(squares, 0)))
    row = form.like(form.top.subs(dict.fromkeys(squares, 0)).derivative(lines[0]))
    moving = [factor.term for factor, _ in row.factors[1] if name in factor.term.free]
    entries = inner.normal(spread(moving[0] if moving else rest.term, lines))
    u = terms.mul(*(factor.term**k for factor, k in entries.factors[1] if name in factor.term.free))
    d, a = (tidy(inner, part) for part in (spread(form.term, squares) / u**2, entries.term / u))
    if name in d.free | a.free:
        raise Stuck
    return _Form(i, u, d, a, rest.term, bind("sum", i, a * u))


def _by_cauchy_schwarz(task: Task, q: _Form) -> Proof:
    """(sum of a u)^2 <= (sum of d u^2) * (sum of a^2/d), where d >= 0."""
    cell, inner = task.cell, task.cell.given(q.i)
    scale, d = (
        factored(q.d, q.i.free)
        if q.d.op == "mul"
        else (ONE, q.d)
        if q.i.free <= q.d.free
        else (q.d, ONE)
    )
    flip = task.search.probe.side(inner, d) or 1
    scale, d = flip * scale, flip * d
    r, diagonal = tidy(inner, q.a / d), q.total(d * q.u**2)
    weight = tidy(cell, q.total(q.a * r))
    left = tidy(cell, scale * q.linear**2 / weight + q.rest)
    signs = [relation("ge", scale), bind("all", q.i, relation("ge", d))]
    if cell.sign(weight) == POSITIVE:
        whole = scale * q.total(d * (q.u - r * tidy(cell, q.linear / weight)) ** 2) + left
        return task.combine(whole, [*signs, task.like(left)])

    def with_inequality(task: Task) -> Proof:
        j = _index(task, q.i.size, q.i)
        e, u, s = q.at(j, d, q.u, r)
        gap = diagonal * weight - q.linear**2
        pairs = q.total(bind("sum", j, d * e * (q.u * s - u * r) ** 2)) / 2
        lemma = relation("ge", gap)
        proof = task.on(task.cell, lemma).rewrite(pairs, name="cauchy_schwarz")
        return task.using([(lemma, proof)], lambda task: conclude(task, gap))

    def conclude(task: Task, gap: Term) -> Proof:
        c = tidy(cell, -q.rest / q.linear**2)
        if cell.is_defined(c):
            slack = tidy(cell, scale - c * weight)
            return task.combine(
                c * gap + diagonal * slack, [relation("ge", c), relation("ge", slack)]
            )
        whole = scale * gap / weight + left
        return task.split(
            relation("gt", weight), lambda task: task.combine(whole, [task.like(left)])
        )

    if not task.plausible(*signs, task.like(left)):
        raise Stuck
    return task.have(signs, with_inequality)


def _by_dominance(task: Task, q: _Form) -> Proof:
    """For a >= 0 with sum S, (sum of a u)^2 >= the sum of a (2a - S) u^2, as with Gershgorin."""
    cell, c = task.cell, tidy(task.cell, q.rest / q.linear**2)
    a = task.search.probe.side(cell.given(q.i), q.a) * q.a
    floor = a * (2 * a - q.total(a)) * q.u**2
    body = q.d * q.u**2 + c * floor
    if a is ZERO or not task.plausible(relation("ge", c), bind("all", q.i, relation("ge", body))):
        raise Stuck
    j = _index(task, q.i.size, q.i)
    b, u = q.at(j, a, q.u)
    row = bind("sum", j, b * (q.u + u) ** 2)
    gap, left = q.linear**2 - q.total(floor), q.total(body)

    def each(task: Task) -> Proof:
        inner = task.on(*entry_goal(task.cell, task.test))
        k = inner.cell.indices[-1]
        return {"rule": "entry", "then": member(inner, q.at(k, row)[0], k)}

    pairs = q.total(a * (row - 4 * a * q.u**2) / 2)
    lemmas = [
        (relation("ge", gap), task.on(cell, relation("ge", gap)).rewrite(pairs, each, "dominance")),
        (relation("ge", left), entry(task.on(cell, relation("ge", left)))),
    ]
    return task.using(lemmas, lambda task: task.combine(c * gap + left, [relation("ge", c)]))


def quadratic_form(task: Task) -> Proof:
    """Bound the square of a sum by sums of squares."""
    arrays = {part.data for part in terms.subterms(task.term) if part.op == "sym" and part.args}
    task = task.spend(0.15)
    for name in sorted(arrays, key=lambda name: (not is_direction(name), name)):
        with suppress(Rejected):
            q = _quadratic_form(task, name)
            with suppress(Rejected):
                return _by_cauchy_schwarz(task, q)
            return _by_dominance(task, q)
    raise Stuck


def has_sums(task: Task) -> bool:
    return any(part.op in ("sum", "top") for part in outer_parts(task.term))
