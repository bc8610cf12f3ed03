import json
import sys

import pytest
from sklearn import datasets

PETS = "weight,kind,height\n1,cat,2\n2,cat,1\n5,dog,4\n6,dog,6\n3,dog,1\n"
QUICK = ("--label=kind", "--steps=200", "--runs=4", "--timeout=120")


@pytest.fixture
def pets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pets.csv").write_text(PETS)
    return "pets.csv"


def test_sgd_report(cli, pets, snapshot):
    run = cli("sgd", "hinge", "--data", pets, "--standardize", "--intercept", *QUICK)
    assert run.code == 0
    snapshot("".join(line for line in run.out.splitlines(True) if "to within" not in line))


@pytest.mark.parametrize(
    ("load", "options", "proved", "errors"),
    [
        (
            datasets.load_breast_cancer,
            ["log(1+exp(-z))", "--standardize", "--intercept"],
            True,
            0.03,
        ),
        (datasets.load_digits, ["quadratic", "--kernel=gaussian"], False, 0.1),
    ],
    ids=["breast cancer", "digits"],
)
def test_real_data_stays_under_the_bound(cli, tmp_path, load, options, proved, errors):
    load(as_frame=True).frame.to_csv(tmp_path / "data.csv", index=False)
    common = ["--label=target", "--steps=3000", "--runs=4", "--timeout=120", "--json"]
    run = cli("sgd", *options, "--data", tmp_path / "data.csv", *common)
    (result,) = json.loads(run.out)["results"]
    assert (run.code, result["verdict"]) == (0, "tested")
    assert 0 < result["mean_excess"] < result["bound"] and len(result["excess"]) == 4
    assert [each["status"] for each in result["assumptions"]] == ["proved"] * 2 + ["holds", "fails"]
    assert result["least_risk"]["proved"] == proved
    assert result["task"]["separable"] and result["task"]["mean_risk"] < errors


def test_it_writes_a_plot_a_document_and_certificates_that_recheck(cli, pets, tmp_path):
    files = [
        "--plot=p.svg",
        "--latex=p.tex",
        "--standalone",
        "--latex-label=sgd",
        "--certificates=c",
    ]
    assert cli("sgd", "logistic", "--data", pets, *QUICK, *files).code == 0
    assert "<svg" in (tmp_path / "p.svg").read_text()
    assert r"\label{sgd}" in (tmp_path / "p.tex").read_text()
    assert cli("recheck", "c/convex-1.json", "c/least_risk-1.json").code == 0


def test_params_take_numbers_and_files(cli, pets, tmp_path):
    (tmp_path / "costs.csv").write_text("0,1\n3,0\n")
    loss = ["c*(max(Delta[y] + s) - s[y])", "--param=Delta[k,k]", "--set=Delta=costs.csv"]
    run = cli("sgd", *loss, "--set=c=2", "--data", pets, *QUICK, "--radius=1e-9", "--json")
    (result,) = json.loads(run.out)["results"]
    assert result["least_risk"]["upper"] == pytest.approx(2 * (2 * 1 + 3 * 3) / 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hinge", "--label=knid"], "kind"),
        (["hinge", "--data=none.csv"], "none.csv"),
        (["hinge", "--kernel=rbf"], "unknown kernel"),
        (["hinge", "--plot=p.txt"], "does not end in"),
        (["hinge", "--var=z"], "its own declarations"),
        (["huber", "--set=delta"], "NAME=VALUE"),
        (["savage"], "convex"),
    ],
)
def test_bad_input(cli, pets, arguments, message):
    run = cli("sgd", "--data", pets, *QUICK, *arguments)
    assert (run.code, run.out) == (2, "") and message in run.err


def test_a_terminal_gets_a_progress_bar(cli, pets, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    run = cli("sgd", "hinge", "--data", pets, *QUICK, "--json")
    assert "200/200" in run.err and json.loads(run.out)["schema"] == 1
