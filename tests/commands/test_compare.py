import json

import pytest

import gradeproof
from gradeproof.model.findings import Finding
from support import ROOT, cli, cli_json, edit, write

pytestmark = pytest.mark.quick

SAMPLES = ROOT / "tests/samples"


def changes(listed):
    return [(change.kind, change.name) for change in listed]


def test_a_check_that_got_worse_is_named_though_the_score_rose(no_engine, double, tmp_path):
    for name, sign in (("before", "-"), ("after", "")):
        write(tmp_path / f"{name}-program/main.py", f"print({sign}2 * abs(int(input())))")
        gradeproof.grade(double, tmp_path / f"{name}-program", out=tmp_path / name)
    done = cli("compare", tmp_path / "before", tmp_path / "after/results.json")
    assert done.returncode == 1 and "double: score 0.25 -> 0.75" in done.stdout
    assert "worse: double: negative/doubles fails in 1 of 1 trials, and did in 0 of 1" in done.stdout
    assert "better: double: positive/doubles" in done.stdout
    assert cli_json("compare", tmp_path / "after", tmp_path / "after")[0] == 0

    edit(double / "grader.py", '    yield Case("negative", -int(rng.integers(1, 1000)))\n', "")
    assert gradeproof.grade(double, tmp_path / "after-program", out=tmp_path / "dropped").score == 1
    dropped = gradeproof.compare(tmp_path / "after", tmp_path / "dropped")
    assert (changes(dropped.worse), dropped.better) == (
        [("check", "negative/doubles"), ("check", "negative/exits")],
        (),
    )


def test_a_weaker_grader_shows_in_its_findings_and_checks(no_engine, double, tmp_path):
    gradeproof.probe(double, out=tmp_path / "before")
    edit(
        double / "grader.py",
        'start.received == [b"%d" % (2 * case.data)]',
        '[x.strip(b"-") for x in start.received] == [b"%d" % abs(2 * case.data)]',
    )
    gradeproof.probe(double, out=tmp_path / "after")
    expected = [
        ("verdict", "flawed"),
        ("finding", "bug-missed"),
        ("candidate", "drops_sign"),
        ("check", "negative/doubles"),
    ]
    assert changes(gradeproof.compare(tmp_path / "before", tmp_path / "after").worse) == expected
    fixed = gradeproof.compare(tmp_path / "after", tmp_path / "before")
    assert (fixed.verdict, [kind for kind, _ in changes(fixed.better)]) == (
        "no worse",
        [kind for kind, _ in expected],
    )

    gradeproof.probe(double, only=["noop-rewarded"], out=tmp_path / "partly")
    assert gradeproof.compare(tmp_path / "after", tmp_path / "partly").better == ()


def test_what_cannot_be_told_is_not_called_no_worse(tmp_path):
    document = json.loads((SAMPLES / "grade-1.json").read_text())
    lost = write(
        tmp_path / "lost.json", json.dumps(document | {"score": None, "checks": [], "trials": [], "reason": "why"})
    )
    other = write(tmp_path / "other.json", json.dumps(document | {"task": "other"}))
    for path in (lost, other):
        status, report = cli_json("compare", SAMPLES / "grade-1.json", path)
        assert (status, report["verdict"], report["better"]) == (3, "unknown", []) and report["not_compared"]


@pytest.mark.parametrize("sample", ["probe-1", "run-1", "grade-1.json"])
def test_runs_of_version_1_can_be_compared(sample):
    assert gradeproof.compare(SAMPLES / sample, SAMPLES / sample).verdict == "no worse"


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("grade-1.json", "two runs of probe"),
        ("observe-1", "two runs of probe"),
        ("none", "is missing"),
        ("witness-1.json", r"not the results of a run \(\w+: Field required"),
        ("policy-1.toml", r"is not JSON \(.*line 1"),
    ],
)
def test_wrong_use_is_named(other, words):
    with pytest.raises(gradeproof.UsageError, match=words):
        gradeproof.compare(SAMPLES / "probe-1", SAMPLES / other)


def test_a_blind_spot_is_known_by_its_change_when_its_line_has_moved():
    def found(line, new):
        diff = f"@@ main.py:{line} @@\n-a < b\n+{new}"
        fields = {"code": "blind-spot", "level": "proven", "message": "", "reproduce": "", "seeds": ()}
        return Finding(**fields, candidate=f"main.py:{line}.1", diff=diff)

    assert found(7, "a <= b").is_same_as(found(5, "a <= b").identity)
    assert not found(7, "a > b").is_same_as(found(5, "a <= b").identity)
