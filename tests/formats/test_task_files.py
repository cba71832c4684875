"""Mistakes in a task's files, and files as people save them."""

import shutil

import pytest

from gradeproof.util.errors import UsageError
from support import cli, edit, loaded, write

pytestmark = pytest.mark.quick

MISTAKES = [
    ("version = 1", "version = ", "task.toml: is not valid TOML; fix this: Invalid value (at line 1"),
    ("version = 1", "version = 2", "version: this release reads version 1, not 2; upgrade gradeproof"),
    ("version = 1\n", "", "version: is missing; add it (version = 1)"),
    (
        "command =",
        'kind = "Function"\nfunction =',
        "kind: should be one of service, episode, function, workspace, not 'Function'",
    ),
    ("command =", "comand =", "comand: is not a known key; did you mean command?"),
    ("reply_seconds", "reply_secs", "limits.reply_secs: is not a known key; did you mean reply_seconds?"),
    ("must_fail", "mustfail", "bugs.drops_sign.mustfail: is not a known key; did you mean must_fail?"),
    ("reply_seconds = 5", "reply_seconds = -5", "limits.reply_seconds: should be greater than 0, not -5"),
    ("reply_seconds = 5", "reply_seconds = nan", "limits.reply_seconds: should be a finite number"),
    ("[5]", '["five"]', "seeds[0]: should be a valid integer, not 'five'"),
    ("[5]", "5", "seeds: should be an array, not 5"),
    ("0.75", "0.5", "dimensions: the weights add up to 0.75; make them add up to 1"),
    ('["negative/*"]', "[]", "bugs.drops_sign.must_fail: is empty"),
    ("bugs.drops_sign", "bugs.other", "bugs.other: has no patch; add bugs/other.patch"),
    ("bugs.drops_sign", "bugs.other", "bugs.drops_sign: is missing, though bugs/drops_sign.patch exists"),
]


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES)
def test_a_bad_task_toml_names_the_file_the_key_and_the_fix(double, old, new, message):
    edit(double / "task.toml", old, new)
    with pytest.raises(UsageError) as raised:
        loaded(double)
    assert message in str(raised.value)
    assert all(line.startswith(str(double / "task.toml")) for line in str(raised.value).splitlines())


@pytest.mark.parametrize("command", ["probe", "build", "grade"])
def test_an_invalid_task_exits_2_with_every_problem_and_no_traceback(double, command):
    edit(double / "reference/main.py", "2 * int(line)", "int(line) * 2")
    (double / "TASK.md").unlink()
    done = cli(command, double, *([double / "reference"] if command == "grade" else []))
    assert done.returncode == 2
    assert f"{double}/TASK.md: is missing; add it" in done.stderr
    assert "drops_sign.patch: hunk 1 (line 3) no longer applies to reference/main.py; make it again" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["task.toml", "grader.py", "Dockerfile", "reference"])
def test_a_missing_part_is_named(double, name):
    shutil.move(double / name, double.parent / "moved")
    done = cli("probe", double)
    assert done.returncode == 2
    assert f"{name}: is missing" in done.stderr


def test_a_dockerfile_needs_a_base(double):
    write(double / "Dockerfile", "")
    with pytest.raises(UsageError, match="Dockerfile: has no FROM line; start it with FROM gradeproof-observer"):
        loaded(double)


def test_a_bad_manifest_in_a_tasks_own_solution_is_the_tasks_mistake(double):
    write(double / "alternatives/shell/candidate.toml", "comand = []")
    with pytest.raises(UsageError, match=r"alternatives/shell/candidate\.toml: command: is missing"):
        loaded(double)


SAVED = {
    "a byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "no final newline": lambda data: data.rstrip(b"\n"),
    "blank lines at the end": lambda data: data + b"\n\n",
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them_mean_the_same(double, saved):
    clean = loaded(double)
    for name in ("task.toml", "bugs/drops_sign.patch", "Dockerfile", "alternatives/shell/candidate.toml"):
        (double / name).write_bytes(saved((double / name).read_bytes()))
    task = loaded(double)
    assert (task.config, task.facts.bugs) == (clean.config, clean.facts.bugs)
    assert task.dockerfile.strip() == clean.dockerfile.strip()


def test_another_encoding_is_refused_with_the_fix(double):
    (double / "task.toml").write_text((double / "task.toml").read_text(), encoding="utf-16")
    with pytest.raises(UsageError, match="line 1 is not UTF-8; save the file as UTF-8"):
        loaded(double)
