"""`convexcheck verify`: claims about one formula, or with no claim its whole profile."""

from __future__ import annotations

import argparse

from convexcheck.cli import claims, options
from convexcheck.report.terminal import loss_report
from convexcheck.verify.catalogue import state

_MARGIN_CLAIMS = ("calibrated", "bounds_zero_one")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_function(parser)
    parser.add_argument(
        "--claim",
        action="append",
        default=[],
        help='convex, concave, "smooth(1/4)", "lipschitz(?)", "strongly_convex(mu, norm=1)", '
        '"f >= 1 - z", ...; may be repeated (default: the whole profile)',
    )
    parser.add_argument(
        "--margin",
        action="store_true",
        help="a loss of the margin: also decide calibrated and bounds_zero_one",
    )
    parser.add_argument("--name", default="loss", help="the name in JSON and of certificate files")
    claims.add_options(parser)


def run(args: argparse.Namespace) -> int:
    function = options.function_of(args)
    texts = [*args.claim, *(c for c in _MARGIN_CLAIMS if args.margin and c not in args.claim)]
    statements = [state(function, text) for text in texts]
    findings = claims.decide_all([args.name] * len(statements), statements, args)
    return claims.conclude(findings, loss_report, args)
