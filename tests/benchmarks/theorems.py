"""The whole library, replayed from its certificates, beside one problem solved with PEPit."""

import sys

from tests.benchmarks.measure import CONVEXCHECK, compare_processes, report

# The worst case of ten steps of gradient descent on a 1-smooth convex function, which is 1/42.
PEPIT = """
from PEPit import PEP
from PEPit.functions import SmoothConvexFunction

problem = PEP()
f = problem.declare_function(SmoothConvexFunction, L=1)
best, x = f.stationary_point(), problem.set_initial_point()
problem.set_initial_condition((x - best) ** 2 <= 1)
for _ in range(10):
    x = x - f.gradient(x)
problem.set_performance_metric(f(x) - f(best))
print(problem.solve(verbose=0))
"""


def main():
    ours, theirs = compare_processes([CONVEXCHECK, "theorems"], [sys.executable, "-c", PEPIT])
    if abs(float(theirs.output.split()[-1]) - 1 / 42) > 1e-3:
        raise RuntimeError(f"PEPit answered {theirs.output}")
    print(ours.output.splitlines()[-1].partition(".")[0])
    print(f"CPU seconds: convexcheck {ours.cpu:.2f}, PEPit {theirs.cpu:.2f}")
    report("memory, over PEPit's", ours.megabytes / theirs.megabytes)
    return 0 if report("CPU time, over PEPit's", ours.cpu / theirs.cpu, at_most=1) else 1


if __name__ == "__main__":
    sys.exit(main())
