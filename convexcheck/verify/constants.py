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

import numpy as np
from flint import fmpq

from convexcheck.kernel.constants import with_constant
from convexcheck.kernel.errors import BadInput, Rejected, Undecided
from convexcheck.kernel.statement import Statement
from convexcheck.kernel.terms import ZERO
from convexcheck.provers.attempt import Attempt
from convexcheck.provers.constants import propose_constant
from convexcheck.provers.search import prove
from convexcheck.refute.directions import Array
from convexcheck.refute.exact import OutOfTime, keep_to
from convexcheck.refute.peaks import Summit, beyond, located
from convexcheck.refute.search import refute
from convexcheck.refute.space import Setting, Space
from convexcheck.verify.decide import decide
from convexcheck.verify.emptiness import empty_domain
from convexcheck.verify.outcome import Outcome
from convexcheck.verify.questions.answers import Safe, answer
from convexcheck.verify.questions.envelope import Envelope, Pool
from convexcheck.verify.questions.formulas import formula, simplified
from convexcheck.verify.questions.obstacles import FAILURES, Family, obstacle
from convexcheck.verify.questions.rays import breaks, rays
from convexcheck.verify.questions.samples import sample_rays, summit_families, witness_ray
from convexcheck.verify.workers import checkpoint

_ROUNDS = 5  # of raising a candidate to a new summit
_CHECKING = 1.0  # seconds for the side conditions of a family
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
        self.safe = Safe("-inf" if self.from_below else "inf")
        self.attempts: dict[str, Attempt] = {}
        self.tried: set[str] = set()
        self.outcome = Outcome("unknown", "no bound was found within the time limit")

    def _until(self, share: float) -> float:
        return min(self.deadline, time.monotonic() + share * self.seconds)

    def run(self) -> None:
        if self.from_below:
            self._require_convex()
        self._read_formula()
        self._conclude()
        fitting = []
        for fixed in self._levels():
            if envelope := self._settled(fixed):
                fitting.append(envelope)
                self._conclude(envelope)
                self._attempt(envelope, 0.15)
                if deeper := self._deeper(envelope, fixed):
                    fitting[-1] = deeper
                    self._attempt(deeper, 0.15)
        self._fall_back(fitting)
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
        self.safe = Safe("0", convex.certificate["proof"])

    def _levels(self) -> list[set[str]]:
        """What the worst case is taken over: nothing, the sizes, also the arrays, and then all."""
        sizes = set(self.question.function.sizes)
        arrays = {name.name for name in self.reals if name.shape}
        levels = (set(), sizes, sizes | arrays, self._free(set()))
        return [set(level) for level in dict.fromkeys(map(frozenset, levels))]

    def _free(self, fixed: set[str]) -> set[str]:
        return {*(name.name for name in self.reals), *self.question.function.sizes} - fixed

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
                elif self.from_below and found.value is ZERO and not family.fixed:
                    self._conclude()

    def _unbounded(self, families: list[Family]) -> None:
        self._record(Safe("inf"), "inf", families)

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
            self._take([*ray.points(), *ray.limits()], self._until(0.2))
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

    def _raised(self, fixed: set[str], setting: Setting, start: Array) -> Envelope | None:
        """Climb from a point at which the envelope fails, and take in the families at the top."""
        free = self._free(fixed)
        plain = Space(with_constant(self.question, "0.0"), setting)
        with suppress(Undecided):
            summit = Summit(plain, start, fixed, self.deadline)
            if summit.has_run_away:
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
        ray = witness_ray(self.question, witness)
        if not self.from_below and (found := breaks(self.question, ray, self.deadline)):
            self._unbounded(found)
        self._take([*ray.points(), *ray.limits()], self._until(0.1))
        raised = self._raised(fixed, *located(claim, witness))
        return self._settled(fixed) if raised and raised.sharp != envelope.sharp else None

    # The safe end.

    def _proves(self, constant: str, share: float) -> bool:
        keep_to(self.deadline)
        attempt = self.attempts.get(constant, Attempt())
        if attempt.proof is None and not attempt.exhausted and constant != self.safe.constant:
            try:
                claim = with_constant(self.question, constant)
            except BadInput:  # a term that the formula language cannot spell
                return False
            attempt = self.attempts[constant] = prove(claim, self._until(share))
        if attempt.empty:
            raise empty_domain(self.question.function)
        if attempt.proof is not None:
            self.safe = Safe(constant, attempt.proof)
        return constant == self.safe.constant

    def _attempt(self, envelope: Envelope, share: float) -> None:
        """Prove the closed form, or else a decimal just beyond it."""
        if envelope.is_exact and self._proves(envelope.sharp, share):
            self._conclude(envelope)
        elif self._proves(envelope.safe(), share):
            try:
                self._conclude(envelope)
            finally:
                if envelope.is_exact and self._proves(envelope.sharp, 2 * share):
                    self._conclude(envelope)

    def _fall_back(self, fitting: list[Envelope]) -> None:
        """Any constant at all: one from the rules of composition, or a rounder one."""
        margins = _LOOSER[: 2 if self.from_below else 3]
        rounder = [envelope.safe(*margin) for envelope in fitting[-1:] for margin in margins]
        proposed = []
        for term in propose_constant(self.question, self._until(0.1)):
            with suppress(*FAILURES):
                proposed.append(formula(simplified(self.pool.cell, term)))
        any(self._proves(constant, 0.08) for constant in [*rounder[:2], *proposed, *rounder[2:]])
        self._conclude(*fitting[-1:])

    # Both ends.

    def _conclude(self, *envelopes: Envelope) -> None:
        """Join the safe end with the first envelope that the kernel accepts beside it."""
        nothing = Envelope(self.pool.cell, self.pool.side, ())
        for envelope in (*envelopes, self._envelope(set()), nothing):
            if self._record(self.safe, envelope.sharp, [family for family, _ in envelope.parts]):
                return

    def _record(self, safe: Safe, sharp: str, families: list[Family]) -> bool:
        try:
            outcome = answer(self.question, safe, sharp, families, time.monotonic() + _CHECKING)
        except Rejected:
            return False
        if outcome.verdict == "unknown":
            failed = next((a for a in self.attempts.values() if a.proof is None), Attempt())
            outcome = replace(outcome, tried=failed.tried, stuck=failed.stuck)
        self.outcome = outcome
        checkpoint(outcome)
        if outcome.verdict == "proved":
            raise _Answered
        return True
