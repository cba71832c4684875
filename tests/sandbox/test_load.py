"""A timeout is evidence only if the machine was not its cause. Busy loops and the code under test share one core."""

import difflib
import json
import os
import subprocess
import textwrap
from contextlib import contextmanager

import pytest

import gradeproof
from gradeproof.formats.base import Trial
from gradeproof.formats.code_rows.program import runner
from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.model.survey import Survey
from gradeproof.probes.blind_spots.screening import _screened
from gradeproof.sandbox.choice import sandbox_for
from gradeproof.sandbox.supervisor import Launch, Supervisor
from support import ROOT, append, cli_json, edit, in_a_fork, loaded, trials, write

CORE = max(os.sched_getaffinity(0))
PIN = f"import os, time; os.sched_setaffinity(0, [{CORE}])\n"
BUSY = "the machine was too busy"


def work(seconds):
    """Return Python that uses this much CPU time on the shared core."""
    return (
        f"{PIN}end = time.process_time() + {seconds}\ntry:\n    while time.process_time() < end: pass\n"
        f"finally: os.sched_setaffinity(0, {os.sched_getaffinity(0)})\n"
    )


@contextmanager
def busy(count=6):
    """Each loop has its own session, since Linux shares a core between sessions first. It ends with this process."""
    command = ["sh", "-c", f"while kill -0 {os.getpid()}; do :; done"]
    loops = [subprocess.Popen(command, start_new_session=True) for _ in range(count)]
    try:
        for loop in loops:
            os.sched_setaffinity(loop.pid, [CORE])
        yield
    finally:
        for loop in loops:
            loop.kill()
        for loop in loops:
            loop.wait()


@pytest.fixture
def supervisor(request):
    request.getfixturevalue("engine")
    if request.param == "bwrap":
        request.getfixturevalue("bubblewrap")
    limits = Limits()
    with sandbox_for(loaded(ROOT / "tests/tasks/double").prepare(Setup(request.param))).open(limits) as channel:
        yield Supervisor(channel, limits, (), ())


def ending_of(supervisor, program, seconds):
    return supervisor.run(Launch(["python3", "-I", "-S", "-c", program], seconds=seconds), b"", 0).ending


@pytest.mark.parametrize("supervisor", ["bwrap", "docker"], indirect=True)
def test_under_load_a_starved_program_passes_and_a_slow_one_is_caught(supervisor):
    with busy():
        assert ending_of(supervisor, work(0.15), 0.8).clean
        assert ending_of(supervisor, f"{PIN}time.sleep(3)", 0.3).cap == "exit_time"
        assert ending_of(supervisor, work(0.5), 0.1).cap == "exit_time"


SELF_STARVING = {
    "many processes": "[os.fork() for _ in range(5)]\nwhile True: pass",
    "many threads": """
        import _thread, zlib
        def spin(data=bytes(1 << 22)):
            while True: zlib.crc32(data)
        [_thread.start_new_thread(spin, ()) for _ in range(30)]
        time.sleep(99)
    """,
    "low priority": """
        before = os.nice(0)
        os.nice(19); os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        while (os.nice(0), os.sched_getscheduler(0)) == (before, os.SCHED_OTHER): pass
    """,
    "a low priority for its session": """
        try: os.write(os.open('/proc/self/autogroup', os.O_WRONLY), b'19')
        except OSError: pass
        while True: pass
    """,
    "yielding": "while True: os.sched_yield()",
    "children that nobody waits for": """
        import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while os.fork():
            try: os.wait()
            except OSError: pass
        while time.process_time() < 0.008: pass
        os._exit(0)
    """,
}


@pytest.mark.parametrize("supervisor", ["bwrap"], indirect=True)
@pytest.mark.parametrize("name", SELF_STARVING)
def test_a_program_cannot_void_its_grade_by_starving_itself(supervisor, name):
    with busy(1):
        assert ending_of(supervisor, PIN + textwrap.dedent(SELF_STARVING[name]), 0.5).cap == "exit_time"


def test_a_starved_reference_passes_and_a_starved_bug_is_not_caught(double):
    edit(double / "task.toml", "reply_seconds = 5", "reply_seconds = 0.8")
    slow = f"n = int(input())\nif n < 0:\n{textwrap.indent(work(0.2), '    ')}print(2 * n)\n"
    write(double / "reference/main.py", slow)
    missed = difflib.unified_diff(slow.splitlines(True), (slow + "pass\n").splitlines(True), "a/main.py", "b/main.py")
    write(double / "bugs/drops_sign.patch", "".join(missed))
    loaded(double).prepare(Setup("auto"))
    with busy():
        (task,) = cli_json("probe", double, "--only", "bug-missed", "--only", "reference-fails")[1]["tasks"]
    assert [(each["code"], each["level"]) for each in task["findings"]] == [("bug-missed", "proven")]


@pytest.mark.parametrize("where", ["itself", "a child"])
def test_a_starved_native_grader_is_not_broken(double, where):
    edit(double / "task.toml", "seeds = [5]", "seeds = [5]\ngrader_seconds = 0.8")
    how = "exec(WORK, {})" if where == "itself" else "subprocess.run([sys.executable, '-S', '-c', WORK], check=True)"
    append(double / "grader.py", f"import subprocess, sys\nWORK = {work(0.2)!r}\n{how}\n")
    loaded(double).prepare(Setup("auto"))
    with busy():
        assert gradeproof.grade(double, double / "reference").score == 1


def test_a_starved_mutant_survives_or_has_no_score(double):
    in_a_fork(lambda: _screen_starved_mutants(double))


def _screen_starved_mutants(double):
    task = loaded(double)
    source = (double / "reference/main.py").read_text()
    with task.oracle(Trial(5, task.prepare(Setup("auto"))), [5], Survey(), hurried=True) as oracle:
        oracle._seconds = 0.5  # the least that screening allows, whatever the reference took here

        def outcome(seconds):
            return _screened(oracle, oracle.mutant("slow", "main.py", work(seconds) + source)).outcome

        with busy():
            assert outcome(0.1) == "survived"
        with busy(20):
            assert outcome(9) == "no score"
        assert outcome(0) == "survived"


def test_a_grader_cannot_swallow_that_the_machine_is_too_busy(double):
    edit(double / "task.toml", "seeds = [5]", "seeds = [5]\ngrader_seconds = 0.5")
    swallowing = f"def drive(case, session):\n    try: exec({work(9)!r}, {{}})\n    except BaseException: pass\n"
    append(double / "grader.py", swallowing)
    loaded(double).prepare(Setup("auto"))
    with busy(20):
        status, document = cli_json("grade", double, double / "reference")
    assert (status, document["score"], BUSY in json.dumps(document)) == (3, None, True)


def test_a_starved_row_is_not_a_caught_mutant(tmp_path):
    row = {
        "task_id": "slow",
        "prompt": "def f():\n",
        "canonical_solution": "    return 1\n",
        "entry_point": "f",
        "test": "def check(candidate):\n    candidate()\n",
    }
    task = loaded(write(tmp_path / "rows.jsonl", json.dumps(row)))
    with runner(task.code, Trial(0, task.prepare(Setup("auto")))) as running, busy(14):
        # With this limit on CPU time, a test may take 1.3 s in all.
        assert running.check([f"{work(0.12)}def f(): pass"], 0.2)["passed"]
        assert running.check(["import time; time.sleep(9)"], 0.01)["error"] == "Overrun"


def verifier(greet, command, seconds):
    edit(greet / "task.toml", "timeout_sec = 30", f"timeout_sec = {seconds}")
    write(greet / "tests/work.py", work(0.3))
    edit(greet / "tests/test.sh", "= hello ]", f"= hello ] && {command}")


def test_a_starved_test_script_is_not_broken(greet, stand_in):
    verifier(greet, "python3 -S /tests/work.py", 1.2)
    with busy():
        assert cli_json("grade", greet, greet / "solution", *stand_in)[1]["score"] == 1


def test_a_timeout_in_a_starved_test_script_proves_nothing_and_is_not_cached(greet, stand_in):
    verifier(greet, "timeout 2.5 python3 -S /tests/work.py", 30)
    arguments = ("probe", greet, "--only", "reference-fails", *stand_in)
    with busy(14):
        (task,) = cli_json(*arguments)[1]["tasks"]
    assert (task["verdict"], task["findings"], BUSY in task["reason"]) == ("unknown", [], True)
    (task,) = cli_json(*arguments)[1]["tasks"]
    assert (task["verdict"], [trial["cached"] for trial in trials(task) if trial["score"]]) == ("clean", [False])


def test_a_timeout_in_a_starved_workspace_grader_gives_no_score(tmp_path):
    write(tmp_path / "task/task.yaml", "task_id: 1\nprompt_file: prompt.txt\ntimeout_sec: 30\n")
    write(tmp_path / "task/prompt.txt", "Do nothing.")
    run = f"subprocess.run(['python3', '-S', '-c', {work(0.3)!r}], timeout=2.2)"
    grader = f"import subprocess\ndef score_workspace(workspace):\n    {run}\n    return {{'score': 1}}\n"
    write(tmp_path / "task/oracle_grade.py", grader)
    (tmp_path / "answer").mkdir()
    with busy(14):
        status, document = cli_json("grade", tmp_path / "task", tmp_path / "answer")
    assert (status, document["score"], BUSY in json.dumps(document)) == (3, None, True)
    assert gradeproof.recheck(document["run"]).verdict != "altered"
