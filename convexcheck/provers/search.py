"""The search for a certificate of a claim. It proposes; only the kernel's replay counts."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import prod
from typing import Any

from convexcheck.kernel import codec, terms
from convexcheck.kernel.claims import Problem, establish, is_equation
from convexcheck.kernel.errors import Rejected
from convexcheck.kernel.lines import Step, convex_set, strict
from convexcheck.kernel.printing import text
from convexcheck.kernel.statement import Statement
from convexcheck.provers.attempt import Attempt
from convexcheck.provers.moves import moves
from convexcheck.provers.sets import conjuncts, describe, point_inside
from convexcheck.provers.signs import FUELS, Signs
from convexcheck.provers.tape import Search, Tape
from convexcheck.provers.task import OutOfTime

_WRITTEN_OUT = 64  # entries of fixed size, up to which a formula is also tried entry by entry
_METHODS = {
    "pieces": "derivatives piece by piece", "line": "derivatives along lines", "sum": "sums",
    "entries": "sums", "maximum": "maxima", "compose": "composition", "norm": "norms",
    "perspective": "perspectives", "cases": "cases of the params",
}  # fmt: skip


class Prover:
    """The search for one statement. Stopped by a deadline, it can be taken up again."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.search = Search(Signs(0), moves, statement.claim.norm)
        self._problems: dict[bool, Problem] = {}

    def problems(self) -> Iterator[Problem]:
        """With fixed sizes treated as any size is, and written out if they are small."""
        shapes = [found.shape for found in self.statement.function.declarations]
        fixed = [[size for size in shape if isinstance(size, int)] for shape in shapes]
        entries = sum(prod(sizes) for sizes in fixed if sizes)
        orders = [False] if entries > _WRITTEN_OUT else [True, False]
        for unroll in orders:
            if unroll not in self._problems:
                self._problems[unroll] = Problem(self.statement, unroll)
            other = self._problems.get(not unroll) if unroll != orders[0] else None
            problem = self._problems[unroll]
            if not other or any(getattr(other, key) is not getattr(problem, key) for key in ("term", "domain", "stated")) or entries:
                yield problem

    def plans(self, problem: Problem) -> Iterator[Step]:
        kind, space = problem.claim.kind, problem.space
        if kind == "compare":
            yield {}
            return
        facts = conjuncts(problem.domain)
        if kind == "smooth":
            facts = [fact for fact in facts if not is_equation(fact, space.names)]
        plan: Step = {"set": describe(self.search, space, facts)}
        inner = [strict(condition, space.names) for condition in plan["set"]]
        if kind == "smooth" and inner != plan["set"]:
            lines = convex_set(Tape(self.search), space, plan["set"])
            plan["point"] = point_inside(self.search, lines, [*inner, problem.domain])
        yield plan
        if kind == "smooth" and problem.claim.norm != 2:
            yield {**plan, "side": -1}

    def run(self, deadline: float, subdivide: bool, fuels: tuple[float, ...] = FUELS) -> Attempt:
        search = self.search
        search.signs.deadline, search.subdivide = deadline, subdivide
        with suppress(OutOfTime):
            for search.fuel in fuels:  # noqa: B020
                with suppress(Rejected):
                    for problem in self.problems():
                        if search.holds(problem.space.cell.given(problem.domain), terms.FALSE):
                            return Attempt(empty=True)
                        with suppress(Rejected):
                            return Attempt(self._proof(problem))
            return self._failure(exhausted=True)
        return self._failure(exhausted=False)

    def _proof(self, problem: Problem) -> dict[str, Any]:
        for plan in self.plans(problem):
            tape = Tape(self.search)
            with suppress(Rejected):
                establish(tape, problem, plan)
                table, (plan, uses) = codec.encode([plan, tape.entries])
                return {"unroll": problem.space.unroll, "terms": table, "plan": plan, "uses": uses}
        raise Rejected("no plan worked")

    def _failure(self, exhausted: bool) -> Attempt:
        search = self.search
        tried = dict.fromkeys(_METHODS[rule] for rule in search.rules if rule in _METHODS)
        names = {found.name for found in self.statement.function.declarations}
        near = [point for point in search.signs.near if point.keys() <= names]
        return Attempt(
            tried=tuple(tried) or ("the sign of the difference",) * (self.statement.claim.kind == "compare"),
            stuck=f"{search.stuck[2]}: {text(search.stuck[1])}" if search.stuck else "",
            near=tuple({tuple(point.items()): point for point in near}.values())[:8],
            exhausted=exhausted,
        )


_prover = lru_cache(maxsize=4)(Prover)


def prove(statement: Statement, deadline: float, readable: bool = False) -> Attempt:
    """Search until the deadline, on `time.monotonic`. A second call goes on from the first.

    With `readable`, half of the time goes to proofs that cut no range into boxes.
    """
    if readable:
        now = time.monotonic()
        attempt = Prover(statement).run((now + deadline) / 2, subdivide=False)
        if attempt.proof is not None or attempt.empty:
            return attempt
    return _prover(statement).run(deadline, subdivide=True)
