"""A claim about x[1000] beside the same claim about x[n], as whole processes and as searches."""

import json
import sys

from tests.benchmarks.measure import CONVEXCHECK, compare_processes, report

CLAIMS = [
    ("logsumexp(x) - x[0]", "smooth(1/2)", 0),
    ("sum(softplus(x)) + norm(x, 1) + norm(x)^2", "strongly_convex(2)", 0),
    ("logsumexp(x) - x[0]", "smooth(1/4)", 1),
]


def main():
    met = []
    for formula, claim, code in CLAIMS:
        commands = [
            [CONVEXCHECK, "verify", formula, "--var", x, "--claim", claim, "--json"]
            for x in ("x[n]", "x[1000]")
        ]
        general, large = compare_processes(*commands, codes=(code,))
        print(f"{formula}: {claim}")
        met.append(
            report("  x[1000] / x[n], CPU of the process", large.cpu / general.cpu, at_most=2)
        )
        seconds = [json.loads(usage.output)["results"][0]["seconds"] for usage in (large, general)]
        report("  x[1000] / x[n], seconds of the claim alone", seconds[0] / seconds[1])
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
