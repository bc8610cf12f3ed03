"""Two seeds of each bug, and one of its twin; `python -m tests.benchmarks.testing` runs twenty."""

import pytest

from tests.testing.planted import PLANTED


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", PLANTED)
def test_the_bug_is_caught(name, seed):
    planted = PLANTED[name]
    with pytest.raises(AssertionError, match=planted.symptom):
        planted.check(planted.buggy, seed=seed)


@pytest.mark.parametrize("name", PLANTED)
def test_the_correct_twin_passes(name):
    planted = PLANTED[name]
    assert planted.check(planted.correct, seed=0, examples=5).points > 50


def test_the_float32_overflow_is_absent_in_float64():
    planted = PLANTED["log-sum-exp overflows in float32 only"]
    assert planted.check(planted.buggy, seed=0, dtype="float64").verdict == "tested"


def test_the_focal_gradient_is_nan_at_100():
    planted = PLANTED["focal gradient is NaN at large logits"]
    with pytest.raises(AssertionError, match=r"z = 100\.0\n +got: +nan\n +exact: +-1\.07"):
        planted.check(planted.buggy, seed=0, at={"z": 100})
    assert planted.check(planted.correct, seed=0, at={"z": 100}).points == 1
