"""A counterexample with its numbers worked out. They are the ones that the kernel compared."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from flint import fmpq

from convexcheck.kernel import terms
from convexcheck.kernel.cell import Cell
from convexcheck.kernel.lower import lower
from convexcheck.kernel.points import dual, flattened
from convexcheck.kernel.statement import Claim, Statement
from convexcheck.kernel.witness import Violation, confirm
from convexcheck.report.latex import pieces
from convexcheck.report.latex.claims import margins, statements
from convexcheck.report.latex.claims.forms import neat
from convexcheck.report.latex.claims.writer import TooLong, Writer, norm, tupled
from convexcheck.report.latex.layout import display, listed
from convexcheck.verify.outcome import Json, Outcome

_MOST_ENTRIES = 40
_SHORT = 11.0  # ems of a value in closed form that is still worth giving


def worked(write: Writer, statement: Statement, outcome: Outcome) -> list[str]:
    witness, claim = outcome.witness or {}, statement.claim
    params = witness.get("params", {})
    given = [f"${write.notation.name(name)} = {_exact(write, params[name])}$" for name in params]
    if claim.kind == "calibrated":
        return margins.miscalibration(write, given, witness["q"], outcome.certificate)
    if claim.is_question:
        statement = Statement(statement.function, "convex")
    violation = outcome.violation or confirm(statement, witness)
    if "y" in witness:
        return _at_two_points(write, statement.claim, witness, violation, given)
    point = witness["x"]
    given += [f"${write.notation.name(name)} = {_exact(write, point[name])}$" for name in point]
    left, right = ("The left side", "the right side")
    if claim.kind == "bounds_zero_one":
        left, right = "The 0--1 loss", f"${write.f}$"
    first, second = (_in_words(value) for value in (violation.left_value, violation.right_value))
    which = "" if claim.comparison is None or claim.comparison.op != "and" else " of one comparison"
    return [
        f"Take {listed(given)}." * bool(given),
        f"{left}{which} is {first}, and {right} is {second}.",
    ]


def _exact(write: Writer, value: Any) -> str:
    count = len(flattened(value))
    if count > _MOST_ENTRIES:
        start = ", ".join(map(write.notation, flattened(value)[:6]))
        return rf"({start}, \dots) \text{{ ({count} entries, all in the JSON report)}}"
    return write.notation(value)


def _number(value: str) -> str:
    """A value of a violation: a rational, inf, a decimal after ~, or a list of such."""
    if value.startswith("["):
        entries = value[1:-1].split(", ")
        return f"({', '.join([*map(_number, entries[:_MOST_ENTRIES]), *[chr(92) + 'dots'] * (len(entries) > _MOST_ENTRIES)])})"
    if re.fullmatch(r"-?\d+(/\d+)?", value):
        return pieces.number(fmpq(value)).tex
    return pieces.scientific(value.lstrip("~"))


def _sign(value: str) -> str:
    return r"\approx" if "~" in value else "="


def _in_words(value: str) -> str:
    return f"{'about ' * ('~' in value)}${_number(value)}$"


def _closed_form(write: Writer, values: Json) -> str:
    """ "= formula" for f at a point of scalars, if that is short and not just a number."""
    if any(isinstance(value, list) for value in values.values()):
        return ""
    with suppress(TooLong):
        numbers = {terms.sym(name): terms.num(fmpq(value)) for name, value in values.items()}
        term = neat(Cell(frozenset()), terms.substitute(lower(write.function.expr), numbers))
        if term.op != "num" and not term.free and write.width(term) < _SHORT:
            return f" = {write(term)}"
    return ""


def _at_two_points(
    write: Writer, claim: Claim, witness: Json, violation: Violation, given: list[str]
) -> list[str]:
    f, names = write.f, [x.name for x in write.function.variables]
    a, b = write.notation.fresh("a", "u", "p"), write.notation.fresh("b", "w", "q")
    points = {
        letter: tupled([_exact(write, witness[key][name]) for name in names])
        for letter, key in ((a, "x"), (b, "y"))
    }
    given = [*given, *(f"${letter} = {value}$" for letter, value in points.items())]
    scalar = [x.shape for x in write.function.variables] == [()]

    def size(inside: str, p: fmpq | None) -> str:
        return rf"\lvert {inside} \rvert" if scalar else norm(inside, p)

    slope = f"{f}'" if scalar else rf"\nabla {f}"
    distance = size(f"{a} - {b}", claim.norm)
    labels = {
        "f(x)": f"{f}({a})",
        "f(y)": f"{f}({b})",
        "∇f(x)": f"{slope}({a})",
        "∇f(y)": f"{slope}({b})",
    }
    constant = "" if claim.constant is None else statements.factor(write, claim.constant)
    if "t" in witness:
        t = fmpq(witness["t"])
        m = write.notation.fresh("m", "c", "r")
        weights = [pieces.number(share).tex for share in (t, 1 - t)]
        middle = tupled([_exact(write, _mixed(witness["x"][n], witness["y"][n], t)) for n in names])
        given.append(f"${m} = {weights[0]} {a} + {weights[1]} {b} = {middle}$")
        labels["f(t x + (1-t) y)"] = f"{f}({m})"
        average = f"{weights[0]} {f}({a}) + {weights[1]} {f}({b})"
        allowance = rf"{pieces.number(t * (1 - t) / 2).tex} \cdot {constant} {distance}^2"
        sides = {
            "convex": (f"{f}({m})", average),
            "concave": (f"{f}({m})", average)
            if violation.relation == "<"
            else (average, f"{f}({m})"),
            "strongly_convex": (f"{f}({m})", f"{average} - {allowance}"),
            "smooth": (rf"\lvert {average} - {f}({m}) \rvert", allowance),
        }[claim.kind]
    elif claim.kind == "lipschitz":
        sides = rf"\lvert {f}({a}) - {f}({b}) \rvert", f"{constant} {distance}"
    else:
        sides = size(f"{slope}({a}) - {slope}({b})", dual(claim.norm)), f"{constant} {distance}"
    exact = {
        label: _closed_form(write, {**witness.get("params", {}), **witness[key]})
        for label, key in (("f(x)", "x"), ("f(y)", "y"))
    }
    values = [
        f"${labels.get(label, distance)}{exact.get(label, '') * ('~' in value)} {_sign(value)} {_number(value)}$"
        for label, value in violation.parts
    ]
    left, right = violation.left_value, violation.right_value
    found = [f"Take {listed(given)}.", f"Then {listed(values)},"]
    if left.endswith("inf"):
        return [*found, f"but ${m}$ is outside the domain, which is therefore not convex."]
    line = f"{sides[0]} {_sign(left)} {_number(left)} {violation.relation} {_number(right)} {_sign(right)} {sides[1]}"
    return [*found, "but", display(line + ".")]


def _mixed(x: Any, y: Any, t: fmpq) -> Any:
    if isinstance(x, list):
        return [_mixed(a, b, t) for a, b in zip(x, y, strict=True)]
    return t * fmpq(x) + (1 - t) * fmpq(y)
