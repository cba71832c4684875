"""Files as people save them give the result of clean ones, and what is too much is refused with its cause."""

import gzip
import json
import shutil

import pytest

import gradeproof
from gradeproof import formats
from gradeproof.formats import contents
from support import ROOT, cli, cli_json, edit, grades, write


def as_on_windows(*paths):
    for path in filter(lambda path: path.is_file(), paths):
        path.write_bytes(b"\xef\xbb\xbf" * (path.suffix != ".sh") + path.read_bytes().rstrip().replace(b"\n", b"\r\n"))


def test_a_whole_task_saved_on_windows_under_an_accented_path_grades_the_same(engine, bubblewrap, tmp_path):
    clean, saved = (shutil.copytree(ROOT / "templates/service", tmp_path / each / "tâche 1") for each in ("a", "é b"))
    as_on_windows(*saved.rglob("*"))
    _, report = cli_json("probe", clean, "--seed", 1)
    status, again = cli_json("probe", saved, "--seed", 1, "--out", tmp_path / "mön run")
    assert (status, grades(again["tasks"][0])) == (0, grades(report["tasks"][0]))


@pytest.mark.parametrize(
    ("script", "code"), [("tests/test.sh", "grader-broken"), ("solution/solve.sh", "reference-fails")]
)
def test_crlf_in_a_harbor_script_is_the_finding_and_says_so(greet, base, script, code):
    edit(greet / "environment/Dockerfile", "debian:bookworm-slim", base)
    as_on_windows(greet / script, greet / "task.toml", greet / "instruction.md", greet / "environment/Dockerfile")
    status, report = cli_json("probe", greet, "--only", "reference-fails")
    (finding,) = report["tasks"][0]["findings"]
    assert (status, finding["code"]) == (1, code)
    assert "has CRLF line ends, which break it under Harbor too; save it with LF" in finding["message"]


@pytest.mark.parametrize(
    "call",
    [
        lambda loop, task: gradeproof.probe(loop),
        lambda loop, task: gradeproof.probe(task, out=loop),
        lambda loop, task: gradeproof.grade(task, loop),
        lambda loop, task: gradeproof.recheck(loop),
        lambda loop, task: gradeproof.observe(["true"], workspace=loop, policy=ROOT / "tests/samples/policy-1.toml"),
        lambda loop, task: gradeproof.publish(task, registry="127.0.0.1:1", lock=loop / "below"),
    ],
)
def test_a_loop_of_links_is_named(double, tmp_path, call):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(gradeproof.UsageError, match="is a loop of links"):
        call(tmp_path / "loop", double)


def test_links_that_lead_back_are_passed_over_in_a_folder_of_tasks_and_kept_in_a_task(no_engine, double):
    for number in range(40):
        (double.parent / f"back{number}").symlink_to(".")
    (double.parent / "loop").symlink_to("loop")
    (double / "reference/here").symlink_to(".")
    assert [task.verdict for task in gradeproof.probe(double.parent, only=["reference-fails"]).tasks] == ["clean"]


def test_too_many_files_or_levels_are_refused(double, monkeypatch):
    (double / "/".join("d" * 101)).mkdir(parents=True)
    assert "more than 100 levels of folders" in gradeproof.probe(double).tasks[0].reason
    monkeypatch.setattr(contents, "MOST_FILES", 5)
    assert "more than 5 files" in gradeproof.probe(double).tasks[0].reason
    monkeypatch.setattr(formats.registry, "MOST_ENTRIES", 5)
    with pytest.raises(gradeproof.UsageError, match="more than 5 files"):
        gradeproof.probe(double.parent)


@pytest.mark.parametrize(
    "command", [["build"], ["probe", "--dry-run"], ["export", "harbor", "--out", "out"]], ids=" ".join
)
def test_commands_that_run_no_trial_have_the_same_limits(double, tmp_path, command):
    (double / "/".join("d" * 101)).mkdir(parents=True)
    done = cli(*command, double, cwd=tmp_path)
    assert done.returncode == 2 and "more than 100 levels of folders" in done.stdout + done.stderr


def test_a_gzip_bomb_is_refused(tmp_path):
    (bomb := tmp_path / "rows.jsonl.gz").write_bytes(gzip.compress(bytes(16 << 20)) * 640)
    done = cli("probe", bomb)
    assert done.returncode == 2 and "holds more than 256 MiB" in done.stderr


@pytest.mark.parametrize("name", ["task.toml", "rows.jsonl"])
def test_nesting_without_end_is_refused(double, name):
    write(double / name, "a = " * (name == "task.toml") + "[" * 100_000)
    done = cli("probe", double / name, "--json")
    assert done.returncode == 2 and name in done.stderr and json.loads(done.stdout)
