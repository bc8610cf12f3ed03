"""What a verdict on a step means, and what later steps may use."""

import pytest

import convexcheck as cc
from convexcheck.kernel.certificate import check
from tests.proofs.edits import FILES


def verdicts(text, timeout=300):
    text = "theorem it\n" + text.replace("; ", "\n")
    return [result.verdict for result in cc.check_proof(text, timeout)]


@pytest.mark.parametrize("name", ["projection", "descent"])
def test_true_examples_are_proved_with_certificates(name):
    checked = cc.check_proof(FILES / f"{name}.proof", timeout=300)
    assert checked.verdict == "proved" and bool(checked)
    assert check(checked.results[-1].certificate).shown.endswith(checked.results[-1].claim)


def test_only_the_wrong_line_is_refuted():
    checked = cc.check_proof(FILES / "sgd_step_wrong.proof", timeout=300)
    found = [(result.line, result.verdict) for result in checked]
    assert found == [(17, "proved"), (18, "proved"), (19, "refuted"), (14, "proved")]
    wrong = checked.results[2]
    assert wrong.certificate is None and len(wrong.witness["values"]["g"]) == 2
    assert not checked


def test_a_false_step_is_never_used():
    text = "for a: real; show a >= 1; proof; have big: a >= 2; have a >= 0 by big; qed by big"
    assert verdicts(text) == ["refuted"] * 3


def test_a_false_theorem_is_never_used():
    text = "for a: real; show a >= 2; theorem next; for a: real; show a >= 1 by it(a)"
    assert verdicts(text) == ["refuted"] * 2


def test_an_earlier_theorem_can_be_cited():
    text = (
        "for a: real; assume a >= 1; show a^3 >= 1; theorem next; for b: real; show exp(b^2)^3 >= 1"
        " by it(exp(b^2))"
    )
    assert verdicts(text) == ["proved"] * 2


def test_what_a_claim_assumes_stays_inside_it():
    text = "for a: real; show a >= 0; proof; claim inner; assume a >= 1; show a >= 0; qed by inner"
    assert verdicts(text) == ["proved", "refuted"]


def test_what_is_obtained_must_exist():
    text = "for a: real; show a >= 0; proof; obtain t in reals with t^2 <= a; have a >= 0; qed"
    assert verdicts(text, timeout=20) == ["refuted", "unknown", "refuted"]


def test_each_show_has_a_verdict():
    assert verdicts("for a: real; show a^2 >= 0; show a^2 > 0") == ["proved", "refuted"]


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("for a: real; show a/a == 1", "a != 0"),
        ("for a, b: real; show sqrt(a - b)^2 == a - b", "0 <= a - b"),
        ("for f: convex function; for x: vector; show norm(grad(f, x)) >= 0", "differentiable(f)"),
        ("for C: convex set; for x: vector; show proj(C, x) in C", "closed(C)"),
    ],
)
def test_what_may_be_undefined_is_unknown(text, condition, monkeypatch):
    monkeypatch.setattr("convexcheck.proofs.checker._LAST_TRIALS", 0)
    monkeypatch.setattr("convexcheck.proofs.checker._TRIALS_BETWEEN_ATTEMPTS", 20)
    (result,) = cc.check_proof("theorem it\n" + text.replace("; ", "\n"), timeout=300)
    assert result.verdict == "unknown" and condition in result.reason
    with pytest.raises(ValueError, match="unknown"):
        bool(result)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("for a, b: real; assume a > 1; assume b > 0; assume a^2 < 1", "lines 3, 5"),
        ("for x: vector; assume norm(x) < 0", "line 3"),
        ("for f: smooth(1) strongly_convex(2) function", "line 2"),
        ("for X: random real; assume E[X] == 2; assume E[X^2] <= 3", "lines 3, 4"),
    ],
)
def test_contradictory_assumptions_are_reported(text, lines):
    (result,) = cc.check_proof(f"theorem it\n{text}; show 1 <= 0".replace("; ", "\n"), 300)
    assert result.verdict == "unknown"
    assert f"contradict each other ({lines})" in result.reason


def test_a_step_that_runs_out_of_time_is_unknown():
    (result,) = cc.check_proof(
        "theorem it\nfor x, y: vector\nshow dot(x, y) <= norm(x)*norm(y)", 1e-9
    )
    assert result.verdict == "unknown" and "--timeout" in result.reason
