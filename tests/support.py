"""What many tests need: the command line, and ways to look at the machine."""

import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from forking import forked
from gradeproof.formats.registry import find_task, load_task

ROOT = Path(__file__).resolve().parent.parent
TASKS = ROOT / "tasks"
DURABLE_KV = TASKS / "durable_kv"
COMMAND = [sys.executable, "-m", "gradeproof"]


def lacking(reason):
    if os.environ.get("GRADEPROOF_TEST_EVERYTHING"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def cli(*arguments, **options):
    """With options, which are those of `subprocess.run`, it starts a new interpreter."""
    words = list(map(str, arguments))
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, **options) if options else forked(words)
    assert "please report this" not in done.stdout + done.stderr
    return done


def cli_json(*arguments, **options):
    done = cli(*arguments, "--json", **options)
    return done.returncode, json.loads(done.stdout)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def append(path, text):
    path.write_text(path.read_text() + "\n" + textwrap.dedent(text))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def loaded(path):
    return load_task(find_task(path))


def in_a_fork(function):
    """Loading a native grader changes a process for good, so a test that does it directly runs in a fork."""
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    process.join()
    assert process.exitcode == 0


def codes(task):
    return [(finding["code"], finding["level"]) for finding in task["findings"]]


def proven(task):
    """The codes of the findings that make it flawed."""
    return [each["code"] for each in task["findings"] if (each["level"], each["scope"]) == ("proven", "task")]


def reproduced(finding):
    return json.loads(subprocess.run(finding["reproduce"] + " --json", shell=True, capture_output=True, cwd="/").stdout)


def git(folder, *arguments):
    if not shutil.which("git"):
        lacking("this test needs git")
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *settings, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", "A change"]):
        git(folder, *step)


def program(name):
    return shutil.which(name) or lacking(f"this test needs {name}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def trials(task):
    return [trial for candidate in task["candidates"] for trial in candidate["trials"]]


def grades(task):
    """What must be the same wherever and whenever it is audited."""
    return task["verdict"], codes(task), sorted((t["folder"], t["score"], t["failed"]) for t in trials(task))


def running(marker):
    """The ids of the processes on this machine that have the marker in their command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in path.read_bytes():
                found.append(path.parent.name)
        except OSError:
            continue
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(condition())
