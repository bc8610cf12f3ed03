"""The proof of a claim, from the kernel's replay of its certificate."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from convexcheck.kernel import terms
from convexcheck.kernel.claims import Derivation, replay
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.identities import equal
from convexcheck.kernel.lines import Bounded, Shown, Step
from convexcheck.kernel.statement import Statement
from convexcheck.kernel.terms import ZERO, negation
from convexcheck.provers.search import prove
from convexcheck.report.latex.claims import bounds, statements
from convexcheck.report.latex.claims.signs import argue, claim
from convexcheck.report.latex.claims.subdivision import subdivides
from convexcheck.report.latex.claims.writer import TooLong, Writer
from convexcheck.report.latex.layout import listed


def proof_of(write: Writer, statement: Statement, proof: Any) -> list[str]:
    """The sentences of a proof that the kernel accepts."""
    return _told(write, statement, proof) or [by_machine(write)]


def by_machine(write: Writer) -> str:
    return (
        f"The proof is too long for a page. It is in {write.certificate}, which "
        r"\texttt{convexcheck recheck} checks step by step."
    )


def _told(write: Writer, statement: Statement, proof: Any) -> list[str]:
    derivation: Derivation = replay(statement, proof).detail
    write = write.afresh()
    write.keep_as_written(derivation.problem.space.unroll)
    with suppress(TooLong):
        if statement.claim.kind == "compare":
            return _comparison(write, derivation)
        return _planned(write, statement, derivation, derivation.plan, iter(derivation.uses))
    return []


def _comparison(write: Writer, derivation: Derivation) -> list[str]:
    found = []
    for use in derivation.uses:
        if isinstance(use, Shown):
            found += inequality(write, use)
    return found if any(found) else ["The two sides compare so by arithmetic alone."]


def inequality(write: Writer, use: Shown, lead: str = "We have") -> list[str]:
    """A test that compares two formulas, or several such."""
    if use.test.op == "eq" and use.proof is None:
        return ["The difference of the two sides simplifies to 0."]
    if use.test.op == "and" and use.proof is None:
        parts = [Shown(use.why, use.cell, part, None) for part in use.test.args]
        return [
            s
            for k, part in enumerate(parts)
            for s in inequality(write, part, "Also" if k else lead)
        ]
    return claim(write, use.cell, use.test, use.proof, lead)


def _planned(
    write: Writer,
    statement: Statement,
    derivation: Derivation,
    plan: Step,
    uses: Iterator[Shown | Bounded],
) -> list[str]:
    if "on" in plan:
        found = []
        for case, key in ((plan["on"], "yes"), (negation(plan["on"]), "no")):
            found += [f"Suppose that ${write(case)}$."]
            found += _planned(write.fork(), statement, derivation, plan[key], uses)
        return found
    problem, kind = derivation.problem, statement.claim.kind
    nodes: list[Bounded] = []
    walls: list[Bounded] = []
    while len(nodes) < 1 + (kind == "smooth"):
        if isinstance(use := next(uses), Bounded):
            own = use.goal.term is problem.term and list(use.goal.lines.conditions) == plan["set"]
            (nodes if own else walls).append(use)
    lines = nodes[0].goal.lines
    found = _on_the_set(
        write, plan, [w for w in walls if w.step["rule"] not in ("affine", "constant")]
    )
    if not bounds.is_scalar(lines) and _needs_direction(nodes):
        found.append(
            f"Take any direction ${write.directions(lines)}$ within the domain."
            if plan["set"]
            else f"Take any direction ${write.directions(lines)}$."
        )
    found += bounds.tell(write, nodes[::-1], write.f)
    for node in nodes:
        for use in derivation.uses[derivation.uses.index(node) + 1 :][:1]:
            if isinstance(use, Shown) and use.why == "the claim" and not _is_trivial(use, lines):
                found += bounds.side_condition(write, use)
    return [*found, _conclusion(write, statement, nodes)]


def _needs_direction(nodes: list[Bounded]) -> bool:
    return any(
        (node.step["rule"] == "line" or node.bound is not ZERO)
        or _needs_direction(bounds.children(node))
        for node in nodes
        if node.goal.lines.variables == nodes[0].goal.lines.variables
    )


def _is_trivial(use: Shown, lines: Any) -> bool:
    """Is the bound the very one that the claim needs, or that of a scalar, which speaks for itself?"""
    if use.proof is None and bounds.is_scalar(lines):
        return True
    return not use.test.args or equal(use.cell, use.test.args[0], ZERO)


def _on_the_set(write: Writer, plan: Step, walls: list[Bounded]) -> list[str]:
    if not walls:
        return []
    conditions = listed([f"${write(condition)}$" for condition in plan["set"]])
    found = [sentence for wall in walls for sentence in bounds.tell(write.fork(), [wall])]
    return [*found, f"So the set where {conditions} is convex, and we work in it."]


def _conclusion(write: Writer, statement: Statement, nodes: list[Bounded]) -> str:
    claim, f = statement.claim, write.f
    plain = claim.kind in ("convex", "concave")
    if plain and nodes[0].step["rule"] not in ("pieces", "line"):
        return ""
    if plain and nodes[0].step["rule"] == "pieces" and not nodes[0].step["points"]:
        return ""
    if not bounds.is_scalar(nodes[0].goal.lines) and claim.kind == "smooth":
        return f"These bounds on the curvature along every line make ${f}$ {statements.quality(write, claim)}."
    return f"Hence ${f}$ is {statements.quality(write, claim)}."
