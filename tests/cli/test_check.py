import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

AMPLE = "--timeout=120"
LOSSES = Path(__file__).parent / "data" / "losses.toml"
MIXED = r"""
[loss.square]
formula = "z^2"
claims = ["convex", "concave"]

[loss."<b>&\u001b[2J"]
formula = "sqrt(x)"
claims = ["concave"]
"""


@pytest.fixture(autouse=True)
def mixed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mixed.toml").write_text(MIXED)


def test_a_file_is_proved_and_its_certificates_are_accepted(cli):
    run = cli("check", LOSSES, "--json", "--jobs", 2, "--certificates", "certs", AMPLE)
    results = json.loads(run.out)["results"]
    assert run.code == 0
    assert [result["verdict"] for result in results] == ["proved"] * 8
    huber = results[5]
    assert (huber["name"], huber["certificate"]) == ("huber", str(Path("certs/huber-3.json")))
    assert json.loads(Path(huber["certificate"]).read_text())["statement"] == {
        "formula": "r^2/2 if abs(r) <= delta else delta*(abs(r) - delta/2)",
        "vars": ["r"],
        "params": ["delta"],
        "where": ["delta > 0"],
        "claim": "lipschitz(delta)",
    }
    rechecked = cli("recheck", *(result["certificate"] for result in results))
    assert rechecked.code == 0
    assert rechecked.out.endswith("8 of 8 certificates accepted\n")


def test_junit(cli):
    run = cli("check", "mixed.toml", "--junit", "out/report.xml", AMPLE)
    assert run.code == 1
    assert run.out.endswith("2 proved, 1 refuted\n") and "\x1b" not in run.out
    suite = ElementTree.parse("out/report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "0"]
    assert [(case.get("classname"), case.get("name"), case[0].tag) for case in suite] == [
        ("square", "convex", "system-out"),
        ("square", "concave", "failure"),
        ("<b>&␛[2J", "concave", "system-out"),
    ]


def test_unknown_is_an_error_in_junit(cli):
    assert cli("check", "mixed.toml", "--junit", "report.xml", "--timeout", "1e-9").code == 3
    assert len(ElementTree.parse("report.xml").findall(".//error")) == 3


def test_a_mistake_in_the_last_file_stops_the_run_before_any_search(cli):
    Path("bad.toml").write_text('[loss.a]\nformula = "z"\nclaim = ["convex"]\n')
    run = cli("check", "mixed.toml", "bad.toml", "--certificates", "certs")
    assert (run.code, run.out) == (2, "")
    assert run.err.startswith("error: bad.toml:3: loss.a:")
    assert not Path("certs").exists()


def test_an_empty_domain_is_named_with_its_place(cli):
    Path("l.toml").write_text('[loss.a]\nformula = "sqrt(-1 - z^2)"\nclaims = ["convex"]\n')
    run = cli("check", "l.toml", AMPLE)
    assert run.code == 2
    assert run.err.startswith("error: l.toml:3: loss.a: the domain is empty")


def test_a_claims_file_is_never_taken_for_the_report_to_write(cli):
    assert cli("check", "--junit", "mixed.toml", LOSSES).code == 2
    assert Path("mixed.toml").read_text() == MIXED
