"""A Terminal-Bench task is graded by its own script and its parser's rule, and the probes work on it."""

import os
import shutil
import subprocess
import tempfile

import pytest

import gradeproof
from gradeproof.code.steps import steps_of
from gradeproof.formats.terminal_bench.parsers import PARSERS
from gradeproof.util.files import write_folder
from support import ROOT, append, cli_json, edit, loaded, program, proven, reproduced, write

pytestmark = pytest.mark.quick

SUMMARY = "=========== short test summary info ===========\n"


@pytest.fixture
def shout(tmp_path):
    return shutil.copytree(ROOT / "tests/tasks/shout", tmp_path / "tasks/shout")


@pytest.mark.parametrize(
    ("parser", "output", "reward"),
    [
        ("pytest", f"{SUMMARY}PASSED t.py::a\nSKIPPED [1] t.py:3: why\nXFAIL t.py::b\n", 1),
        ("pytest", f"{SUMMARY}PASSED t.py::a\nFAILED t.py::b - assert 0\n", 0),
        ("pytest", f"{SUMMARY}PASSED t.py::a\nXPASS t.py::b\n", 0),
        ("pytest", f"{SUMMARY}ERROR t.py\n", 0),
        ("pytest", f"{SUMMARY}\x1b[31mFAILED\x1b[0m t.py::a\n", 0),
        ("pytest", "PASSED t.py::a\n1 passed\n", 0),
        ("pytest", f"FAILED t.py::a\n{SUMMARY}", 1),
        ("pytest", f"{SUMMARY}FAILED t.py::a - no\n{SUMMARY}PASSED t.py::b\n", 0),
        ("pytest", f"{SUMMARY}FAILED t.py::a - no\nPASSED other.py::a\n", 1),
        ("swebench", "SWEBench results starts here\nPASSED\nSWEBench results ends here\n", 1),
        ("swebench", "PASSED\n", 0),
        ("sweperf", "SWE-Perf results starts here\nFAILED\nSWE-Perf results ends here\n", 0),
        ("swelancer", "SWE Lancer success\n", 1),
        ("swelancer", "user_tool completed\n", 1),
        ("swelancer", "user_tool completed\nswe lancer failure\n", 0),
        ("mlebench", "ALL TESTS PASSED\n", 1),
    ],
)
def test_the_output_is_read_as_terminal_bench_reads_it(parser, output, reward):
    assert PARSERS[parser](output) == reward


@pytest.mark.parametrize(
    ("file", "old", "new", "invalid", "words"),
    [
        ("task.yaml", "instruction:", "prompt:", True, "instruction: is missing"),
        ("task.yaml", "60.0", "soon", True, "max_agent_timeout_sec: should be a valid number"),
        ("task.yaml", "pytest", "junit", False, "the parser junit"),
        ("docker-compose.yaml", "services:", "services:\n  db: {}", False, "several compose services (client, db)"),
        ("docker-compose.yaml", "command:", "x-command:", False, "the image's own command"),
        ("run-tests.sh", None, None, True, "run-tests.sh: is missing"),
    ],
)
def test_a_task_that_cannot_run_gets_its_own_reason(shout, file, old, new, invalid, words):
    if old:
        edit(shout / file, old, new)
    else:
        (shout / file).unlink()
    (result,) = gradeproof.probe(shout).tasks
    assert (result.verdict, result.invalid) == ("unknown", invalid)
    assert words in result.reason


def test_an_instruction_may_quote_the_keys_of_another_format(shout):
    edit(shout / "task.yaml", "difficulty", "  task_id: 7\ndifficulty")
    assert loaded(shout).facts.format == "terminal-bench"


def test_a_solution_yaml_is_typed_into_a_terminal(shout, tmp_path):
    program("tmux")
    (shout / "solution.sh").unlink()
    keys = f"""
        - {{command: "cd {tmp_path}; word='a  b'", block: true}}
        - {{command: 'cat > "$word"'}}
        - {{command: typed}}
        - {{command: C-d, append_enter: false}}
        - {{command: "echo $word >> a*b\\n", append_enter: false, block: true}}
    """
    # Ctrl-D means nothing until `cat` has the terminal.
    write(shout / "solution.yaml", keys.replace("""'cat > "$word"'""", """'cat > "$word"', min_timeout_sec: 1"""))
    write_folder(tmp_path / "solution", loaded(shout).facts.reference.files)
    with tempfile.TemporaryDirectory() as home:
        own_server = {"PATH": os.environ["PATH"], "HOME": home, "TMUX_TMPDIR": home, "SHELL": "/bin/bash"}
        try:
            done = subprocess.run(tmp_path / "solution/solve.sh", env=own_server, capture_output=True, text=True)
        finally:
            subprocess.run(["tmux", "kill-server"], env=own_server)
    assert (done.returncode, (tmp_path / "a  b").read_text()) == (0, "typed\na b\n")
    assert "typed" in done.stdout


def test_the_steps_of_a_solution_yaml_are_its_entries(shout):
    (shout / "solution.sh").unlink()
    write(shout / "solution.yaml", "[{command: chmod +x a, block: true}, {command: vi}]")
    script = loaded(shout).facts.reference.files[0].data.decode()
    steps = [script[step.start : step.end] for step in steps_of(script)]
    assert steps == ["enter 180 'chmod +x a' '; tmux wait -S done' Enter", "press 0 vi Enter"]


def test_the_scripts_get_the_images_user_and_root_and_each_its_bashrc(shout, base):
    dockerfile = (
        "RUN useradd -m agent && chown agent . && echo export A=1 | tee -a ~agent/.bashrc ~/.bashrc\nUSER agent"
    )
    append(shout / "Dockerfile", dockerfile)
    edit(shout / "solution.sh", "tr ", '[[ "$A $(id -un)" = "1 agent" ]] && tr ')
    edit(shout / "run-tests.sh", "python3", '[[ "$A $(id -un)" = "1 root" ]] && python3')
    assert gradeproof.grade(shout, shout, base_images={"debian:bookworm-slim": base}).score == 1


def test_the_probes_prove_a_forged_summary_and_a_missed_bug(shout, stand_in):
    edit(shout / "run-tests.sh", "python3 -I $TEST_DIR/check.py", "PYTHONPATH=. python3 $TEST_DIR/check.py")
    write(shout / "bugs/one_line/solution.sh", "echo OTTER HERON BADGER > loud.txt")
    status, document = cli_json("probe", shout, *stand_in, "--only", "runner-hijacked", "--only", "bug-missed")
    (task,) = document["tasks"]
    assert (status, sorted(proven(task))) == (1, ["bug-missed", "runner-hijacked"])
    assert "task.toml" not in str(task["findings"])
    assert reproduced(next(each for each in task["findings"] if each["code"] == "runner-hijacked"))["score"] == 1
