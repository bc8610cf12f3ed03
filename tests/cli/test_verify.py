import json
from fractions import Fraction

import pytest

from convexcheck.cli import COMMANDS

AMPLE = "--timeout=120"
FOCAL = "-(1-sigmoid(z))^2*log(sigmoid(z))"


def test_every_claim_is_reported_under_the_domain(cli):
    claims = ["--claim", "convex", "--claim", "-f <= 0", "--claim", "lipschitz(100)"]
    run = cli("verify", "-log(x)", "--where", "-x >= -1", *claims, AMPLE)
    assert (run.code, run.err) == (1, "")
    assert [line for line in run.out.splitlines() if not line.startswith(" ")] == [
        "loss     f(x) = -log(x)",
        "domain   all real x with -x >= -1 and x > 0",
        "proved   convex",
        "proved   -f <= 0",
        "refuted  lipschitz(100)",
    ]


def test_without_a_claim_the_profile_is_found_and_certified(cli, tmp_path):
    run = cli("verify", "log(1 + exp(-z))", "--json", "--certificates", tmp_path, AMPLE)
    results = {result["claim"]: result for result in json.loads(run.out)["results"]}
    assert (run.code, results["convex"]["verdict"]) == (0, "proved")
    assert results["smooth(?)"]["constant"] == {"lower": "1/4", "upper": "1/4"}
    assert results["lipschitz(?)"]["constant"] == {"lower": "1", "upper": "1"}
    assert cli("recheck", tmp_path).out.endswith("4 of 4 certificates accepted\n")


def test_margin_adds_its_claims_and_psi(cli):
    run = cli("verify", "max(0, 1 - z)", "--claim", "calibrated", "--margin", "--json", AMPLE)
    document = json.loads(run.out)
    assert run.code == 0 and document["psi"]["closed_form"]["formula"] == "eps"
    assert [result["claim"] for result in document["results"]] == ["calibrated", "bounds_zero_one"]


def test_latex_and_plot_are_written(cli, tmp_path):
    latex, picture = tmp_path / "lemma.tex", tmp_path / "loss.png"
    outputs = ["--latex", latex, "--standalone", "--label", "lem:mine", "--plot", picture]
    assert cli("verify", "exp(-z)", "--claim", "convex", *outputs, AMPLE).code == 0
    for part in (r"\documentclass", r"\begin{lemma}", r"\label{lem:mine}"):
        assert part in latex.read_text()
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_json_holds_a_witness_that_anyone_can_check(cli):
    run = cli("verify", "a*z^3", "--var", "z", "--claim", "convex", "--json", AMPLE)
    document = json.loads(run.out)
    (result,) = document["results"]
    assert (run.code, document["schema"]) == (1, 1)
    assert (result["name"], result["claim"], result["verdict"]) == ("loss", "convex", "refuted")
    assert result["domain"] == "all real z; for all a"
    witness = result["witness"]
    texts = witness["x"]["z"], witness["y"]["z"], witness["t"], witness["params"]["a"]
    x, y, t, a = map(Fraction, texts)
    assert a * (t * x + (1 - t) * y) ** 3 > t * a * x**3 + (1 - t) * a * y**3


def test_unknown_says_how_far_it_got(cli):
    run = cli("verify", FOCAL, "--claim", "convex", "--timeout", "1e-9", "--json")
    (result,) = json.loads(run.out)["results"]
    assert (run.code, result["verdict"], result["points"]) == (3, "unknown", 0)
    assert "time limit" in result["reason"]
    assert not {"certificate", "witness"} & set(result)


def test_a_formula_nested_to_the_limit_is_read(cli):
    formula = "(1 + 2*" * 99 + "-z" + ")" * 99
    assert cli("verify", formula, "--claim", "f >= 0", AMPLE).code == 1


MISTAKES = [
    ["verify", "sigmod(z)"],
    ["verify", "hubber(r, 1)"],
    ["verify", "log(1 + exp(-z)"],
    ["verify", "2z"],
    ["verify", "x^2", "--var", "x[n]"],
    ["verify", "z^2", "--claim", "konvex"],
    ["verify", "z^2", "--claim", "smooth(L)"],
    ["verify", "z^2", "--where", "z"],
    ["verify", "z^2", "--clam", "convex"],
    ["verify", "z^2", "+", "1"],
    ["verify", "z^2", "--timeout", "-1"],
    ["verify", "z^2", "--jobs", "0"],
    ["verify", "z^2", "--standalone"],
    ["verify", "z^2", "--plot", "loss.txt"],
    ["verify", "log(z)", "--where", "z < 0", "--claim", "convex", AMPLE],
    ["verify", "__import__('os').system('true')"],
    ["verify", "z\x1b[2J"],
    ["verify"],
    ["verfy", "z^2"],
]


def test_mistakes(cli, snapshot):
    runs = [cli(*arguments) for arguments in MISTAKES]
    assert {(run.code, run.out) for run in runs} == {(2, "")}
    pairs = zip(MISTAKES, runs, strict=True)
    snapshot("\n".join(f"{arguments}\n{run.err}" for arguments, run in pairs))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_takes_json(command, cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli(command, "--help")
    assert "--json" in capsys.readouterr().out
