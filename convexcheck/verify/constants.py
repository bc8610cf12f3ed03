"""Answer `smooth(?)`, `lipschitz(?)` and `strongly_convex(?)`.

Families of points force the constant to be no better than some formula. Floats then look for a
point at which that formula fails, which gives more families. Once none is found, the prover tries
the claim with that formula. The kernel checks both ends.
"""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq

from convexcheck.kernel.certificate import FORMAT, check
from convexcheck.kernel.constants import Bracket, sharp_goals, sharp_parts, with_constant
from convexcheck.kernel.errors import BadInput, Rejected, Undecided
from convexcheck.kernel.statement import Statement
from convexcheck.provers.attempt import Attempt
from convexcheck.provers.constants import propose_constant
from convexcheck.provers.search import prove
from convexcheck.refute.exact import OutOfTime, keep_to
from convexcheck.refute.peaks import Summit, beyond, located
from convexcheck.refute.search import refute
from convexcheck.refute.space import Setting, Space
from convexcheck.verify.decide import decide
from convexcheck.verify.emptiness import empty_domain
from convexcheck.verify.outcome import Enclosure, Outcome
from convexcheck.verify.questions.envelope import Envelope, Pool
from convexcheck.verify.questions.formulas import formula, simplified
from convexcheck.verify.questions.obstacles import FAILURES, Family, evidence, obstacle
from convexcheck.verify.questions.rays import breaks, rays
from convexcheck.verify.questions.samples import sample_rays, summit_families
from convexcheck.verify.workers import checkpoint

_ROUNDS = 5  # of raising a candidate to a new summit
_RUNAWAY = 1e9  # a summit this many times above its foot grows with the params
_LOOSER = ((fmpq(1, 1000), 4), (fmpq(1, 10), 2), (fmpq(3), 1))  # margins, and digits
_HUGE = "1e30"


def best_constant(statement: Statement, deadline: float) -> Outcome:
    """A certified enclosure of the best constant. It is proved if it is tight, and else unknown."""
    if not statement.function.variables:
        raise BadInput("a best constant is that of a function of some var, and this has none")
    search = _Search(statement, deadline)
    with np.errstate(all="ignore"), suppress(OutOfTime, _Answered):
        search.run()
    return search.outcome


class _Answered(Exception):
    """The outcome cannot be bettered."""


class _Search:
    def __init__(self, question: Statement, deadline: float) -> None:
        self.question, self.deadline, self.kind = question, deadline, question.claim.kind
        self.seconds = deadline - time.monotonic()
        self.from_below = self.kind == "strongly_convex"
        self.pool, self.rays = Pool(question), rays(question)
        self.reals = [name for name in question.function.parameters if name.labels is None]
        self.safe: tuple[str, Any] = ("-inf" if self.from_below else "inf", None)  # with its proof
        self.attempts: dict[str, Attempt] = {}
        self.tried: set[str] = set()
        self.outcome = Outcome("unknown", "no bound was found within the time limit")

    def _until(self, share: float) -> float:
        return min(self.deadline, time.monotonic() + share * self.seconds)

    def run(self) -> None:
        if self.from_below:
            self._require_convex()
        self._read_formula()
        first = self._envelope(set())
        self._conclude(first)
        fitting = []
        for fixed in self._levels():
            if envelope := self._settled(fixed):
                fitting.append(envelope)
                self._conclude(envelope)
                self._attempt(envelope, 0.15)
                if deeper := self._deeper(envelope, fixed):
                    fitting[-1] = deeper
                    self._attempt(deeper, 0.15)
        self._fall_back(fitting[-1] if fitting else self._envelope(set()), bool(fitting))
        for share in (0.2, 1):
            for envelope in reversed(fitting):
                self._attempt(envelope, share)

    def _require_convex(self) -> None:
        convex = decide(with_constant(self.question, "0"), 0.7 * self.seconds)
        if convex.certificate is None:
            known = "f is not convex" if convex.witness else "f is not known to be convex"
            reason = known if convex.witness else f"{known}: {convex.reason}"
            self.outcome = replace(convex, reason=reason)
            raise _Answered
        self.safe = "0", convex.certificate["proof"]

    def _levels(self) -> list[set[str]]:
        """The params over which the worst case is taken: none, the arrays, and then all."""
        arrays = {name.name for name in self.reals if name.shape}
        every = {name.name for name in self.reals} | set(self.question.function.sizes)
        return [set(level) for level in dict.fromkeys(map(frozenset, ((), arrays, every)))]

    def _free(self, fixed: set[str]) -> set[str]:
        return {name.name for name in self.reals} - fixed

    def _envelope(self, fixed: set[str]) -> Envelope:
        return self.pool.envelope(fixed, self._free(fixed))

    # The sharp end.

    def _take(self, families: Iterable[Family], until: float) -> None:
        for family in families:
            keep_to(self.deadline)
            if time.monotonic() > until:
                return
            if (key := json.dumps(family.json)) in self.tried:
                continue
            self.tried.add(key)
            if found := obstacle(self.question, family, self.deadline):
                self.pool.add(found)
                if found.value is None:
                    self._unbounded([family])
                elif self.from_below and formula(found.value) == "0" and not family.frame.params:
                    self._conclude(self._envelope(set()))

    def _unbounded(self, families: list[Family]) -> None:
        with suppress(Rejected):
            self._record("inf", families, ("inf", None))

    def _read_formula(self) -> None:
        """First whatever may show that there is no constant, since that needs no proof."""
        lines = self.rays[:1]
        if not self.from_below and [k.shape for k in self.question.function.declarations] != [()]:
            lines += sample_rays(self.question)
        until = self._until(0.2)
        for ray in () if self.from_below else lines:
            if found := breaks(self.question, ray, until):
                self._unbounded(found)
        for ray in self.rays:
            self._take([*ray.points(), *ray.limits()], self._until(0.1))
        self._take((family for ray in lines[1:] for family in ray.limits()), self._until(0.1))

    def _settled(self, fixed: set[str]) -> Envelope | None:
        """An envelope at which floats see no failure."""
        envelope = self._envelope(fixed)
        for _ in range(_ROUNDS):
            if self.from_below and envelope.sharp == "0":
                return envelope
            start = beyond(with_constant(self.question, self._trial(envelope)), self.deadline)
            if start is None:
                return envelope if envelope.sharp != "inf" else None
            before, envelope = envelope, self._raised(fixed, *start) or envelope
            if before.sharp == envelope.sharp:
                return None
        return None

    def _trial(self, envelope: Envelope) -> str:
        if envelope.sharp == "inf":
            return _HUGE
        return envelope.sharp if envelope.is_exact else envelope.safe(fmpq(1, 10**8), 12)

    def _raised(self, fixed: set[str], setting: Setting, start: Any) -> Envelope | None:
        """Climb from a point at which the envelope fails, and take in the families at the top."""
        free = self._free(fixed)
        plain = Space(with_constant(self.question, "0.0"), setting)
        with suppress(Undecided):
            summit = Summit(plain, start, fixed, self.deadline)
            if fixed and summit.height > _RUNAWAY * (1 + abs(summit.first_height)):
                return None
            self._take(summit_families(summit, free, self.rays), self._until(0.2))
            return self._envelope(fixed)
        return None

    def _deeper(self, envelope: Envelope, fixed: set[str]) -> Envelope | None:
        """After a failed proof, look as hard as the refuter can for a summit that was missed."""
        claim = with_constant(self.question, envelope.safe())
        hints = [point for attempt in self.attempts.values() for point in attempt.near]
        witness = refute(claim, self._until(0.15), hints).witness
        if witness is None:
            return None
        raised = self._raised(fixed, *located(claim, witness))
        return self._settled(fixed) if raised and raised.sharp != envelope.sharp else None

    # The safe end.

    def _proof(self, constant: str, share: float) -> Any:
        keep_to(self.deadline)
        if constant == self.safe[0]:
            return self.safe[1]
        attempt = self.attempts.get(constant, Attempt())
        if attempt.proof is None and not attempt.exhausted:
            attempt = prove(with_constant(self.question, constant), self._until(share))
            self.attempts[constant] = attempt
        if attempt.empty:
            raise empty_domain(self.question.function)
        return attempt.proof

    def _attempt(self, envelope: Envelope, share: float) -> None:
        exact = [envelope.sharp] * envelope.is_exact
        for constant in dict.fromkeys([*exact, envelope.safe()]):
            if (proof := self._proof(constant, share)) is not None:
                self.safe = constant, proof
                self._conclude(envelope)
                return

    def _fall_back(self, envelope: Envelope, fits: bool) -> None:
        """Any constant at all: one from the rules of composition, or a rounder one."""
        self._conclude(envelope)
        constants = [envelope.safe(*loose) for loose in _LOOSER[: 2 if self.from_below else 3]]
        proposed = []
        for term in propose_constant(self.question, self._until(0.1)):
            with suppress(*FAILURES):
                proposed.append(formula(simplified(self.pool.cell, term)))
        for constant in [*constants[:2], *proposed, *constants[2:]] if fits else proposed:
            if (proof := self._proof(constant, 0.08)) is not None:
                self.safe = constant, proof
                self._conclude(envelope)
                self._conclude(self._envelope(set()), unless_done=True)
                return

    # Both ends.

    def _conclude(self, envelope: Envelope, unless_done: bool = False) -> None:
        if (
            unless_done
            and self.safe[0] in vars(self.outcome.constant or Enclosure("", "")).values()
        ):
            return
        with suppress(Rejected):
            self._record(envelope.sharp, [family for family, _ in envelope.parts], self.safe)

    def _record(self, sharp: str, families: list[Family], safe: tuple[str, Any]) -> None:
        """Make this the outcome, if the kernel accepts it."""
        question, shown = self.question, []
        parts = sharp_parts(question, sharp, len(families))
        for family, part in zip(families[: len(parts)], parts, strict=True):
            goals = sharp_goals(question, family.json, part)
            shown.append(evidence(family, goals, self._until(0.1)))
            if family.chord and part is None:  # for the profile; the kernel does not read it
                shown[-1]["near"] = family.place(self.pool.cell)
        lower, upper = (safe[0], sharp) if self.from_below else (sharp, safe[0])
        statement = {"kind": "constant", **question.to_json(), "lower": lower, "upper": upper}
        proof = {"safe": safe[1], "sharp": shown}
        certificate = json.loads(
            json.dumps({"format": FORMAT, "statement": statement, "proof": proof})
        )
        checked = check(certificate)
        bracket: Bracket = checked.detail
        place = families[0].place(self.pool.cell) if len(families) == 1 else None
        outcome = Outcome(
            "proved", checked.reason, certificate, constant=Enclosure(lower, upper, place)
        )
        self.outcome = replace(outcome, notes=_notes(bracket))
        if bracket.is_tight:
            raise _Answered
        last = next((a for a in self.attempts.values() if a.proof is None), Attempt())
        reason = "each end is certified, but they are more than a relative 1e-6 apart"
        self.outcome = replace(
            self.outcome, verdict="unknown", reason=reason, tried=last.tried, stuck=last.stuck
        )
        checkpoint(self.outcome)


def _notes(bracket: Bracket) -> tuple[str, ...]:
    names = ", ".join(bracket.worst_case_over)
    return (f"this is the worst case over {names}; a given value may allow a better one",) * bool(
        names
    )
