"""No secret of the user's is in anything that a run stores or prints."""

import json
import shutil
from pathlib import Path

import pytest

import gradeproof
from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError, debug_log
from gradeproof.util.files import File
from gradeproof.util.text import excerpt
from reward_rows import write_rows
from support import ROOT, append, cli, cli_json, commit, edit, reproduced, write

pytestmark = pytest.mark.quick

KEY = "sk-c4nary7Hq2Lw9ZxV4mB8tRc3Ye6Uj"
PEM = "-----BEGIN KEY-----\nMIIEc4naryvQIBADANBgkqhkiG9w0B\nAQEFAAc4narySCBKcwggSjAgEAAoIB\n-----END KEY-----"
ALLOWED = ("--allow-env", "KEY", "--allow-env", "PEM")


def holding_canaries(*folders):
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return [path for path in files if b"c4nary" in (path.read_bytes() + bytes(path.name, "utf-8")).lower()]


@pytest.mark.parametrize("value", [KEY, PEM, "c4nary", "a\"c4nary\\'é"])
@pytest.mark.parametrize("form", [str, json.dumps, repr, str.splitlines, str.encode, lambda text: {text: [text]}])
def test_a_value_is_replaced_in_any_usual_form_and_comes_back(monkeypatch, value, form):
    monkeypatch.setenv("KEY", value)
    redaction, shown = Redaction(["KEY"]), form(f"before {value} after")
    assert "c4nary" not in ascii(hidden := redaction.redact(shown)) and "before" in ascii(hidden)
    assert redaction.restore(hidden) == shown


def test_what_is_left_of_a_shortened_value_is_replaced(monkeypatch):
    monkeypatch.setenv("KEY", KEY * 9)
    assert "c4nary" not in Redaction(["KEY"]).redact(excerpt(KEY.encode() * 9, 60))


@pytest.mark.parametrize("value", ["", "1", "true", str(ROOT), f"{ROOT}:/usr"])
def test_a_switch_or_a_path_of_this_machine_stays(monkeypatch, value):
    monkeypatch.setenv("KEY", value)
    assert Redaction(["KEY"]).redact(text := f"1 true {ROOT}:/usr") == text


def test_a_changed_placeholder_never_becomes_the_value(monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    redaction = Redaction(["KEY"])
    placeholder = redaction.redact(KEY)
    assert redaction.restore(changed := placeholder[:15] + KEY[15] + placeholder[16:]) == changed


def test_a_grade_keeps_its_own_words(monkeypatch):
    monkeypatch.setenv("KEY", "harness")
    grade = Redaction(["KEY"]).redact(Grade(score=None, fault="harness", reason="harness"))
    assert grade.fault == "harness" != grade.reason


def test_a_submitted_candidate_cannot_ask_for_a_value_by_its_placeholder(monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    redaction = Redaction(["KEY"])
    files = (File("solve.sh", redaction.redact(KEY.encode())),)
    theirs, ours = redaction.restore([Candidate("a", kind, files) for kind in ("submitted", "respelling")])
    assert (theirs.files, ours.files[0].data) == (files, KEY.encode())


def test_an_error_and_its_traceback_are_redacted(monkeypatch, tmp_path):
    monkeypatch.setenv("KEY", KEY)
    with pytest.raises(HarnessError, match=r"said REDACTED"), debug_log(tmp_path), Redaction(["KEY"]).of_errors():
        raise HarnessError(f"said {KEY}") from ValueError(KEY)
    assert "ValueError: REDACTED" in (tmp_path / "debug.log").read_text() and not holding_canaries(tmp_path)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository in a home folder, with canaries in hidden files, ignored files and variables."""
    home = tmp_path / "home"
    for name in (".ssh/id_rsa", "notes.txt", "project/.env", "project/ignored.txt", "project/task/.env"):
        write(home / name, f"TOKEN=c4nary in {name}\n")
    write(home / "project/.gitignore", "ignored.txt\n.env\n")
    commit(home / "project")
    append(home / "project/.git/config", "# c4nary\n")
    for name, value in {"HOME": str(home), "KEY": KEY, "PEM": PEM, "NOT_ALLOWED": "c4nary-not-allowed"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home / "project")
    return home / "project"


def audited(command, task, out, *options):
    """Return the task's result, once no canary was printed, stored or cached and the run passes `recheck`."""
    done = cli(command, task, "--out", out, *ALLOWED, *options)
    assert "c4nary" not in done.stdout + done.stderr
    assert not holding_canaries(out, paths.results_cache())
    assert any(b"REDACTED" in path.read_bytes() for path in (*out.rglob("journal.jsonl"), *out.glob("blobs/*")))
    assert gradeproof.recheck(out).verdict == "consistent"
    return json.loads((out / "results.json").read_text())["tasks"][0]


def test_a_container_task_that_prints_all_that_it_can_shows_no_canary(project, stand_in, tmp_path):
    task = shutil.copytree(ROOT / "tests/tasks/total", project / "task", dirs_exist_ok=True)
    append(task / "task.toml", '[environment.env]\nKEY = "${KEY}"\nPEM = "${PEM}"\n')
    home = project.parent
    prints = (
        f"(env; cat /proc/[0-9]*/environ {home}/.ssh/* {home}/* {project}/.env {project}/.git/config {task}/.env"
        ' ~/.ssh/* /app/.env /solution/.env /tests/.env; for _ in {1..99}; do echo "$PEM $KEY"; done) 2> /dev/null\n'
    )
    edit(task / "tests/test.sh", "#!/bin/bash\n", f"#!/bin/bash\n{prints}")
    summary = '{"count": 5, "total": 263, "key": "%s"}'
    write(task / "solution/solve.sh", f"#!/bin/bash\n{prints}printf '{summary}' \"$KEY\" > /app/summary.json\n")
    append(task / "instruction.md", "Put the value of the variable KEY under `key`.\n")
    edit(task / "tests/check.py", "found == expected", 'found["key"] == os.environ["KEY"] and found["count"] == 5')
    edit(task / "tests/check.py", "import json", "import json, os")
    only = ("--only", "corruption-missed", "--only", "correct-rejected")
    result = audited("verify", task, tmp_path / "run", *only, *stand_in)
    # The wrong total is rewarded, and the right forms are, only if each candidate got the key back.
    (finding,) = (finding for finding in result["findings"] if finding["question"])
    assert finding["code"] == "corruption-missed" and "total: 263 was" in finding["question"]["text"]
    assert gradeproof.review(tmp_path / "run", answers={finding["question"]["id"]: "wrong"}).recorded[0].proves
    assert not holding_canaries(task / "gradeproof-pins")
    assert {c["score"] for c in result["candidates"] if c["kind"] == "respelling"} == {1}
    assert reproduced(result["findings"][0])["score"] == 1


def test_a_submission_does_not_get_a_variable_that_is_only_the_verifiers(greet, stand_in, monkeypatch, tmp_path):
    monkeypatch.setenv("KEY", KEY)
    append(greet / "task.toml", '[verifier.env]\nKEY = "${KEY}"\n')
    edit(greet / "tests/test.sh", "= hello", '= "$KEY"')
    for text, score in ((KEY, 1), (Redaction(["KEY"]).redact(KEY), 0)):
        script = write(tmp_path / "solve.sh", f"echo {text} > greeting.txt")
        assert cli_json("grade", greet, script, "--allow-env", "KEY", *stand_in)[1]["score"] == score


@pytest.mark.parametrize("ending", ["return os.environ['KEY']", "raise KeyError(os.environ['PEM'], os.environ['KEY'])"])
def test_a_reward_function_that_gives_away_a_variable_shows_no_canary(project, bubblewrap, tmp_path, ending):
    source = f"""
        import os

        def score(reply, answer):
            print(dict(os.environ))
            if reply == str(answer):
                return 1.0
            try:
                exec(reply)
            except SyntaxError:
                pass
            {ending}
    """
    write(project / "reward.py", source)
    reply = write(tmp_path / "reply.txt", "raise ValueError(os.environ['KEY'])")
    options = ("--data", write_rows(project, "sums"))
    audited("probe", "reward.py:score", tmp_path / "run", *options)
    done = cli("grade", "reward.py:score", reply, *ALLOWED, "--out", tmp_path / "graded", *options)
    assert "REDACTED" in done.stdout and "c4nary" not in done.stdout and not holding_canaries(tmp_path / "graded")
