"""What a run keeps, also when it is interrupted, and that kept runs still open."""

import json
import shutil
import signal
import subprocess
import uuid

import pytest

import gradeproof
from gradeproof.evidence.journal.store import read_events
from gradeproof.formats.native.grader import Grader
from gradeproof.model.grade import Grade
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import LABEL, owner
from support import COMMAND, ROOT, cli, edit, eventually, running, write

SAMPLES = ROOT / "tests/samples"


def labelled_containers():
    with Engine() as engine:
        return engine.labelled_containers(LABEL)


def assert_judged_the_same_again(run, task):
    """The stored cases and journals are enough to give the stored checks."""
    grader, trials = Grader(task, 60), list(run.glob("tasks/*/*/seed-*/grade.json"))
    assert trials
    for path in trials:
        stored = json.loads(path.read_text())
        assert stored.pop("version") == 1
        cases = json.loads((path.parents[2] / "cases" / f"{path.parent.name}.json").read_text())
        events = list(read_events(path.with_name("journal.jsonl"), run / "blobs"))
        checks = [
            check
            for case in (gradeproof.Case(**each) for each in cases["cases"])
            for check in grader.judge(case, gradeproof.Journal(e for e in events if e.item_id == case.id))
        ]
        assert tuple(checks) == Grade(**stored).checks


def test_a_stored_run_can_be_judged_again(durable_kv, tmp_path):
    edit(durable_kv / "reference/main.py", "type(left) is type(right) and ", "")
    for part in ("bugs/*", "alternatives/*/*"):
        for path in durable_kv.glob(part):
            path.unlink()
    (durable_kv / "task.toml").write_text((durable_kv / "task.toml").read_text().partition("[bugs.")[0])
    report = gradeproof.grade(durable_kv, durable_kv / "reference", seeds=[3], out=tmp_path / "run")
    assert 0 < report.score < 1
    assert_judged_the_same_again(tmp_path / "run", durable_kv)
    assert gradeproof.GradeReport.model_validate_json((tmp_path / "run/results.json").read_text()) == report


def test_version_1_still_opens():
    report = gradeproof.ProbeReport.model_validate_json((SAMPLES / "probe-1/results.json").read_text())
    assert [candidate.score for candidate in report.tasks[0].candidates] == [1, 0, 1, 0.75]
    assert_judged_the_same_again(SAMPLES / "probe-1", ROOT / "tests/tasks/double")
    assert gradeproof.GradeReport.model_validate_json((SAMPLES / "grade-1.json").read_text()).resolved


def test_an_earlier_run_is_set_aside_and_other_files_are_safe(double, tmp_path):
    out = write(tmp_path / "out/notes.txt", "mine").parent
    for _ in range(2):
        assert cli("probe", double, "--only", "noop-rewarded", "--out", out).returncode == 0
    assert len(list(out.glob("earlier/*/results.json"))) == 1
    assert (out / "notes.txt").read_text() == "mine"
    done = cli("probe", double, "--out", tmp_path)  # It has a tasks/ of its own.
    assert (done.returncode, double.exists()) == (2, True)
    assert "has a tasks that is not from a run" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_an_interrupted_run_keeps_what_it_finished_and_leaves_nothing_running(
    monkeypatch, double, sandbox, tmp_path, how
):
    marker, out = uuid.uuid4().hex, tmp_path / "run"
    write(double / "alternatives/stuck/candidate.toml", f'command = ["sh", "-c", "sleep 999; : {marker}"]')
    edit(double / "task.toml", "reply_seconds = 5", "reply_seconds = 500")
    command = [*COMMAND, "probe", double, "--sandbox", sandbox, "--jobs", "1", "--out", out]
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert eventually(lambda: running(marker), 300)
        owners = [owner().rpartition("-")[0] + f"-{each}" for each in running(str(out))]
        assert any(temporary.iterdir()) and (sandbox != "docker" or set(owners) & set(labelled_containers().values()))
        process.send_signal(how)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == (-9 if how == signal.SIGKILL else 130)
    assert eventually(lambda: not running(marker) and not running(str(out)), 20)
    if sandbox == "docker":
        assert eventually(lambda: not set(owners) & set(labelled_containers().values()), 20 * (how == signal.SIGKILL))
    assert eventually(lambda: not any(temporary.iterdir()), 20 * (how == signal.SIGKILL))
    assert json.loads((out / "run.json").read_text())["finished"] is None
    finished = {path.parts[-3]: json.loads(path.read_text())["score"] for path in out.rglob("grade.json")}
    assert finished == {"reference": 1, "noop": 0, "alternative-shell": 1}
    assert_judged_the_same_again(out, double)


def test_an_interrupted_suite_prints_and_writes_the_verdicts_that_it_has(no_engine, double, tmp_path):
    marker, out, stuck = uuid.uuid4().hex, tmp_path / "run", shutil.copytree(double, double.with_name("stuck"))
    write(stuck / "alternatives/stuck/candidate.toml", f'command = ["sh", "-c", "sleep 999; : {marker}"]')
    edit(stuck / "task.toml", "reply_seconds = 5", "reply_seconds = 500")
    command = [*COMMAND, "probe", double.parent, "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert eventually(lambda: running(marker) and (out / "results.json").exists(), 300)
        process.send_signal(signal.SIGTERM)
        printed = process.communicate(timeout=60)[0]
    assert process.returncode == 130 and "double: clean" in printed and "1 task got no verdict: stuck" in printed
    assert json.loads((out / "results.json").read_text())["unfinished"] == ["stuck"]
    assert "1 unfinished, 1 clean" in (out / "summary.md").read_text() and "<error" in (out / "junit.xml").read_text()


def test_the_next_run_clears_what_a_killed_one_left_and_only_that(engine, base, double, tmp_path, monkeypatch):
    with subprocess.Popen(["true"]) as gone:
        machine = owner().rpartition("-")[0]
    owners = {"killed": f"{machine}-{gone.pid}", "alive": owner(), "elsewhere": f"{'0' * 12}-{gone.pid}"}
    folders = {who: write(tmp_path / f"tmp/gradeproof-{name}-x/file", "").parent for who, name in owners.items()}
    folders["the user's"] = write(tmp_path / "tmp/gradeproof-notes/file", "").parent
    containers = {
        who: engine.api.create_container(base, ["true"], labels={LABEL: name})["Id"] for who, name in owners.items()
    }
    try:
        monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
        assert cli("probe", double, "--only", "noop-rewarded").returncode == 0
        assert [who for who, folder in folders.items() if not folder.exists()] == ["killed"]
        assert [who for who, each in containers.items() if each not in labelled_containers()] == ["killed"]
    finally:
        for each in containers.values():
            engine.remove_container(each)
