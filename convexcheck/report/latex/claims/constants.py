"""A best constant: that it serves, and that no better one does."""

from __future__ import annotations

from contextlib import suppress

from convexcheck.kernel import terms
from convexcheck.kernel.constants import with_constant
from convexcheck.kernel.families import admissible, fixed_by, measure
from convexcheck.kernel.intervals import NEGATIVE, POSITIVE
from convexcheck.kernel.statement import Claim, Statement
from convexcheck.kernel.terms import Term
from convexcheck.report.latex.claims import statements
from convexcheck.report.latex.claims.forms import neat
from convexcheck.report.latex.claims.proofs import proof_of
from convexcheck.report.latex.claims.writer import TooLong, Writer, norm, tupled
from convexcheck.report.latex.layout import listed
from convexcheck.verify.outcome import Enclosure, Json

_LETTERS = {"smooth": ("L", r"\beta"), "lipschitz": ("G", "K"), "strongly_convex": (r"\mu", "m")}


def letter(write: Writer, claim: Claim) -> str:
    return write.fork().notation.fresh(*_LETTERS[claim.kind])


def value(write: Writer, text: str) -> str:
    """An end of an enclosure. One that is written with a decimal point keeps it."""
    if text.endswith("inf"):
        return text.replace("inf", r"\infty")
    with suppress(ValueError):
        float(text)
        return statements.numeral(text)
    return statements.formula(write, write.function.read(text))


def sought(write: Writer, claim: Claim) -> str:
    """ "least L for which f is L-smooth"."""
    c, best = letter(write, claim), "greatest" if claim.kind == "strongly_convex" else "least"
    quality = f"${c}$-{statements.ADJECTIVES[claim.kind]}{statements.in_norm(write, claim)}"
    return f"{best} ${c}$ for which ${write.f}$ is {quality}"


def enclosure(write: Writer, claim: Claim, ends: Enclosure) -> str:
    c, low, high = letter(write, claim), value(write, ends.lower), value(write, ends.upper)
    return f"{c} = {low}" if low == high else rf"{low} \le {c} \le {high}"


def answer(write: Writer, question: Statement, certificate: Json) -> str:
    """The lemma's last sentence."""
    claim, data = question.claim, certificate["statement"]
    low, high = data["lower"], data["upper"]
    if low == "inf":
        c, adjective = letter(write, claim), statements.ADJECTIVES[claim.kind]
        fixed = _fixed(write, certificate)
        scope = f" for all {fixed}" if fixed else ""
        return f"Then there is no ${c}$ for which ${write.f}$ is ${c}$-{adjective}{statements.in_norm(write, claim)}{scope}."
    scope = f" for all {fixed}" if (fixed := _fixed(write, certificate)) else ""
    if low == high == "0" and claim.kind == "strongly_convex":
        return f"Then ${write.f}$ is convex, but not strongly convex{scope}."
    if low == high:
        return f"Then the {sought(write, claim)}{scope} is ${value(write, low)}$."
    return f"Then the {sought(write, claim)}{scope} satisfies ${enclosure(write, claim, Enclosure(low, high))}$."


def _fixed(write: Writer, certificate: Json) -> str:
    names = {name for each in certificate["proof"]["sharp"] for name in fixed_by(each["family"])}
    return listed([f"${write.notation.name(name)}$" for name in sorted(names)])


def proof_of_answer(write: Writer, question: Statement, certificate: Json) -> list[str]:
    data, proof = certificate["statement"], certificate["proof"]
    safe = data["lower" if question.claim.kind == "strongly_convex" else "upper"]
    found = []
    if not safe.endswith("inf"):
        found = proof_of(write, with_constant(question, safe), proof["safe"])
    for k, each in enumerate(proof["sharp"]):
        lead = "Also," if k else "For the converse," if found else ""
        sentence = _measured(write.afresh(), question, each["family"])
        found.append(f"{lead} {sentence}." if lead else f"{sentence[0].upper()}{sentence[1:]}.")
    return found


def _measured(write: Writer, question: Statement, family: Json) -> str:
    """Where a slope or a curvature is taken, and what it comes to there."""
    function, kind, p = question.function, question.claim.kind, question.claim.norm
    t = write.letter(family["t"], "t", r"\tau", "s")
    scope = function.scope()
    scope.declare(family["t"], "param")

    def read(text: str, shape: tuple) -> str:
        with scope.reading(text) as node:
            expr = scope.number(node)
        if shape and not expr.shape:
            return "0" if expr.value == 0 else rf"{statements.factor(write, expr)} \mathbf{{1}}"
        return statements.formula(write, expr)

    def point(key: str) -> str:
        return tupled([read(family[key][x.name], x.shape) for x in function.variables])

    shapes = {name.name: name.shape for name in function.parameters}
    fixed = [f"${write.notation.name(k)} = {n}$" for k, n in family.get("sizes", {}).items()]
    fixed += [
        f"${write.notation.name(k)} = {read(text, shapes[k])}$"
        for k, text in family.get("params", {}).items()
    ]
    scalar = [x.shape for x in function.variables] == [()]
    f, x = write.f, tupled([write.notation.name(x.name) for x in function.variables])
    places = [f"${x} = {point('x')}$"]
    if family.get("chord") or not scalar:
        v = write.notation.fresh(*(("h", "v") if scalar else ("v", "w", "h")))
        places.append(f"${v} = {point('v')}$")
        size = rf"\lvert {v} \rvert" if scalar else norm(v, p)
        if family.get("chord"):
            above = f"{f}({x} + {v}) - {f}({x} - {v})"
            if kind != "lipschitz":
                above = f"{f}({x} + {v}) - 2 {f}({x}) + {f}({x} - {v})"
            below = f"2 {size}" if kind == "lipschitz" else f"{size}^2"
        elif kind == "smooth" and "u" in family:
            u = write.notation.fresh("u", "w")
            places.append(f"${u} = {point('u')}$")
            above, below = rf"\partial_{{{u}}} \partial_{{{v}}} {f}({x})", f"{norm(u, p)} {size}"
        else:
            square = "^{2}" * (kind != "lipschitz")
            above, below = rf"\partial_{{{v}}}{square} {f}({x})", size + square
    else:
        above, below = f + "'" * (1 + (kind != "lipschitz")) + f"({x})", ""
    found = measure(function, family, kind, p)
    cell = admissible(function, bool(family["unroll"]))
    reached = found.reach(cell)
    if kind != "strongly_convex":
        above = rf"\lvert {above} \rvert"
    ratio = (
        f"{above} / {below if ' ' not in below.replace(size, '') else f'({below})'}"
        if below
        else above
    )
    end = r"\infty" if kind != "strongly_convex" else repr(reached).replace("inf", r"\infty")
    if isinstance(reached, Term):
        if kind != "strongly_convex":
            signs = cell.sign(reached)
            reached = (
                reached
                if not signs & NEGATIVE
                else -reached
                if not signs & POSITIVE
                else terms.absolute(reached)
            )
        try:
            end = write(neat(cell, reached))
        except TooLong:
            end = r"\text{that bound}"
    where = f"at {listed([*fixed, *places])}"
    if found.t.data in found.ratio.free:
        return rf"{where} we have ${ratio} \to {end}$ as ${t} \to \infty$"
    large = f", for large ${t}$," * (found.t.data in found.seen.free)
    return f"{where}{large} we have ${ratio} = {end}$"
