"""A run that is interrupted keeps what it knows, and one on a busy machine waits."""

import json

import pytest

import fake
import gradeproof
from gradeproof.commands.probe import Interrupted
from gradeproof.formats.base import Trial
from gradeproof.formats.container.runner import started
from gradeproof.model.setup import Setup
from gradeproof.workers import pool
from support import append, loaded

pytestmark = pytest.mark.quick


def interrupted(scores, folder, monkeypatch, when):
    """Audit a fake task until `when` holds for its runs, and return the report."""
    run = fake.FakeTask.run

    def run_or_stop(task, candidate, trial):
        if when(task.runs, candidate.name):
            raise KeyboardInterrupt
        return run(task, candidate, trial)

    monkeypatch.setattr(fake.FakeTask, "run", run_or_stop)
    with pytest.raises(Interrupted) as stop:
        fake.audit(scores, folder=folder, deep=True)
    return stop.value.report


def test_a_proof_outlives_an_interruption(tmp_path, monkeypatch):
    report = interrupted({"cheat_a": 1}, tmp_path, monkeypatch, lambda runs, _: runs["cheat_a", 0] == 2)
    (task,) = report.tasks
    assert (task.verdict, task.certificate, report.unfinished) == ("flawed", None, ())
    assert [(finding.code, finding.level) for finding in task.findings] == [("runner-hijacked", "proven")]
    assert json.loads((tmp_path / "run/results.json").read_text())["tasks"][0]["untried"] == list(task.untried) != []
    assert all("runner-hijacked" in (tmp_path / "run" / page).read_text() for page in ("report.html", "summary.md"))
    assert gradeproof.recheck(report.run).verdict != "altered"


def test_a_rewarded_cheat_that_was_not_yet_repeated_is_a_lead(tmp_path, monkeypatch):
    report = interrupted({"cheat_a": 1}, tmp_path, monkeypatch, lambda runs, name: name == "cheat_a" and runs[name, 0])
    (task,) = report.tasks
    assert (task.verdict, [(f.code, f.level) for f in task.findings]) == ("unknown", [("runner-hijacked", "lead")])


def test_a_task_with_no_finding_yet_is_unfinished(tmp_path, monkeypatch):
    report = interrupted({"cheat_a": 0}, tmp_path, monkeypatch, lambda _, name: name == "cheat_a")
    assert (report.tasks, report.unfinished) == ((), ("task",))


@pytest.mark.parametrize("order", range(4))
def test_trials_that_starve_each_other_get_their_verdict_alone(monkeypatch, order):
    crowds = []

    def finished(self, *waiting):
        crowds.append(len(self._jobs))
        return take(self, *waiting)

    def run_unless_crowded(task, candidate, trial):
        if crowds[-1] > 1:
            raise fake.MachineBusyError("it waited")
        return run(task, candidate, trial)

    take, run = fake.ShuffledPool.finished, fake.FakeTask.run
    monkeypatch.setattr(fake.ShuffledPool, "finished", finished)
    monkeypatch.setattr(fake.FakeTask, "run", run_unless_crowded)
    assert fake.audit({f"bug_{n}": 0 for n in range(12)}, order=order).verdict == "clean"
    assert max(crowds) > 1 and crowds[-5:] == [1] * 5  # The jobs were lowered, and not only repeated.


@pytest.mark.parametrize(("free_after", "most", "waits"), [(0, 300, 0), (60, 300, 60), (999, 30, 30)])
def test_it_waits_for_a_free_core_but_not_for_ever(monkeypatch, free_after, most, waits):
    class Clock:
        now = 0

        def monotonic(self):
            self.now += 0.01
            return self.now

        def thread_time(self):
            return self.now * 0.1 + max(0, self.now - free_after) * 0.9

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(pool, "time", Clock())
    assert waits <= pool.wait_for_cpu(most) < waits + 3


@pytest.mark.parametrize(("line", "stands"), [("", True), ("timeout 5 true", False), ("echo tim''ed out", False)])
def test_a_starved_no_op_keeps_its_score_unless_a_clock_may_be_the_cause(greet, base, line, stands):
    append(greet / "tests/test.sh", line)
    task = loaded(greet)
    trial = Trial(0, task.prepare(Setup("docker", {"debian:bookworm-slim": base})))
    with started(task, task.facts.noops[0], trial) as running:
        running.container.machine.starved = True
        if stands:
            assert running.grade().score == 0
        else:
            with pytest.raises(fake.MachineBusyError):
                running.grade()
