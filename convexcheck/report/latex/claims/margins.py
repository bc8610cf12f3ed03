"""Proofs about a margin loss: that it bounds the 0-1 loss, and that it is calibrated, or is not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from convexcheck.kernel import terms
from convexcheck.kernel.calibration import margin as rules
from convexcheck.kernel.calibration.risks import FAR, Argument
from convexcheck.kernel.certificate import check
from convexcheck.kernel.lines import Shown, Step
from convexcheck.kernel.statement import Statement
from convexcheck.kernel.terms import ONE, ZERO, negation
from convexcheck.report.latex.claims.forms import neat
from convexcheck.report.latex.claims.proofs import by_machine, proof_of
from convexcheck.report.latex.claims.signs import Inequality, argue
from convexcheck.report.latex.claims.writer import TooLong, Writer
from convexcheck.report.latex.layout import listed

KINDS = ("calibrated", "bounds_zero_one")


def proof_of_margin(write: Writer, statement: Statement, proof: Any) -> list[str]:
    argument: Argument = rules.replay(statement, proof).detail
    found = []
    if argument.convexity is not None:
        found = proof_of(write, Statement(statement.function, "convex"), proof["convex"])
    write = write.afresh()
    write.keep_as_written(unroll=True)
    with suppress(TooLong):
        if statement.claim.kind == "bounds_zero_one":
            return _zero_one(write, argument)
        first = [f"First, ${write.f}$ is convex."] * bool(found)
        return [*first, *found, *_calibrated(write, argument)]
    return [by_machine(write)]


def _told(write: Writer, argument: Argument, why: str, goal: str, subject: str) -> list[str]:
    """State a goal in words, and give the proofs that the kernel asked for under that heading."""
    found = [goal]
    for use in argument.uses:
        if isinstance(use, Shown) and use.why == why:
            found += argue(write.fork(), Inequality(use.cell, use.test, use.proof, subject))
    return found


def _zero_one(write: Writer, argument: Argument) -> list[str]:
    z = write(argument.margin.z)
    f = f"{write.f}({z})"
    return [
        *_told(
            write,
            argument,
            "f >= 1 on the left",
            rf"For ${z} \le 0$ we have ${f} \ge 1$.",
            f"{f} - 1",
        ),
        *_told(write, argument, "f >= 0 on the right", rf"For ${z} > 0$ we have ${f} \ge 0$.", f),
    ]


def _risk(write: Writer, z: str) -> tuple[str, str, str]:
    """The letters of the probability and of the risk, and the risk's definition."""
    q, letter, f = write.notation.fresh("q", r"\eta"), write.notation.fresh("C", "R"), write.f
    return q, letter, f"{letter}({z}) = {q} {f}({z}) + (1 - {q}) {f}(-{z})"


def _leaves(
    plan: Step, case: tuple[terms.Term, ...] = ()
) -> Iterator[tuple[tuple[terms.Term, ...], Step]]:
    if "on" in plan:
        yield from _leaves(plan["yes"], (*case, plan["on"]))
        yield from _leaves(plan["no"], (*case, negation(plan["on"])))
    else:
        yield case, plan


def _calibrated(write: Writer, argument: Argument) -> list[str]:
    margin, f = argument.margin, write.f
    z = write(margin.z)
    q, risk, definition = _risk(write, z)
    found = [rf"By symmetry let $\tfrac{{1}}{{2}} < {q} \le 1$, and let ${definition}$."]
    for case, plan in _leaves(argument.plan):
        cell = margin.cell.given(*case)
        found.append(f"Suppose that {listed([f'${write(test)}$' for test in case])}." * bool(case))
        lower = f"${risk}({z}) < {f}(0)$ for some ${z} > 0$"
        if plan["descent"] == "slope":
            slope = write(neat(cell, margin.slope(ONE, ZERO)))
            found.append(
                f"As ${f}'(0) = {slope} < 0$, we have ${risk}'(0) = (2{q} - 1) {f}'(0) < 0$, so {lower}."
            )
        elif plan["descent"] == "sides":
            found.append(
                rf"At 0, ${f}$ is continuous and its one-sided slopes satisfy ${f}'_{{+}} < 0$ and ${f}'_{{+}} \le {f}'_{{-}}$. "
                f"So the right slope of ${risk}$ is ${q} {f}'_{{+}} - (1 - {q}) {f}'_{{-}} < 0$, and {lower}."
            )
        else:
            at = (
                rf"As ${z} \to \infty$, in the limit,"
                if plan["score"] == FAR
                else f"At ${z} = {write(plan['score'])}$"
            )
            found.append(
                rf"{at} we have ${f}({z}) < {f}(0)$ and ${f}({z}) + {f}(-{z}) \le 2 {f}(0)$. So {lower}."
            )
        if "floor" not in plan:
            found.append(
                rf"As ${risk}$ is convex, it is at least ${risk}(0) = {f}(0)$ for ${z} \le 0$, and so stays above its infimum there."
            )
            continue
        own = argument if not case else Argument(margin, plan, [], None)
        bounded = rf"\tfrac{{1}}{{2}} ({f}({z}) + {f}(-{z}))" if plan["even"] else f"{f}({z})"
        floor = write.notation.piece(plan["floor"])
        found += _told(
            write,
            own,
            "f >= f(0) on the left",
            rf"Next, ${f}({z}) \ge {f}(0)$ for ${z} \le 0$.",
            f"{f}({z}) - {f}(0)",
        )
        found += _told(
            write,
            own,
            "it is bounded below",
            rf"Also ${bounded} \ge {write(plan['floor'])}$ everywhere.",
            bounded
            + f" - {write.notation(type(floor)(floor.at(4)))}" * (plan["floor"] is not ZERO),
        )
        w, h = write.fork().notation.fresh("W", "V"), write.fork().notation.fresh("H", "U")
        found.append(
            rf"Let ${w}$ and ${h}$ be the infima of ${risk}$ over ${z} \le 0$ and over all ${z}$. If ${q} = 1$, then ${w} \ge {f}(0) > {h}$. "
            rf"Otherwise ${w}$ is finite, and ${q} {risk}({z}) = (1 - {q}) {risk}(-{z}) + (2{q} - 1) {f}({z})$ gives "
            rf"${q} ({w} - {h}) \ge (2{q} - 1)({f}(0) - {h}) > 0$ unless ${h} = -\infty$. So ${w} > {h}$."
        )
    return found


def miscalibration(
    write: Writer, given: list[str], probability: str, certificate: Any
) -> list[str]:
    """A probability at which scores of the wrong sign do as well as any."""
    argument: Argument = check(certificate).detail
    z, rival = write(argument.margin.z), argument.plan["rival"]
    q, risk, definition = _risk(write, z)
    found = [
        f"Take {listed([*given, f'${q} = {write.notation(probability)}$'])}, and let ${definition}$."
    ]
    with suppress(TooLong):
        if rival == rules.MIRROR:
            gap = f"{write.f}({z}) - {write.f}(-{z})"
            goal = rf"For ${z} > 0$ we have ${risk}({z}) - {risk}(-{z}) = (2{q} - 1)({gap}) \ge 0$."
        else:
            best = (
                rf"\lim_{{{z} \to -\infty}} {risk}({z})"
                if rival == FAR
                else f"{risk}({write(rival)})"
            )
            gap, goal = f"{risk}({z}) - {best}", rf"For ${z} > 0$ we have ${risk}({z}) \ge {best}$."
        found += _told(write, argument, "no better", goal, gap)
    return [
        *found,
        rf"So scores ${z} \le 0$ reach the infimum of ${risk}$, though ${q} > \tfrac{{1}}{{2}}$.",
    ]
