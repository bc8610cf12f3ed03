"""What `verify` and `check` both do: decide claims, save certificates, print and exit."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing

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
    """The findings, in the order given. The n-th claim about a loss is saved as NAME-n.json."""
    folder = options.CertificateFolder(args.certificates)
    outcomes = {}
    with (
        options.progress(len(statements), "claims") as advance,
        closing(decide_each(statements, args.timeout, args.jobs, places)) as decided,
    ):
        for position, outcome in decided:
            outcomes[position] = outcome
            advance()
    findings = []
    count: Counter[str] = Counter()
    for position, (name, statement) in enumerate(zip(names, statements, strict=True)):
        count[name] += 1
        path = folder.save(name, count[name], outcomes[position].certificate)
        findings.append(Finding(name, statement, outcomes[position], path))
    return findings


def conclude(
    findings: Sequence[Finding], draw: Callable[[Sequence[Finding]], str], args: argparse.Namespace
) -> int:
    """Print the findings, and return the exit code."""
    if args.json:
        options.print_json({"results": list(map(finding_json, findings))})
    else:
        options.print_text(draw(findings))
    return options.exit_code(finding.outcome.verdict for finding in findings)
