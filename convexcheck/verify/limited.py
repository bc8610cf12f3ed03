"""Decide claims in workers, so that each ends within its time limit whatever a search does."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from convexcheck.kernel.errors import BadInput
from convexcheck.kernel.statement import Statement
from convexcheck.verify.decide import decide
from convexcheck.verify.outcome import DEFAULT_TIMEOUT, Outcome
from convexcheck.verify.workers import Job, Lost, hard_limit, run_job, run_jobs


def decide_limited(statement: Statement, timeout: float = DEFAULT_TIMEOUT) -> Outcome:
    """`decide`, in a worker that is kept for the next call."""
    return _outcome(run_job(_job(statement, "", timeout)))


def decide_each(
    statements: Sequence[Statement], timeout: float, processes: int = 1, places: Sequence[str] = ()
) -> Generator[tuple[int, Outcome], None, None]:
    """Yield each statement's position and outcome as it is decided.

    `places` says where each was written, for the message if its domain proves to be empty.
    """
    jobs = [_job(s, places[k] if places else "", timeout) for k, s in enumerate(statements)]
    with closing(run_jobs(jobs, processes)) as results:
        for position, result in results:
            yield position, _outcome(result)


def _job(statement: Statement, place: str, timeout: float) -> Job[Outcome]:
    return Job(partial(_decide_at, statement, place, timeout), hard_limit(timeout))


def _decide_at(statement: Statement, place: str, timeout: float) -> Outcome:
    try:
        return decide(statement, timeout)
    except BadInput as error:
        raise (error.at(place) if place else error) from None


def _outcome(result: Outcome | Lost) -> Outcome:
    if not isinstance(result, Lost):
        return result
    return replace(
        result.so_far or Outcome("unknown"), reason=result.reason, seconds=result.seconds
    )
