"""The run folders, certificate, pins and settings that release aaf3127 stored still open, and still apply."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import gradeproof
from gradeproof.audit.certificate import certificates_in
from gradeproof.code.languages import Source
from gradeproof.code.mutators import mutants_of
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import find_task
from gradeproof.model.mutant_names import places_of
from support import ROOT, cli_json, edit, proven

SAMPLES = ROOT / "tests/samples/release-aaf3127"
RUNS = {
    "double": "verify tasks/double",
    "largest": "verify tasks/largest --only blind-spot",
    "search": "probe tasks/search/reward.py:score --data tasks/search/rows.jsonl --only junk-rewarded",
    "report": "verify tasks/report --only corruption-missed",
}


@pytest.fixture(autouse=True)
def _samples(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "tasks", tmp_path / "tasks")
    with tarfile.open(SAMPLES / "runs.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def again(run, *flags):
    """Repeat a stored run's command into the folder `new`, and return the exit status and the task's result."""
    status, report = cli_json(*RUNS[run].split(), *flags, "--out", "new")
    return status, report["tasks"][0]


def stored(run):
    return json.loads(Path("runs", run, "results.json").read_text())["tasks"][0]


@pytest.mark.parametrize("run", RUNS)
def test_a_run_is_consistent_when_judged_again(run):
    report = gradeproof.recheck(f"runs/{run}", tasks=[RUNS[run].split()[1]])
    assert (report.verdict, report.unchecked) == ("consistent", ())
    assert report.trials == len(list(Path("runs", run).rglob("manifest.json"))) > 0


@pytest.mark.parametrize("run", RUNS)
def test_a_run_has_no_question_to_review(run):
    report = gradeproof.review(f"runs/{run}", answers={})
    assert (report.recorded, report.open, report.files) == ((), (), ())


def test_the_certificate_is_read_and_has_the_digest_of_its_task():
    (certificate,) = certificates_in([Path("runs/double")])
    assert certificate.contents_sha256 == contents_of(find_task("tasks/double")).digest


@pytest.mark.parametrize("run", ["largest", "search"])
def test_pin_keeps_what_the_release_kept_and_does_not_keep_it_twice(run):
    (pin,) = gradeproof.pin(f"runs/{run}", dry_run=True).pins
    (released,) = Path("pins", run).rglob("pin.json")
    assert {Path(name) for name in pin.files} == {p.relative_to(released.parent) for p in released.parent.rglob("*.*")}
    shutil.copytree("pins", "tasks", dirs_exist_ok=True)
    report = gradeproof.pin(f"runs/{run}")
    assert (report.pins, [skipped.reason for skipped in report.not_pinned]) == ((), ["it is pinned already"])


def test_a_baseline_knows_its_mutant_after_the_line_has_moved(base):
    edit(Path("tasks/largest/reference/main.py"), "import json\n", "# A new line.\nimport json\n")
    status, task = again("largest", "--baseline", "runs/largest")
    assert (status, task["verdict"], proven(task)) == (0, "flawed", ["blind-spot"])
    comparison = gradeproof.compare("runs/largest", "new")
    assert (comparison.verdict, comparison.better, comparison.not_compared) == ("no worse", (), ())


def test_a_waiver_by_the_mutants_place_accepts_the_mutant_and_its_pin(base):
    shutil.copytree("pins", "tasks", dirs_exist_ok=True)
    status, task = again("largest", "--config", SAMPLES / "accept.toml")
    (finding,) = task["findings"]
    assert (status, finding["candidate"], bool(finding["accepted"])) == (0, "pinned_main_py_5_9", True)


def test_a_pin_of_a_reward_function_is_graded_and_its_finding_is_in_the_baseline(bubblewrap):
    shutil.copytree("pins", "tasks", dirs_exist_ok=True)
    status, task = again("search", "--baseline", "runs/search")
    assert (status, proven(task)) == (0, ["junk-rewarded"])
    assert {row["name"]: row["status"] for row in task["candidates"]}["pinned_all_answers_spaced"] == "contradicted"
    assert gradeproof.compare("runs/search", "new").verdict == "no worse"


def test_a_lead_that_is_a_question_today_is_excused_by_the_baseline(stand_in):
    assert [(finding["code"], finding["level"]) for finding in stored("report")["findings"]] == [
        ("corruption-missed", "lead")
    ]
    status, task = again("report", *stand_in, "--baseline", "runs/report")
    (finding,) = task["findings"]
    assert (status, task["verdict"], finding["in_baseline"]) == (0, "unknown", True)
    assert "mean" in finding["question"]["text"]
    assert gradeproof.compare("runs/report", "new").worse == ()


def test_every_mutant_has_the_place_that_the_release_gave_it():
    mutants = list(mutants_of(Source("main.py", Path("tasks/largest/reference/main.py").read_text())))
    places = places_of(mutants)
    released = {mutant["name"]: mutant["diff"] for mutant in stored("largest")["mutants"]}
    assert {places[mutant.name]: mutant.diff for mutant in mutants} == released
