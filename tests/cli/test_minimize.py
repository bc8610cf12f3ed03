import json

import numpy as np
import pytest

RIDGE = ("minimize", "mean((A@w-b)^2) + lam*norm(w)^2", "--var", "w[n]", "--set", "lam=0.1")
A, B = [[1, 0.5], [2, -1], [0, 3]], [1, -1, 2.5]
EXACT = ["590/10733", "9240/10733"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("b.npy", B)
    np.savez("both.npz", A=A, b=B)
    for name, text in {
        "A.csv": "1,0.5\n2,-1\n0,3\n",
        "b.csv": "target\n1\n-1\n2.5\n",
        "column.csv": "1\n2\n0\n",
        "excel.csv": "\ufeffFeatures;\r\np;q\r\n1;0,5\r\n2;-1\r\n\r\n0;3\r\n",
        "gap.csv": "p,q\n1,0.5\n2,\n0,3\n",
        "both.svm": "1 1:1 2:0.5\n-1 1:2 2:-1\n2.5 2:3\n",
    }.items():
        (tmp_path / name).write_bytes(text.encode())


def test_the_report_of_a_minimum(cli, snapshot):
    run = cli(*RIDGE, "--set", "A=A.csv", "--set", "b=b.csv", "--certificates", "certs")
    snapshot(run.out.replace("\\", "/"))
    assert run.code == 0 and cli("recheck", "certs").code == 0


@pytest.mark.parametrize(
    ("matrix", "vector"),
    [
        ("A.csv", "b.npy"),
        ("excel.csv", "b.csv:target"),
        ("both.npz:A", "both.npz:b"),
        ("both.svm:X", "both.svm:y"),
        (str(A), "[1, -1, 5/2]"),
    ],
)
def test_every_source_gives_the_same_exact_answer(cli, matrix, vector):
    found = json.loads(cli(*RIDGE, "--set", f"A={matrix}", "--set", f"b={vector}", "--json").out)
    assert (found["status"], found["gap"], found["exact"]) == ("optimal", 0, {"w": EXACT})


def test_one_column_is_a_matrix_or_a_vector_as_the_formula_needs(cli):
    ridge = cli(*RIDGE, "--set", "A=column.csv", "--set", "b=b.csv", "--json")
    assert json.loads(ridge.out)["exact"] == {"w": ["-10/53"]}
    simplex = ("--var", "x[n]", "--where", "x >= 0", "--where", "sum(x) == 1")
    cheapest = cli("minimize", "c@x", *simplex, "--set", "c=column.csv", "--json")
    assert json.loads(cheapest.out)["x"] == {"x": [0, 0, 1]}


def test_a_loop_names_the_rows(cli):
    formula = "sum((dot(A[i], w) - b[i])^2 for i in range(m))/m + norm(w)^2/10"
    run = cli(
        "minimize", formula, "--var", "w[n]", "--set", "A=A.csv", "--set", "b=b.npy", "--json"
    )
    assert json.loads(run.out)["exact"] == {"w": EXACT}


def test_at_bounds_the_gap_of_a_given_point(cli):
    found = json.loads(cli("minimize", "(x - 1)^2", "--at", "x=3", "--json").out)
    assert (found["status"], found["x"], found["gap"]) == ("bounded", {"x": 3}, 4)


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (["-log(x)"], "unbounded", 1),
        (["exp(x)"], "unattained", 1),
        (["x", "--where", "1 < x < 1"], "infeasible", 1),
        (["x*y"], "unknown", 3),
    ],
)
def test_the_exit_code_says_whether_there_is_a_minimiser(cli, arguments, status, code):
    run = cli("minimize", *arguments)
    assert run.code == code and f"\n{status} " in run.out
    assert "Infinity" not in cli("minimize", *arguments, "--json").out


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["A=gap.csv", "b=b.npy"], "gap.csv, row 3, column 2"),
        (["A=missing.csv", "b=b.npy"], "missing.csv: cannot read the file"),
        (["A=both.npz", "b=b.npy"], "write both.npz:A or both.npz:b"),
        (["A=A.csv", "b=[1, 2]"], "b is a vector of size 2"),
        (["A=A.csv", "b=one"], "neither a file nor a value"),
        (["A=A.csv"], "give a value for b"),
        (["b=b.npy"], "Other names are scalars, unless declared"),
        (["A=A.csv", "b=b.npy", "B=b.npy"], "B is not in the formula"),
        (["A=A.csv", "b=b.npy", "lam=1"], "gives lam two values"),
        (["A.csv"], "NAME=VALUE"),
    ],
)
def test_bad_input_is_named(cli, assignments, message):
    run = cli(*RIDGE, *(word for each in assignments for word in ("--set", each)))
    assert run.code == 2 and message in run.err


def test_too_many_vars_are_refused_at_once(cli):
    run = cli("minimize", "norm(W)", "--var", "W[5000,5000]")
    assert run.code == 2 and "more than 1,000,000 entries" in run.err
