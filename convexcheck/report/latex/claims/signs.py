"""Why an inequality holds, in sentences.

First a form is sought that shows the sign at a glance. Failing that, the certificate's own proof is
told rule by rule, and each of its subgoals gets the same chance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from flint import fmpq

from convexcheck.kernel import signs, terms
from convexcheck.kernel.cell import Cell
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.intervals import of_signs
from convexcheck.kernel.signs import Proof
from convexcheck.kernel.terms import ONE, ZERO, Term, negation, relation
from convexcheck.report.latex.claims import subdivision
from convexcheck.report.latex.claims.forms import Evident, confirmed, evident, neat, seen
from convexcheck.report.latex.claims.views import views
from convexcheck.report.latex.claims.writer import Writer, within
from convexcheck.report.latex.layout import items, listed
from convexcheck.report.latex.of_terms import factors, summands

Rule = dict[str, Any]
SIGNS = {"ge": r"\ge 0", "gt": "> 0"}
_KNOWN = {"cauchy_schwarz": "By the Cauchy--Schwarz inequality"}


def grounds(write: Writer, cell: Cell, found: Evident) -> str:
    """A clause that gives the ranges on which the sign of an evident form rests, if any."""
    facts = []
    for total in found.doubtful:
        rest = terms.add(*(part for part in total.args if part.free))
        parts = [rest] if rest is not total else list(total.args)
        for part in parts:
            part = -part if terms.split_coefficient(part)[0] < 0 else part
            side = cell.enclose(part)
            if side.bounded and side.low == -side.high and side.high.height_bits() < 24:
                facts.append(rf"$\lvert {write(part)} \rvert \le {write(terms.num(side.high))}$")
            elif span := within(write(part), side):
                facts.append(f"${span}$")
    return f", since {listed(list(dict.fromkeys(facts)))}" if facts else ""


def shown(write: Writer, cell: Cell, test: Term, found: Evident, subject: str) -> str:
    """`subject = form >= 0`, as a clause. The subject is LaTeX for the test's term."""
    form = write(found.form)
    equation = form if subject in ("", form) else f"{subject} = {form}"
    if found.form is ZERO:
        return f"${equation}$"
    return f"${equation} {SIGNS[test.op]}${grounds(write, cell, found)}"


def argue(write: Writer, cell: Cell, test: Term, proof: Proof, subject: str = "") -> list[str]:
    """The sentences that prove a test. The reader has just been told that this is the goal."""
    if cell.empty:
        return ["This case does not arise."]
    if not test.args or test.op not in SIGNS:
        return _followed(write, cell, test, proof, subject) if proof else []
    subject = subject or _short(write, cell, test.args[0])
    if found := evident(cell, test):
        return [write.naming(found.form), f"Indeed {shown(write, cell, test, found, subject)}."]
    for view in views(cell, test.args[0], write.hyperbolic):
        with suppress(Rejected):
            moved = relation(test.op, view(test.args[0]))
            if moved.args and (found := evident(view.cell, moved)):
                inner = write.fork()
                return [
                    view.introduce(inner),
                    f"Then {shown(inner, view.cell, moved, found, subject)}.",
                ]
    return _followed(write, cell, test, proof, subject)


def _short(write: Writer, cell: Cell, term: Term) -> str:
    return write(term) if write.width(term) < 14 else r"\text{the left side}"


def _followed(write: Writer, cell: Cell, test: Term, proof: Proof, subject: str) -> list[str]:
    if proof is None:
        form = neat(cell, test.args[0])
        how = "from the ranges of its parts and the signs of its coefficients"
        return [
            write.naming(form),
            f"We have ${subject} = {write(form)}$, whose sign is read off {how}.",
        ]
    if sentence := subdivision.told(write, cell, test, proof):
        return [sentence]
    return RULES[proof["rule"]](write, cell, test, proof, subject)


def stated(write: Writer, cell: Cell, test: Term) -> str:
    """A goal in dollars, with everything on its left side."""
    if test.op not in SIGNS:
        return f"${write(test)}$"
    return f"${write(_tidy(cell, test.args[0]))} {SIGNS[test.op]}$"


def _tidy(cell: Cell, term: Term) -> Term:
    weight, rest = terms.split_coefficient(term)
    return neat(cell, terms.add(*(weight * part for part in summands(rest))))


def claim(
    write: Writer, cell: Cell, test: Term, proof: Proof, lead: str, subject: str = ""
) -> list[str]:
    """State a test after the words `lead`, and prove it. With a subject, it has been stated."""
    if not test.args or cell.empty:
        return []
    if subject:
        return argue(write, cell, test, proof, subject)
    if test.op in SIGNS and (found := evident(cell, test)):
        term = _tidy(cell, test.args[0])
        left = write(term) if write.width(term) < 16 else ""
        return [f"{lead} {shown(write, cell, test, found, left)}."]
    goal = _tidy(cell, test.args[0]) if test.op in SIGNS else test
    if test.op in SIGNS and (short := _identity(write, cell, test, proof)):
        return [write.naming(goal), f"{lead} ${write(goal)} = {write(short)} {SIGNS[test.op]}$."]
    named = write.naming(goal)
    return [named, f"{lead} {stated(write, cell, test)}.", *argue(write, cell, test, proof, _LEFT)]


_LEFT = r"\text{the left side}"


def _identity(write: Writer, cell: Cell, test: Term, proof: Proof) -> Term | None:
    """The form, if the whole proof is one identity."""
    return proof["to"] if proof and proof["rule"] == "rewrite" and proof["then"] is None else None


def _have(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    lemmas = [(lemma, own) for lemma, own in proof["lemmas"]]
    rich = cell.given(*(lemma for lemma, _ in lemmas))
    if len(lemmas) == 1 and proof["then"] is None and test.op in SIGNS:
        lemma, own = lemmas[0]
        with suppress(Rejected):
            ratio = neat(cell, test.args[0] / lemma.args[0]) if lemma.op in SIGNS else ZERO
            ratio = _cancelled(cell, test.args[0], lemma.args[0]) if lemma.op in SIGNS else None
            if ratio is ONE:
                return argue(write, cell, lemma, own, subject)
            if ratio is not None:
                return _reduced(write, cell, lemma, own, ratio, subject)
    found = []
    for k, (lemma, own) in enumerate(lemmas):
        known = _KNOWN.get(own.get("name", "")) if own else None
        lead = "Also" if k else "First,"
        found += [f"{known}, ${write(lemma)}$."] if known else claim(write, cell, lemma, own, lead)
    last = argue(write, rich, test, proof["then"], subject)
    return [*found, *(sentence.replace("Indeed", "Hence", 1) for sentence in last)]


def _cancelled(cell: Cell, whole: Term, part: Term) -> Term | None:
    """whole / part, if that is plainly non-negative."""
    from convexcheck.report.latex.claims.forms import factored

    ratio = factored(cell, cell.normal(whole) / cell.normal(part))
    plain = cell.truth(relation("ge", ratio)) and not seen(cell, ratio, []) & 1
    return ratio if plain and confirmed(cell, whole, ratio * part) else None


def _reduced(
    write: Writer, cell: Cell, lemma: Term, proof: Proof, ratio: Term, subject: str
) -> list[str]:
    """The goal is a multiple of a lemma."""
    if (form := _identity(write, cell, lemma, proof)) is not None:
        whole = ratio * form
        return [write.naming(whole), f"Indeed ${subject} = {write(whole)} {SIGNS[lemma.op]}$."]
    inner, core = write.fork(), _tidy(cell, lemma.args[0])
    named = inner.naming(ratio, core)
    name = terms.sym(terms.fresh_name("g'", cell.names | core.free | ratio.free))
    letter = inner.letter(name.data, "g", "h", "P", "Q")
    return [
        named,
        f"We have ${subject} = {inner(ratio * name)}$ with ${letter} = {inner(core)}$, "
        f"so it is enough that ${letter} {SIGNS[lemma.op]}$.",
        *argue(inner, cell, lemma, proof, letter),
    ]


def _cases(
    cell: Cell, proof: Proof, path: tuple[Term, ...]
) -> Iterator[tuple[tuple[Term, ...], Cell, Proof]]:
    if cell.empty:
        return
    if proof is None or proof["rule"] != "split":
        yield path, cell, proof
        return
    for case, key in ((proof["on"], "yes"), (negation(proof["on"]), "no")):
        yield from _cases(cell.case(case), proof[key], (*path, case))


def _split(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    entries = []
    for path, own, rest in _cases(cell, proof, ()):
        inner = write.fork()
        inner.depth += 1
        case = listed([f"${inner(condition)}$" for condition in _fewest(cell, path)])
        body = argue(inner, own, test, rest, subject) or ["This is immediate."]
        entries.append(
            " ".join(filter(None, [f"Let {case}.", *body])).replace(". Indeed", ". Then", 1)
        )
    return ["There are these cases.", items(entries)] if write.depth < 3 else entries


def _fewest(cell: Cell, path: tuple[Term, ...]) -> list[Term]:
    """The conditions of a case, without those that later ones imply."""
    kept = [c for k, c in enumerate(path) if not cell.given(*path[k + 1 :]).truth(c)]
    if len(kept) == 2 and all(c.op == "ge" for c in kept):
        if cell.normal(kept[0].args[0] + kept[1].args[0]).is_zero:
            return [relation("eq", kept[0].args[0])]
    return kept or list(path)


def _rewrite(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    other, then = proof["to"], proof["then"]
    moved = relation(test.op, other)
    if then is None:
        return [write.naming(other), f"Indeed ${subject} = {write(other)} {SIGNS[test.op]}$."]
    if then["rule"] == "change":  # the identity only prepares the substitution
        return argue(write, cell, moved, then, subject)
    named = write.naming(other)
    return [
        named,
        f"We have ${subject} = {write(other)}$.",
        *argue(write, cell, moved, then, subject),
    ]


def _change(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    inner, definitions = write.fork(), []
    while proof and proof["rule"] == "change":
        new, meaning = proof["new"], proof["meaning"]
        cell, test = signs.changed(cell, test, new, meaning, proof["old"], proof["by"])
        old = inner(meaning)
        letter = inner.letter(new.data, "u", "w", "s", "q", "y")
        span = within(letter, cell.enclose(new))
        definitions.append(f"${letter} = {old}$" + f" (so ${span}$)" * bool(span))
        proof = proof["then"]
        if test.op in SIGNS and evident(cell, test):
            break
    found = [f"Put {listed(definitions)}."]
    if test.op not in SIGNS:
        return [*found, *argue(inner, cell, test, proof, subject)]
    rest = argue(inner, cell, test, proof, subject)
    if not any(rest) or not next(filter(None, rest)).startswith(("Indeed", "We have")):
        found.append(f"Then ${subject} = {inner(_tidy(cell, test.args[0]))}$.")
    return [*found, *(sentence.replace("Indeed", "Then", 1) for sentence in rest)]


def _monotone(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    x, side = proof["symbol"], proof["side"]
    smooth, slope, start = signs.monotone_goals(cell, test, x, side, bool(proof["strict"]))
    wide, span = signs.along_symbol(cell, x)
    end, is_open = (span.low, span.low_open) if side > 0 else (span.high, span.high_open)
    place = write(terms.num(end)) if isinstance(end, fmpq) else "-" * (side > 0) + r"\infty"
    outside = wide.without(x.free)
    value = neat(
        outside,
        signs.limit(wide, test.args[0], x, terms.num(end) if isinstance(end, fmpq) else end, side),
    )
    starts = (
        rf"tends to ${write(value)}$ as ${write(x)} \to {place}$"
        if is_open
        else f"is ${write(value)}$ at ${write(x)} = {place}$"
    )
    inner, name = write.fork(), subject
    found = []
    if len(subject) > 1:
        name = inner.notation.fresh("g", "h", "P", "Q")
        found.append(
            f"Write ${name} = {subject if subject != _LEFT else inner(_tidy(cell, test.args[0]))}$."
        )
    way = "rises" if side > 0 else "falls"
    rate = "-" * (side < 0) + rf"\partial_{{{write(x)}}} {name}"
    found.append(f"As ${name}$ {starts}, it is enough that it {way} with ${write(x)}$.")
    if value.free:
        found += claim(
            inner, outside, relation("ge", value), None, "That value has the right sign:"
        )
    if not slope.args:
        return [*found, "Its derivative is a constant of that sign."]
    return [*found, *argue(inner, wide.given(smooth), slope, proof["slope"], rate)]


def _quadratic(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    a, b, c, u = (proof[key] for key in "abcu")
    trace, determinant = signs.quadratic_goals(test.op, a, b, c)
    inner = write.fork()
    first, second, third = (
        inner.notation.fresh(x, x.upper(), rf"\{g}")
        for x, g in zip("abc", ("alpha", "beta", "gamma"), strict=True)
    )
    if u is ONE and a is c:
        parts = f"${first} = {inner(neat(cell, 2 * a))}$ and ${second} = {inner(neat(cell, b))}$"
        found = [
            f"We have ${subject} = {first} + {second}$ with {parts}, so we compare their squares."
        ]
        sides = first, f"{first}^2 - {second}^2"
    else:
        parts = listed(
            [f"${x} = {inner(neat(cell, y))}$" for x, y in ((first, a), (second, b), (third, c))]
        )
        square, line = inner(u**2), inner(u) if u.op != "add" else f"({inner(u)})"
        found = [
            f"We have ${subject} = {first} {square} + {second} {line} + {third}$ with {parts}, so we look at the discriminant."
        ]
        sides = f"{first} + {third}", f"4 {first} {third} - {second}^2"
    for goal, own, name in zip(
        (trace, determinant), (proof["trace"], proof["determinant"]), sides, strict=True
    ):
        if goal.args:
            body = argue(inner, cell, goal, own, name)
            direct = len(list(filter(None, body))) == 1 and body[-1].startswith("Indeed")
            found += (
                [body[-1].replace("Indeed", "Here", 1)]
                if direct
                else [f"We need ${name} {SIGNS[goal.op]}$.", *body]
            )
    return found


def _entry(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    own, goal = signs.entry_goal(cell, test)
    lead = "For each entry we have" if test.op == "all" else "Each term has that sign:"
    return claim(write.fork(), own, goal, proof["then"], lead)


def _member(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    total, at = proof["sum"], proof["at"]
    fact = signs.member_goals(cell, total, at)[1]
    told = rf"The terms of ${write(total)}$ are non-negative, so it is at least ${write(total.opened(at)[0])}$."
    return [told, *argue(write, cell.given(at, fact), test, proof["then"], subject)]


def _attained(write: Writer, cell: Cell, test: Term, proof: Rule, subject: str) -> list[str]:
    own, goal = signs.attained(cell, test, proof["top"])
    inner = write.fork()
    told = f"Let ${inner(proof['top'])}$ be attained at ${inner(own.indices[-1])}$."
    return [told, *claim(inner, own, goal, proof["then"], "Then")]


RULES: dict[str, Callable[[Writer, Cell, Term, Rule, str], list[str]]] = {
    "have": _have, "split": _split, "rewrite": _rewrite, "change": _change, "monotone": _monotone,
    "entry": _entry, "member": _member, "attained": _attained, "quadratic": _quadratic,
}  # fmt: skip
