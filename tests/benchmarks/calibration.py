"""H against one fresh CVXPY problem for each pair of labels, and the memory of a large task."""

import sys

import cvxpy as cp
import numpy as np
from sympy import Rational

import convexcheck as cc
from tests.benchmarks.measure import CONVEXCHECK, cpu_seconds, process_usage, report


def pair_by_pair(L, F, eps):
    """The plain method: a quadratic program for each ordered pair that can reach eps."""
    k, m = L.shape
    target = F @ np.linalg.pinv(F) @ L
    values = []
    for i, j in np.ndindex(k, k):
        if (L[j] - L[i]).max() >= eps:
            theta, q = cp.Variable(F.shape[1]), cp.Variable(m, nonneg=True)
            constraints = [cp.sum(q) == 1, (L[j] - L[i]) @ q >= eps, (F[j] - F) @ theta >= 0]
            problem = cp.Problem(cp.Minimize(cp.sum_squares(F @ theta + target @ q)), constraints)
            values.append(problem.solve(cp.CLARABEL) / (2 * k))
    return min(values)


def compare(name, L, eps):
    k, found, plain = len(L), [], []
    ours = cpu_seconds(lambda: found.append(cc.calibration(L, "quadratic")(eps)))
    theirs = cpu_seconds(lambda: plain.append(pair_by_pair(L, np.eye(k), float(eps))), repeats=1)
    value = found[0]
    if not (value.exact and np.isclose(float(value), plain[0], rtol=1e-4)):
        raise RuntimeError(f"{name}: {value} against {plain[0]}")
    above = float(value.lower / (eps**2 / (4 * k)))
    print(f"{name}: H({eps}) is {above:.3f} times Theorem 7's bound")
    print(f"  {ours:.3f} s against {theirs:.1f} s")
    return report("  speed-up, exact and checked", theirs / ours, at_least=20)


def main():
    random = np.random.default_rng(0).integers(1, 101, (32, 32)) / 100
    np.fill_diagonal(random, 0)
    met = [
        compare("Hamming loss, 32 labels", np.asarray(cc.tasks.hamming(5)), Rational(7, 10)),
        compare("random matrix, 32 labels", random, Rational(4, 5)),
        compare("random matrix, 32 labels", random, Rational(19, 20)),
    ]
    arguments = ["--task", "hamming:10", "--scores", "separable", "--eps", "0.4"]
    usage = process_usage([CONVEXCHECK, "calibration", *arguments])
    if "1/500" not in usage.output:
        raise RuntimeError(usage.output)
    print(
        f"Hamming loss, 1024 labels, separable scores: H, envelope and level in {usage.cpu:.1f} s"
    )
    met.append(report("  peak memory, MB", usage.megabytes, at_most=1000))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
