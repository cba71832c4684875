"""The builds of a suite overlap with each other and with trials, and one that fails stops no other task."""

import shutil
import signal
import subprocess
import uuid

import gradeproof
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
