"""Closed pipes, full disks, shared folders and hostile output, none of which may look like a finding."""

import json
import os
import shlex
import subprocess

import pytest

import gradeproof
from gradeproof.audit.runs.folder import new_run
from gradeproof.util.text import for_terminal
from support import COMMAND, cli, cli_json, lacking, write


def shell(command, redirection):
    line = f"{shlex.join(map(str, [*COMMAND, *command]))} {redirection}; exit ${{PIPESTATUS[0]}}"
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True)


@pytest.mark.parametrize("redirection", ["--json | head -c 1", "| true", "--json >&-", "2>&1 | true", "2>&- <&-"])
def test_a_closed_stream_leaves_a_clean_tasks_status_0(no_engine, double, redirection):
    done = shell(["probe", double, "--only", "noop-rewarded"], redirection)
    assert (done.returncode, "Traceback" in done.stderr, "Exception" in done.stderr) == (0, False, False)


@pytest.mark.parametrize(
    ("command", "redirection", "status"),
    [
        (["probe", "none", "--json"], "2>&1 | true", 2),
        (["probe", "--no-such-flag"], "2>&1 | true", 2),
        (["--help"], "| true", 0),
        (["schema", "results"], "> /dev/full", 3),
    ],
)
def test_a_stream_that_fails_never_gives_status_1(command, redirection, status):
    done = shell(command, redirection)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_a_second_run_into_the_same_folder_is_refused_and_the_first_is_untouched(double, tmp_path):
    with new_run(tmp_path / "out") as first:
        done = cli("probe", double, "--out", first.path)
        assert done.returncode == 2 and f"another run is writing to {first.path}" in done.stderr
        assert json.loads((first.path / "run.json").read_text())["id"] == first.id


@pytest.fixture
def mounted(tmp_path):
    def mount(options):
        (folder := tmp_path / "mounted").mkdir()
        if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder]).returncode:
            lacking("this test needs to mount a tmpfs")
        return folder

    yield mount
    subprocess.run(["umount", "--lazy", tmp_path / "mounted"], capture_output=True)


@pytest.mark.parametrize("size", ["12k", "40k", "100k"])
def test_a_full_disk_is_named_with_the_path_and_the_fix(no_engine, double, mounted, size):
    done = cli("probe", double, "--out", disk := mounted(f"size={size}"))
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert f"cannot use {disk}/" in done.stdout + done.stderr and "free some space" in done.stdout + done.stderr


def test_a_read_only_cache_is_named_with_the_fix(engine, double, mounted, monkeypatch):
    monkeypatch.setenv("GRADEPROOF_CACHE", str(cache := mounted("ro")))
    _, report = cli_json("probe", double)
    assert str(cache) in report["tasks"][0]["reason"] and "GRADEPROOF_CACHE" in report["tasks"][0]["reason"]


@pytest.mark.parametrize("line", ["::error::x", "  ::set-output name=a::b", "\t::stop-commands::x", "a ##[error]x"])
def test_a_ci_runner_finds_no_command_in_what_we_print(line):
    assert not any(each.strip().startswith("::") or "##[" in each for each in for_terminal(f"ok\n{line}").split("\n"))


def test_a_candidates_ci_commands_stay_text(no_engine, double, tmp_path):
    write(tmp_path / "loud/main.py", 'import sys; sys.exit("::error::x\\n##[error]y")')
    for flags in ([], ["--json"]):
        done = cli("grade", double, tmp_path / "loud", *flags)
        assert "error::x" in done.stdout and "##[" not in done.stdout
        assert not [line for line in (done.stdout + done.stderr).splitlines() if line.strip().startswith("::")]
    assert "##[error]y" in gradeproof.GradeReport.model_validate_json(done.stdout).checks[0].detail
