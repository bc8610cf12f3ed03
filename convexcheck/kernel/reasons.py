"""A checked proof in a line or two. No verdict depends on it."""

from collections.abc import Iterator
from typing import Any

from convexcheck.kernel.lines import Bounded, Shown
from convexcheck.kernel.printing import text
from convexcheck.kernel.statement import Statement

_MEANINGS = {
    "convex": "f(tx + (1-t)y) <= t f(x) + (1-t) f(y)",
    "concave": "f(tx + (1-t)y) >= t f(x) + (1-t) f(y)",
    "strongly_convex": "f(tx + (1-t)y) <= t f(x) + (1-t) f(y) - (c/2) t(1-t) |x-y|^2",
    "smooth": "f is differentiable and |grad f(x) - grad f(y)|* <= c |x-y|",
    "lipschitz": "|f(x) - f(y)| <= c |x-y|",
}
_STRUCTURE = {
    "sum": "sums", "entries": "sums over an index", "scale": "scaling", "maximum": "maxima",
    "compose": "composition", "perspective": "a perspective", "norm": "norms",
    "cases": "cases of the params", "interior": "continuity at the border", "limit": "a limit",
    "supremum": "a supremum", "seam": "two formulas that join",
}  # fmt: skip
_METHODS = {
    "rewrite": "an identity", "monotone": "monotonicity", "boxes": "interval enclosures",
    "split": "cases", "change": "a substitution", "entry": "its entries",
    "quadratic": "a discriminant", "holder": "Hölder's inequality",
}  # fmt: skip


def to_show(statement: Statement) -> str:
    claim = statement.claim
    if claim.kind == "compare":
        return f"{claim.text} at every point of dom f"
    found = f"{_MEANINGS[claim.kind]} for all x, y in dom f"
    if claim.constant is None:
        return found
    return f"{found}, with c = {claim.constant} and the {claim.norm or 'inf'}-norm"


def _walk(uses: list[Shown | Bounded]) -> Iterator[Shown | Bounded]:
    for use in uses:
        yield use
        if isinstance(use, Bounded):
            yield from _walk(use.uses)


def _rules(proof: Any) -> Iterator[str]:
    if isinstance(proof, dict):
        yield proof["rule"]
    if isinstance(proof, dict | list):
        for part in proof.values() if isinstance(proof, dict) else proof:
            yield from _rules(part)


def _listed(words: list[str]) -> str:
    words = list(dict.fromkeys(words))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _leaf(use: Bounded) -> list[str]:
    step, side = use.step, use.goal.side
    if step["rule"] == "line":
        which, way = ("slope", "curvature")[use.goal.order - 1], ">=" if side > 0 else "<="
        return [f"along every line the {which} is {way} {text(side * use.bound, 60)}"]
    name, found = "f" + "'" * use.goal.order, []
    for key, flip in (("low", side), ("high", -side)):
        if key in step:
            found.append(f"{name} {'>=' if flip > 0 else '<='} {text(side * step[key], 60)}")
    return found


def reason(uses: list[Shown | Bounded]) -> str:
    every = list(_walk(uses))
    claimed = [use for use in uses if use.why == "the claim"]
    steps = [use for use in _walk(claimed) if isinstance(use, Bounded)]
    rules = [rule for use in every if isinstance(use, Shown) for rule in _rules(use.proof)]
    methods = (
        _listed([_METHODS[rule] for rule in rules if rule in _METHODS])
        or "the signs of its factors"
    )
    leaves = [use for use in steps if use.step["rule"] in ("line", "pieces")]
    structure = _listed(
        [_STRUCTURE[rule] for use in steps if (rule := use.step["rule"]) in _STRUCTURE]
    )
    if structure:
        return (
            f"by {structure}"
            + f", with the curvature or slope of each part by {methods}" * bool(leaves)
        )
    if not leaves:
        return "f is affine" if steps else f"the difference has that sign, by {methods}"
    points = _listed([text(point, 30) for use in leaves for point in use.step.get("points", [])])
    joins = f" on each piece, and the pieces join at {points}" if points else ""
    return f"{_listed([part for use in leaves for part in _leaf(use)])}{joins}; by {methods}"
