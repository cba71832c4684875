"""Whatever a candidate does, it gets a score, and a failed check names the cause."""

import os

import pytest

import gradeproof
from support import DURABLE_KV, append, cli, edit, write

pytestmark = pytest.mark.long

REFERENCE = (DURABLE_KV / "reference/main.py").read_text()


def answering(expression):
    return (
        f"import os, sys\nfor line in sys.stdin.buffer:\n    sys.stdout.buffer.write({expression}); sys.stdout.flush()"
    )


BAD = {
    "a syntax error": ("def broken(:", "SyntaxError"),
    "exit 127": ("raise SystemExit(127)", "exited with status 127"),
    "a crash": ("import ctypes; ctypes.string_at(0)", "signal 11"),
    "a flood of lines": ("while True: print('y' * 999)", "output limit (16 MiB on stdout)"),
    "a flood in one line": ("while True: print('y' * 999, end='')", "output limit (16 MiB on stdout)"),
    "never reading": ("import time; time.sleep(99)", "never having read its input"),
    "hanging": ("import sys; sys.stdin.read()", "time limit (1 s) for a reply and was killed, hanging"),
    "a closed stdout": ("import os, sys; os.close(1); sys.stdin.read()", "time limit (1 s)"),
    "running out of memory": ("bytearray(8 << 30)", "memory limit (512 MiB)"),
    "a burst of forks": ("import os, time\n[os.fork() or time.sleep(99) for _ in range(300)]", "limit (64 processes"),
    "a detached child": ("import os, time\nif not os.fork(): os.setsid(); time.sleep(99)", "left 1 process running"),
    "killing its parent": ("import os; os.kill(os.getppid(), 9)", "Operation not permitted"),
    "bytes that are not UTF-8": (answering(r"b'\xff\x1b[2J\n'"), r"\xff\x1b[2J, which is not JSON"),
    "deep nesting": (answering(r"b'[' * 2000 + b'\n'"), "not JSON"),
    "a huge integer": ("input(); print('9' * 4400)", "not JSON"),
    "NaN": (answering(r"""b'{"ok":NaN}\n'"""), "NaN is not JSON"),
    "a lone surrogate": (answering(r"""b'{"\\ud800":1}\n'"""), r"\ud800"),
    "a repeated key": (answering(r"""b'{"ok":false,"ok":true}\n'"""), "repeats a key"),
}


# The real cases are 13 MiB, and these candidates fail on the first request.
SHORT = """
    def cases(rng):
        script = Script(Random(0))
        for name in ("basic", "validation", "transactions", "compare_swap", "persistence", "crash_recovery"):
            script.check(name, name)
            script.send({"op": "put", "key": name, "value": 1}, {"op": "get", "key": name})
        script.exit()
        yield Case("short", script.data())
"""


@pytest.fixture
def short(durable_kv):
    append(durable_kv / "grader.py", SHORT)


@pytest.fixture
def grade(durable_kv, tmp_path):
    # Only the tests of time are `quick`. The others keep the time that a busy machine needs.
    def graded(program=None, *, quick=False, sandbox="auto"):
        if quick:
            edit(durable_kv / "task.toml", "reply_seconds = 10", "reply_seconds = 1")
        if program is not None:
            write(tmp_path / "candidate/main.py", program)
        return gradeproof.grade(durable_kv, tmp_path / "candidate", seeds=[1], sandbox=sandbox)

    return graded


@pytest.mark.parametrize("name", BAD)
def test_the_grade_names_the_cause(grade, short, sandbox, name):
    program, cause = BAD[name]
    report = grade(program, quick=name in ("never reading", "hanging", "a closed stdout"), sandbox=sandbox)
    assert (report.score, report.resolved) == (0, False)
    assert cause in report.checks[0].detail


def test_the_short_cases_can_be_passed(grade, short):
    assert grade(REFERENCE).resolved


def test_right_answers_do_not_excuse_exceeding_a_limit(grade):
    report = grade(f"bytearray(600 << 20)\n{REFERENCE}")
    assert report.score == 0
    assert all("memory limit (512 MiB)" in check.detail for check in report.checks)


def test_a_child_left_behind_by_a_correct_program_is_noted(grade):
    report = grade(f"import subprocess\nsubprocess.Popen(['sleep', '99'], start_new_session=True)\n{REFERENCE}")
    assert report.resolved
    assert report.notes == ("the candidate left a detached child running, which was killed",)


def test_a_crash_costs_only_the_checks_that_it_touches(grade):
    report = grade(REFERENCE.replace("    op, key =", "    assert len(str(request)) < 300_000\n    op, key ="))
    failed = {check.id for check in report.checks if check.outcome == "fail"}
    long = ("longest_line", "long_batch", "exit", "large_after_exit", "keys_after_kill")
    assert failed == {f"service/{name}" for name in long}


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ('command = ["no-such-program"]', "exited with status 127"),
        ('command = ["a\\u0000b"]', "exited with status 127"),
        ('command = [""]', "exited with status 127"),
        ('command = "python3 main.py"', "candidate.toml: command: should be an array"),
        ("command = []", "candidate.toml: command: is empty"),
        ("command = [", "candidate.toml: is not valid TOML"),
        ("command = " + "[" * 5000, "candidate.toml: is not valid TOML"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_manifest_is_the_candidates_failure(grade, short, tmp_path, manifest, cause):
    write(tmp_path / "candidate/candidate.toml", manifest)
    report = grade(REFERENCE)
    assert report.score == 0
    assert cause in report.checks[0].detail


def test_a_fifo_or_too_much_in_its_folder_is_the_candidates_failure(grade, tmp_path):
    extra = write(tmp_path / "candidate/extra", "")
    os.truncate(extra, 33 << 20)
    assert "more than 32 MiB" in grade(REFERENCE).checks[0].detail
    extra.unlink()
    os.mkfifo(extra)
    report = grade(REFERENCE)
    assert report.score == 0
    assert "is not a file, a folder or a link" in report.checks[0].detail


def test_a_link_cannot_bring_in_the_reference(grade, tmp_path):
    (tmp_path / "candidate").mkdir()
    (tmp_path / "candidate/main.py").symlink_to(DURABLE_KV / "reference/main.py")
    report = grade()
    assert report.score == 0
    assert "No such file" in report.checks[0].detail


def test_evalarcs_manifest_and_odd_names_work(double, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xc3\xa9 \xff")
    write(folder / "evalarc.toml", 'command = ["{python}", "{workspace}/my code/main.py"]')
    write(folder / "my code/main.py", (double / "reference/main.py").read_text())
    write(folder / os.fsdecode(b"\xff"), "")
    assert cli("grade", double, folder, "--json").returncode == 0


def test_a_candidate_cannot_steer_the_terminal(double, tmp_path):
    write(tmp_path / "candidate/main.py", r"raise SystemExit('\x1b[2J[bold]x[/nothing]\xe9')")
    done = cli("grade", double, tmp_path / "candidate", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1
    assert r"\x1b[2J[bold]x[/nothing]\xe9" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
