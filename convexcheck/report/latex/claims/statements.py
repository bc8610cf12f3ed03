"""A function and a claim about it, in the words of a lemma."""

from __future__ import annotations

from convexcheck.kernel.cell import Cell
from convexcheck.kernel.domain import defined, holds
from convexcheck.kernel.expr import Declaration, Expr, Size
from convexcheck.kernel.lower import lower
from convexcheck.kernel.statement import Claim, Function
from convexcheck.report.latex import pieces
from convexcheck.report.latex.claims.writer import Writer, bulk, norm
from convexcheck.report.latex.layout import listed

_MOST_NODES, _MOST_CONDITIONS = 1200, 4
ADJECTIVES = {"strongly_convex": "strongly convex", "smooth": "smooth", "lipschitz": "Lipschitz"}


def formula(write: Writer, expr: Expr) -> str:
    """A formula as written, unless it would fill pages."""
    if bulk(expr) > _MOST_NODES:
        return r"\text{(a formula that is too long to print)}"
    return write.notation(expr)


def factor(write: Writer, expr: Expr) -> str:
    """A formula that stands before something that it multiplies. 1 is left out."""
    found = pieces.Piece(write.notation.piece(expr).at(pieces.PRODUCT))
    return "" if expr.value == 1 else write.notation(found)


def arguments(write: Writer) -> str:
    return ", ".join(write.notation.name(x.name) for x in write.function.variables)


def setting(write: Writer) -> str:
    """The sentence that defines f, with every condition that its domain has."""
    function = write.function
    head = f"{write.f}({arguments(write)})" if function.variables else write.f
    on_vars = [f"${_member(write, x)}$" for x in function.variables]
    on_params = [f"${_member(write, p)}$" for p in function.parameters if p.shape or p.labels]
    limits: dict[bool, list[str]] = {True: [], False: []}
    for condition in function.conditions:
        limits[condition.varies].append(f"${formula(write, condition)}$")
    limits[True] += _implied(write, function)
    bound = {name for condition in function.conditions for name in condition.names}
    on_params += [
        f"${_member(write, p)}$"
        for p in function.parameters
        if not (p.shape or p.labels or p in bound)
    ]
    on_params += [rf"${write.notation.name(size)} \ge 1$" for size in function.sizes]
    found = f"Let ${head} = {formula(write, function.expr)}$"
    found += f" for {listed(on_vars)}" * bool(on_vars)
    found += f" with {listed(limits[True])}" * bool(limits[True])
    return found + (
        f", where {listed(on_params + limits[False])}." if on_params + limits[False] else "."
    )


def _member(write: Writer, name: Declaration) -> str:
    def size(value: Size) -> str:
        return write.notation.name(value) if isinstance(value, str) else str(value)

    power = r" \times ".join(map(size, name.shape))
    if name.labels is None:
        values = r"\mathbb{R}"
    else:
        last = f"{size(name.labels)} - 1" if isinstance(name.labels, str) else name.labels - 1
        values = rf"\{{0, \dots, {last}\}}"
    return rf"{write.notation.name(name.name)} \in {values}" + f"^{{{power}}}" * bool(power)


def _implied(write: Writer, function: Function) -> list[str]:
    """What the formula needs in order to be defined, beyond the user's conditions."""
    vague = ["the formula real and finite"]
    if bulk(function.expr) > _MOST_NODES:
        return vague
    wheres = [holds(lower(condition, unroll=False)) for condition in function.conditions]
    cell, found = Cell(frozenset(function.sizes)).given(*wheres), []
    needed = defined(lower(function.expr, unroll=False))
    for test in needed.args if needed.op == "and" else (needed,):
        if not cell.truth(test):
            found.append(test)
            cell = cell.given(test)
    if len(found) > _MOST_CONDITIONS or any(
        bulk(test) > 30 or test.op == "finite" for test in found
    ):
        return vague
    return [f"${write.fork()(test)}$" for test in found]


def in_norm(write: Writer, claim: Claim) -> str:
    """The words that name the norm, which a scalar does not need."""
    if claim.kind not in ADJECTIVES or write.is_scalar:
        return ""
    return " with respect to $" + norm(r"\cdot", claim.norm) + "$"


def quality(write: Writer, claim: Claim) -> str:
    """What the claim says f is: "convex", "1-smooth"."""
    if claim.constant is None:
        return {
            "calibrated": "classification-calibrated",
            "bounds_zero_one": "an upper bound on the 0--1 loss",
        }.get(claim.kind, claim.kind)
    constant = write.notation.piece(claim.constant)
    return (
        f"${write.notation(pieces.Piece(constant.at(pieces.FRACTION)))}$-{ADJECTIVES[claim.kind]}"
    )


def comparison(write: Writer, test: Expr) -> str:
    """The comparison, with f in the place of its formula."""
    name = Declaration("'f", "var")
    write.notation.spellings[name.name] = f"{write.f}({arguments(write)})"

    def named(expr: Expr) -> Expr:
        if expr is write.function.expr:
            return Expr("name", data=name)
        return Expr(expr.op, tuple(map(named, expr.args)), expr.shape, expr.data)

    return formula(write, named(test))


def assertion(write: Writer, claim: Claim) -> str:
    """The claim as a clause."""
    if claim.comparison is not None:
        return f"${comparison(write, claim.comparison)}$ throughout the domain"
    return f"${write.f}$ is {quality(write, claim)}{in_norm(write, claim)}"


def denial(write: Writer, claim: Claim) -> str:
    if claim.comparison is not None:
        return f"${comparison(write, claim.comparison)}$ does not always hold"
    always = " in general" * bool(write.function.parameters or write.function.sizes)
    what = "convex" if claim.is_question else quality(write, claim) + in_norm(write, claim)
    return f"${write.f}$ is not {what}{always}"
