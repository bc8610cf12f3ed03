"""Trade a proof by boxes, which only a computer can follow, for one that a referee can."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace

from convexcheck.kernel.certificate import check
from convexcheck.kernel.statement import Statement
from convexcheck.provers.search import prove
from convexcheck.verify.outcome import Outcome
from convexcheck.verify.workers import checkpoint


def without_boxes(statement: Statement, outcome: Outcome, deadline: float) -> Outcome:
    """The same verdict, with a proof that cuts no range into boxes if one is found in time."""
    if outcome.certificate is None or statement.claim.kind in ("calibrated", "bounds_zero_one"):
        return outcome
    proof, asked = outcome.certificate["proof"], statement.claim.is_question
    if '"boxes"' not in json.dumps(proof["safe"] if asked else proof):
        return outcome
    checkpoint(outcome)
    claimed = check(outcome.certificate).detail.statement if asked else statement
    with suppress(Exception):  # whatever goes wrong here, the proof in hand stands
        if (found := prove(claimed, deadline, readable=True).proof) is not None:
            found = json.loads(json.dumps(proof | {"safe": found} if asked else found))
            certificate = outcome.certificate | {"proof": found}
            reason = check(certificate).reason
            kept = reason if outcome.verdict == "proved" else outcome.reason
            return replace(outcome, certificate=certificate, reason=kept)
    return outcome
