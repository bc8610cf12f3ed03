from fractions import Fraction

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings

import convexcheck as cc
from convexcheck.testing import (
    assert_matches,
    in_ball,
    in_box,
    in_domain,
    in_simplex,
    many_scales,
    near_kinks,
)

SETTINGS = settings(
    max_examples=80, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


def examples(strategy):
    drawn = []

    @seed(0)
    @SETTINGS
    @given(strategy)
    def record(example):
        drawn.append(example)

    record()
    return drawn


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_in_ball(p, dtype):
    points = np.array(examples(in_ball(3, 0.1, norm=p, dtype=dtype)))
    lengths = np.linalg.norm(points.astype(float), p, axis=1)
    assert points.dtype == dtype
    assert lengths.min() < 0.01 and 0.0999 < lengths.max() <= 0.1


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("interior", [False, True])
def test_in_simplex_sums_to_exactly_one(interior, dtype):
    points = np.array(examples(in_simplex(4, interior=interior, dtype=dtype)))
    assert all(sum(map(Fraction, row)) == 1 for row in points.tolist())
    assert (points.sum(axis=1) == 1).all()
    assert points.min() > 0 if interior else points.min() == 0


def test_in_box_reaches_its_faces_and_never_leaves():
    points = np.array(examples(in_box([0.1, -2], 0.3, dtype="float32"))).astype(float)
    assert ((points >= [0.1, -2]) & (points <= 0.3)).all()
    assert points[:, 1].min() == -2 and points.max() > 0.2999999


def test_many_scales():
    sizes = np.abs(examples(many_scales(30, smallest=1e-9, largest=1e9))).max(axis=1)
    assert sizes.min() < 1e-3 and 1e3 < sizes.max() <= 1e9
    assert np.mean((sizes > 1e-3) & (sizes < 1e3)) > 0.5


def test_in_domain_meets_the_conditions_and_the_formulas_own():
    loss = cc.Loss(
        "-log(p[y])/a",
        vars="p[k]",
        params=["y in range(k)"],
        where=["p >= 0", "sum(p) == 1", "a > 2"],
    )
    points = examples(in_domain(loss))
    assert {len(point["p"]) for point in points} == {1, 2, 3, 5}
    for point in points:
        p = point["p"]
        assert p.min() >= 0 and p[point["y"]] > 0 and abs(p.sum() - 1) < 1e-13 and point["a"] > 2


def test_near_kinks_finds_both_joins_whatever_the_param():
    points = examples(near_kinks(cc.Loss("huber(r, delta)", vars="r", where="delta > 0")))
    gaps = [min(abs(abs(p["r"]) - p["delta"]), abs(p["r"])) for p in points]
    assert min(gaps) == 0 and 0 < max(gaps) <= 1e-3
    assert {1, -1} <= {p["r"] / p["delta"] for p in points}


@SETTINGS
@given(near_kinks("max(0, 1 - z)"))
def test_a_drawn_point_can_be_handed_to_assert_matches(point):
    result = assert_matches("max(0, 1 - z)", grad=lambda z: -float(z < 1), at=point)
    assert result.points == 1


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: in_ball(2, -1), "radius"),
        (lambda: in_simplex(0), "dim"),
        (lambda: in_box(1, 0), "finite bounds"),
        (lambda: in_box(0, np.inf), "finite bounds"),
        (lambda: in_box([0, 0], 1, 3), "agree in shape"),
        (lambda: many_scales(2, smallest=10, largest=1), "largest"),
        (lambda: near_kinks("z^2"), "no kink"),
    ],
)
def test_bad_input(make, complaint):
    with pytest.raises(cc.BadInput, match=complaint):
        make()
