"""Whole `check` processes on ten times the claims, and on ten times the summands of a formula.

Every claim differs from the others, so that nothing found for one can serve another. The small run
is an even tenth of the large one, since larger constants make some claims harder. The cost of
starting is in both runs and would flatter the ratio, so that is also given with it taken off.
"""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import CONVEXCHECK, compare_processes, report

SHAPES = ("log(1 + exp({k} - z))", "max(0, {k} - z)^2", "sqrt({k} + z^2)", "log(cosh(z/{k}))")


def formulas(count):
    return [SHAPES[k % len(SHAPES)].format(k=k + 1) for k in range(count)]


def tenth(texts):
    return [text for k, text in enumerate(texts) if k // len(SHAPES) % 10 == 5]


def claims_file(path, texts):
    tables = (
        f'[loss.l{k}]\nformula = "{text}"\nclaims = ["convex"]\n' for k, text in enumerate(texts)
    )
    path.write_text("\n".join(tables))
    return [CONVEXCHECK, "check", path, "--timeout", 120]


def compare(label, folder, few, many):
    files = {"start": ["z"], "few": few, "many": many}
    commands = [claims_file(folder / f"{name}.toml", texts) for name, texts in files.items()]
    try:
        start, small, large = compare_processes(*commands, repeats=3)
    except RuntimeError:
        print(f"{label}: MISSED, as not every claim was proved")
        return [False]
    print(f"{label}: {small.cpu:.2f} s and {small.megabytes:.0f} MB, ", end="")
    print(f"then {large.cpu:.2f} s and {large.megabytes:.0f} MB")
    report("  CPU, less start-up", (large.cpu - start.cpu) / (small.cpu - start.cpu))
    return [
        report("  CPU", large.cpu / small.cpu, at_most=12),
        report("  peak memory", large.megabytes / small.megabytes, at_most=12),
    ]


def main():
    with tempfile.TemporaryDirectory() as name:
        met = compare("40 and 400 claims", Path(name), tenth(formulas(400)), formulas(400))
        sums = ([" + ".join(texts)] for texts in (tenth(formulas(200)), formulas(200)))
        met += compare("20 and 200 summands", Path(name), *sums)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
