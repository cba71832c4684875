"""A real Dask scheduler with two worker processes, on loopback. They cannot see the tasks' folders by their paths."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

import gradeproof
from support import COMMAND, ROOT, append, cli, cli_json, eventually, free_port, grades, running, write


@pytest.fixture(scope="module")
def cluster(engine, bubblewrap):
    address, quiet = f"tcp://127.0.0.1:{free_port()}", {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    dask = [sys.executable, "-m", "dask"]
    loopback = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        # Not among pytest's folders, which bubblewrap's user may not enter.
        os.chmod(home := stack.enter_context(tempfile.TemporaryDirectory()), 0o755)

        def start(*command):
            variables = os.environ | {"GRADEPROOF_CACHE": f"{home}/cache", "DASK_TEMPORARY_DIRECTORY": home}
            process = stack.enter_context(subprocess.Popen([*command, *loopback], cwd=home, env=variables, **quiet))
            stack.callback(process.kill)
            return process

        start(*dask, "scheduler", "--host", address)
        workers = [
            start(*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny") for _ in "ab"
        ]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers, Path(home)


def test_the_results_are_those_of_a_local_run_in_each_format(cluster, double, greet, stand_in, tmp_path):
    (address, _, home), tally = cluster, shutil.copytree(ROOT / "tests/tasks/tally", tmp_path / "tasks/tally")
    row = {"task_id": "one", "prompt": "def f():\n", "canonical_solution": "    return 1\n", "entry_point": "f"}
    rows = write(tmp_path / "rows.jsonl", json.dumps(row | {"test": "def check(f):\n    assert f() == 1\n"}))
    for arguments in ([double, tally, rows], [greet, "--only", "reference-fails", *stand_in]):
        _, there = cli_json("probe", *arguments, "--no-cache", "--scheduler", address)
        _, here = cli_json("probe", *arguments, "--no-cache")
        assert list(map(grades, there["tasks"])) == list(map(grades, here["tasks"]))
        assert "unknown" not in [task["verdict"] for task in there["tasks"]]
        assert gradeproof.recheck(there["run"]).verdict == "consistent"
    assert list(home.glob("cache/rootfs/*/opt/gradeproof"))


def test_each_worker_gets_trials_of_a_small_task_and_a_copy_of_its_own(cluster, double, tmp_path):
    log = tmp_path / "log"
    append(double / "grader.py", f"import os\nprint(os.getppid(), __file__, file=open({str(log)!r}, 'a'))")
    assert cli("probe", double, "--no-cache", "--scheduler", cluster[0]).returncode == 0
    assert str(double) not in log.read_text()
    assert {int(line.split()[0]) for line in log.read_text().splitlines()} == {worker.pid for worker in cluster[1]}


def test_an_interrupt_stops_the_trials_over_there(cluster, double):
    marker = uuid.uuid4().hex
    write(double / "stuck/candidate.toml", f'command = ["sh", "-c", "sleep 999; : {marker}"]')
    (double / "task.toml").write_text(
        (double / "task.toml").read_text().replace("reply_seconds = 5", "reply_seconds = 500")
    )
    with subprocess.Popen([*COMMAND, "grade", double, double / "stuck", "--scheduler", cluster[0]]) as process:
        assert eventually(lambda: running(marker))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and eventually(lambda: not running(marker), 20)


def test_a_worker_that_is_killed_on_the_way_changes_nothing(cluster, double):
    (address, workers, _), marker = cluster, uuid.uuid4().hex
    command = ["sh", "-c", f"read n; sleep 1; echo $((2 * n)); : {marker}"]
    write(double / "alternatives/slow/candidate.toml", f"command = {json.dumps(command)}")

    def ancestors(process):
        while process > 1:
            yield process
            process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])

    with subprocess.Popen([*COMMAND, "probe", double, "--scheduler", address, "--json"], stdout=subprocess.PIPE) as run:
        assert eventually(lambda: running(marker))
        line = set(ancestors(int(running(marker)[0])))
        next(worker for worker in workers if worker.pid in line).kill()
        (there,) = json.load(run.stdout)["tasks"]
    assert there["verdict"] == "clean" and grades(there) == grades(
        cli_json("probe", double, "--no-cache")[1]["tasks"][0]
    )


def test_a_wrong_address_is_named(engine, double):
    done = cli("probe", double, "--scheduler", "nonsense://127.0.0.1:1")
    assert done.returncode == 2 and "write it as tcp://HOST:8786" in done.stderr
