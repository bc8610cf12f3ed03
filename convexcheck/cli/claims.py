"""What `verify` and `check` both do: decide claims, save certificates, print and exit."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import count

from convexcheck.cli import options
from convexcheck.kernel.statement import Statement
from convexcheck.report.finding import Finding
from convexcheck.report.json import finding_json
from convexcheck.verify.limited import decide_each


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_timeout(parser)
    options.add_jobs(parser)
    options.add_certificates(parser)
    options.add_json(parser)


def decide_all(
    names: Sequence[str],
    statements: Sequence[Statement],
    args: argparse.Namespace,
    places: Sequence[str] = (),
) -> list[Finding]:
    """The findings, in the order given. The n-th claim about a loss is saved as NAME-n.json.

    Each certificate is saved as it arrives, so a run that is cut short keeps what it has proved.
    """
    folder = options.CertificateFolder(args.certificates)
    counters = defaultdict[str, Iterator[int]](lambda: count(1))
    numbers = [next(counters[name]) for name in names]
    findings = {}
    with (
        options.progress(len(statements), "claims") as advance,
        closing(decide_each(statements, args.timeout, args.jobs, places)) as decided,
    ):
        for k, outcome in decided:
            path = folder.save(names[k], numbers[k], outcome.certificate)
            findings[k] = Finding(names[k], statements[k], outcome, path)
            advance()
    return [findings[k] for k in range(len(statements))]


def conclude(
    findings: Sequence[Finding], draw: Callable[[Sequence[Finding]], str], args: argparse.Namespace
) -> int:
    """Print the findings, and return the exit code."""
    if args.json:
        options.print_json({"results": list(map(finding_json, findings))})
    else:
        options.print_text(draw(findings))
    return options.exit_code(finding.outcome.verdict for finding in findings)
