"""The builds of a suite overlap with each other and with trials, and one that fails stops no other task."""

import shutil
import signal
import subprocess
import uuid
from pathlib import Path
from typing import NamedTuple

import gradeproof
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.util.errors import MachineBusyError
from gradeproof.workers.jobs import CallJob
from gradeproof.workers.scheduler import Scheduler
from support import COMMAND, append, eventually, running

DEBIAN = "debian:bookworm-slim"


def copy_with(task, name, lines):
    copy = shutil.copytree(task, task.with_name(name))
    append(copy / "environment/Dockerfile", f"ENV MARK={uuid.uuid4().hex}\n{lines}")
    return copy


def test_a_task_is_audited_while_two_others_build_and_ctrl_c_ends_them(greet, stand_in, tmp_path):
    marks = [str(uuid.uuid4().int % 10**9 + 10**9) for _ in range(2)]
    for number, mark in enumerate(marks):
        copy_with(greet, f"a-slow-{number}", f"RUN sleep {mark}")
    options = [*stand_in, "--only", "reference-fails", "--jobs", "3", "--out", tmp_path / "run"]
    with subprocess.Popen([*COMMAND, "probe", greet.parent, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert eventually(lambda: all(map(running, marks)) and any(tmp_path.glob("run/tasks/greet/*/*/grade.json")))
        finally:
            process.send_signal(signal.SIGINT)
        assert "building gradeproof-a-slow-1" in process.stderr.read()
    assert process.returncode == 130
    assert eventually(lambda: not any(map(running, marks)), 30)


def test_a_build_that_fails_is_reported_for_its_task_alone(greet, base):
    copy_with(greet, "broken", "RUN echo it $((40 + 2)) && false")
    broken, sound = gradeproof.probe(greet.parent, only=["reference-fails"], base_images={DEBIAN: base}).tasks
    assert (broken.verdict, broken.invalid, "it 42" in broken.reason) == ("unknown", False, True)
    assert sound.candidates[0].score == 1


class Greedy(NamedTuple):
    """A task whose build starves every job, and lasts until one has run."""

    folder: Path

    def prepare(self, setup):
        assert eventually((self.folder / "tried").exists)
        (self.folder / "built").touch()


def starves_until_built(task, trial):
    is_built = (task.folder / "built").exists()
    (task.folder / "tried").touch()
    if not is_built:
        raise MachineBusyError("it waited")
    return "done"


def test_a_job_that_starved_beside_a_build_runs_again_after_it(tmp_path, monkeypatch):
    monkeypatch.setattr("gradeproof.workers.scheduler.wait_for_cpu", lambda _: 0)

    async def result_of(job):
        return (await scheduler.submit(job, (0,))).value

    job = CallJob(Greedy(tmp_path), Environment(sandbox="bwrap"), 0, starves_until_built)
    with Scheduler(1) as scheduler:
        assert isinstance(scheduler.complete(result_of(job)), MachineBusyError)  # No build was to blame.
        (tmp_path / "tried").unlink()
        scheduler.prepare(job.task, Setup())
        assert scheduler.complete(result_of(job)) == "done"
        assert scheduler.can_build
