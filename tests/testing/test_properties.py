import math
from functools import partial

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.special import softmax

import convexcheck as cc
from convexcheck.testing import (
    assert_convex,
    assert_descent_lemma,
    assert_dual_norm,
    assert_holder,
    assert_lipschitz,
    assert_projection,
    assert_prox,
    assert_smooth,
    assert_strongly_convex,
    assert_subgradient,
)
from tests.testing.planted import l1, shifted_logsumexp

A = np.array([[1, 2], [-1, 0.5]])
INSIDE_SIMPLEX = ["x > 0", "sum(x) == 1"]


def square(x):
    return x @ x


def entropy(x):
    return x @ np.log(x)


def on_ball(x):
    return x / max(1, norm(x))


def max_norm(x):
    return abs(x).max()


# Each holds with equality somewhere, so that only the allowance for rounding lets it pass.
TIGHT = {
    "affine": partial(assert_convex, lambda x: x.sum() / 10 + 3, lambda x: 0 * x + 0.1),
    "cancels 1e8": partial(assert_convex, lambda x: ((x.sum() + 1e8) - 1e8) / 3),
    "float32 inside": partial(assert_convex, lambda x: float(np.float32(x.sum())) / 3),
    "steep kink": partial(assert_convex, lambda x: 1e6 * abs(x.sum() - 1), dtype="float32"),
    "flat tail": partial(assert_convex, lambda x: np.log(np.exp(x).sum()) - x[0]),
    "math overflows": partial(assert_convex, lambda x: math.exp(square(x))),
    "infinite outside": partial(assert_convex, lambda x: x.sum() if x.min() >= 0 else np.inf),
    "predicate": partial(assert_convex, lambda x: (x**3).sum(), where=lambda x: x >= 0),
    "subgradient": partial(assert_subgradient, l1, np.sign, dtype="float32"),
    "smooth": partial(assert_smooth, square, lambda x: 2 * x, L=2, dtype="float32"),
    "not convex": partial(assert_smooth, lambda x: np.sin(x).sum(), np.cos, L=1),
    "max-norm": partial(assert_smooth, shifted_logsumexp, softmax, L=1, norm=np.inf),
    "descent": partial(assert_descent_lemma, lambda x: -square(x), lambda x: -2 * x, L=0),
    "Pinsker": partial(assert_strongly_convex, entropy, mu=1, norm=1, where=INSIDE_SIMPLEX),
    "own norm": partial(assert_lipschitz, lambda x: (A @ x)[0] + 1e6, 1, norm=lambda x: l1(A @ x)),
    "Hölder": partial(assert_holder, 2, 1),
    "dual": partial(assert_dual_norm, 3, lambda y: norm(y, 1.5), dtype="float32"),
    "some set": partial(assert_projection, lambda x: x - x.mean()),
    "ball": partial(assert_projection, on_ball, where=lambda x: norm(x) <= 1),
    "indicator": partial(assert_prox, on_ball, lambda x: 0 if norm(x) <= 1 else np.inf),
}

BROKEN = {
    "chord": partial(assert_convex, lambda x: square(x) - 1.0001 * x[0] ** 2),
    "chord inequality": partial(assert_convex, lambda x: float(x[0] > 0)),
    r"got: +inf": partial(assert_convex, lambda x: 0 if norm(x) > 1 else np.inf),
    "where=": partial(assert_convex, lambda x: -np.log(x).sum()),
    "subgradient": partial(assert_subgradient, l1, lambda x: np.where(x, np.sign(x), 1.01)),
    "gradient fails": partial(assert_smooth, shifted_logsumexp, softmax, L=0.99, norm="inf"),
    "of a smooth function|descent": partial(assert_smooth, square, lambda x: 2 * x + 1, L=2),
    "descent lemma": partial(assert_descent_lemma, square, lambda x: 2 * x, L=1.999),
    "mu/8": partial(assert_strongly_convex, entropy, mu=1.01, norm=1, where=INSIDE_SIMPLEX),
    "Lipschitz": partial(assert_lipschitz, lambda x: x @ [3, 4], G=4.99),
    "continuity fails": partial(assert_lipschitz, lambda x: abs(x[0]) ** 0.5, G=100),
    "Hölder's inequality fails": partial(assert_holder, 2, max_norm),
    "equality in": partial(assert_dual_norm, 2, lambda y: 1.001 * norm(y)),
    r"norm\(x\) <= 1": partial(assert_projection, lambda x: x.clip(-1, 1), where="norm(x) <= 1"),
    "z in the set": partial(assert_projection, on_ball, where="norm(x) <= 1.01"),
    r"where\(p\)": partial(assert_projection, on_ball, where=lambda x: norm(x) <= 0.99),
    "projection inequality": partial(assert_projection, lambda x: x / max(1, l1(x))),
    "prox inequality": partial(assert_prox, lambda x: x / 3.01, square),
    "leaves the domain": partial(assert_prox, lambda x: x, lambda x: 0 if x[0] > 0 else np.inf),
}


@pytest.mark.parametrize("name", TIGHT)
def test_rounding_is_not_a_violation(name):
    assert TIGHT[name](dim=2, examples=10).points > 300


@pytest.mark.parametrize("complaint", BROKEN)
def test_a_violation_is_found_and_repeats(complaint):
    with pytest.raises(AssertionError, match=complaint) as first:
        BROKEN[complaint](dim=2)
    point = eval(str(first.value).rpartition("at=")[2][:-1])
    with pytest.raises(AssertionError, match=complaint):
        BROKEN[complaint](dim=2, at=point)


def test_a_failure_in_full():
    def cap(x):
        return -square(x)

    with pytest.raises(AssertionError) as caught:
        assert_convex(cap, dim=1)
    lines = str(caught.value).split("\n")
    assert lines.pop(3).startswith("  got:       -0.25 > -0.5 (rounding explains ")
    assert lines == [
        "the chord inequality fails",
        "  at:        x = [0.0], y = [1.0]",
        "  needs:     f((x + y)/2) <= (f(x) + f(y))/2",
        "  with:      f(x) = -0.0, f(y) = -1.0",
        "  reproduce: assert_convex(cap, dim=1, at={'x': [0.0], 'y': [1.0]})",
    ]


def test_atol_allows_for_an_inexact_solver():
    def inexact(x):
        return x.clip(0, 1) + 1e-6

    with pytest.raises(AssertionError, match="projection inequality"):
        assert_projection(inexact, dim=1, where="0 <= x <= 1")
    assert assert_projection(inexact, dim=1, where="0 <= x <= 1", atol=1e-6).points > 300


def test_a_long_vector():
    with pytest.raises(AssertionError, match="Lipschitz"):
        assert_lipschitz(np.sum, G=9, dim=100)
    assert assert_lipschitz(np.sum, G=10, dim=100, examples=10).points > 300


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"dim": 0}, "at least 1"),
        ({"L": -1}, "at least 0"),
        ({"norm": 0.5}, "exponent"),
        ({"norm": l1}, r"norm=\(norm, dual\)"),
        ({"sede": 1}, "no option 'sede'"),
        ({"where": "w > 0"}, "called x"),
        ({"where": ["x > 1", "x < 0"]}, "no point"),
        ({"where": lambda x: False}, "no point"),
        ({"at": {"x": [1, 2]}}, "'x' and 'y'"),
        ({"fn": lambda x: np.inf}, "infinite at all but 0"),
    ],
)
def test_bad_input(options, complaint):
    with pytest.raises(cc.BadInput, match=complaint):
        assert_smooth(**{"fn": square, "grad": lambda x: 2 * x, "L": 2, "dim": 2, **options})
