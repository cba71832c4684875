"""The warm grader, and how a reply becomes a candidate."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gradeproof
from gradeproof import NoScoreError, UsageError, WarmGrader
from gradeproof.code.replies import candidate_from_reply
from support import TASKS, append, cli, eventually, running

SOURCE = (TASKS / "split_jsonl/reference/main.py").read_text()
SLOPPY = SOURCE.replace('"utf-8"', '"utf-8-sig"')


def fenced(source):
    return f"```python\n{source}\n```"


@pytest.fixture(scope="module")
def grader():
    with WarmGrader("split_jsonl", if_null="raise") as warm:
        yield warm


def test_many_threads_each_get_their_own_grade(grader):
    replies = [fenced(SOURCE), fenced(SLOPPY), "No code."] * 8
    with ThreadPoolExecutor(8) as threads:
        grades = list(threads.map(lambda pair: grader.grade(reply=pair[1], seed=pair[0] % 2), enumerate(replies)))
    assert [(g.seed, g.resolved, g.reward > 0) for g in grades] == [(n % 2, n % 3 == 0, n % 3 < 2) for n in range(24)]


def test_a_right_reply_with_its_keys_in_another_order_vouches_for_no_wrong_one():
    right = (TASKS / "parse_item/reference/main.py").read_text()
    wrong = right.replace("else 3", "else 4")  # Its replies are just as long.
    with WarmGrader("parse_item", if_null="raise", jobs=1) as warm:
        assert [warm.grade(reply=fenced(source)).resolved for source in (right, wrong) * 2] == [True, False] * 2


def test_the_async_form_agrees_with_the_command(grader, tmp_path):
    (tmp_path / "main.py").write_text(SLOPPY)

    async def both():
        return await asyncio.gather(grader.agrade(reply=fenced(SLOPPY), seed=4), grader.agrade(folder=tmp_path, seed=4))

    cold = gradeproof.grade("split_jsonl", tmp_path / "main.py", seeds=[4])
    assert [(g.score, g.checks) for g in asyncio.run(both())] == [(cold.score, cold.checks)] * 2


def test_nothing_of_one_candidate_reaches_the_next(sandbox):
    folders = ["/tmp", "/state", "/workspace", "/dev/shm", "/candidate"]
    leaves = f"""
import os, subprocess
for folder in {folders}:
    open(folder + "/left", "w").close()
    os.chmod(folder, 0o500)
subprocess.Popen(["sleep", "987.654"], start_new_session=True)
"""
    looks = f"""
import os
assert not any(os.path.exists(folder + "/left") or not os.access(folder, os.W_OK) for folder in {folders})
assert sorted(int(name) for name in os.listdir("/proc") if name.isdigit()) == [1, os.getpid()]
"""
    with WarmGrader("split_jsonl", if_null="raise", jobs=1, sandbox=sandbox) as warm:
        assert warm.grade(reply=fenced(leaves + SOURCE)).resolved
        assert not running("987.654")
        assert warm.grade(reply=fenced(looks + SOURCE)).resolved


def test_a_null_score_becomes_what_the_caller_chose(double):
    append(double / "grader.py", "def judge(case, journal):\n    raise RuntimeError('oops')")
    for choice in (None, -1.0):
        with WarmGrader(double, if_null=choice, jobs=1) as warm:
            graded = warm.grade(folder=double / "reference")
        assert (graded.reward, graded.score, graded.fault, "oops" in graded.reason) == (choice, None, "grader", True)
    with WarmGrader(double, if_null="raise", jobs=1) as warm, pytest.raises(NoScoreError, match="oops"):
        warm.grade(folder=double / "reference")
    with pytest.raises(TypeError, match="if_null"):
        WarmGrader(double)


def children(pid):
    return [int(c) for path in Path(f"/proc/{pid}/task").glob("*/children") for c in path.read_text().split()]


def test_it_outlives_its_sandbox_and_its_worker_and_leaves_neither(double, bubblewrap):
    before = set(children(os.getpid()))
    with WarmGrader(double, if_null=None, jobs=1) as warm:
        for victim in (lambda worker: children(worker)[0], lambda worker: worker):
            assert warm.grade(folder=double / "reference").resolved
            (worker,) = set(children(os.getpid())) - before
            os.kill(pid := victim(worker), signal.SIGKILL)
            assert eventually(lambda pid=pid: ") Z" in Path(f"/proc/{pid}/stat").read_text())
            assert eventually(lambda pid=pid: len(os.listdir(f"/proc/{pid}/task")) == 1)
        assert warm.grade(folder=double / "reference").resolved
        for wrong, words in (
            ({"reply": "x"}, "not a function task"),
            ({}, "either"),
            ({"folder": ".", "seed": -1}, "seed"),
        ):
            with pytest.raises(UsageError, match=words):
                warm.grade(**wrong)
    assert set(children(os.getpid())) == before
    with pytest.raises(UsageError, match="closed"):
        warm.grade(folder=double / "reference")


@pytest.mark.parametrize(
    "reply",
    [
        "```python\nwrong\n```\nOr rather:\n```python\nx = 1\n```\nRun it:\n```sh\npython main.py\n```",
        "\ufeff```python\r\nx = 1\r\n```\r\n",
        "~~~py\nx = 1\n~~~",
        "```Python title=main.py\nx = 1\n",
        "1. Write this:\n\n    ```python\n    x = 1\n    ```\n",
        "<think>\nhm\n</think>\n```python3\nx = 1\n```",
        "````python\nx = 1\n````\n````text\n```python\nquoted\n```\n````",
        *(
            pytest.param(f"```python\nx = 0\n```\n{nested}\n\n```python\nx = 1\n```", id=f"after {name}")
            for name, nested in {
                "a list 10 deep": "".join(f"{'  ' * n}- item\n" for n in range(10)),
                "a list 200 deep": "".join(f"{'  ' * n}- item\n" for n in range(200)),
                "a quote 2000 deep": ">" * 2000,
            }.items()
        ),
        pytest.param(
            "".join(f"{'  ' * n}- a\n" for n in range(10))
            + "".join(f"{' ' * 20}{line}\n" for line in ("```py", "x = 1", "```")),
            id="in a deep list",
        ),
        "<think>\n```python\nx = 0\n```\nNo.</think>```python\nx = 1\n```",
        "<think>\r\nHm.</think> ```python\r\nx = 1\r\n```",
        "<think>\n```python\nx = 0\n```</think>```python\nx = 1\n```",
    ],
)
def test_the_last_python_block_counts(reply):
    assert [file.data for file in candidate_from_reply(reply).files] == [b"x = 1\n"]


def test_grade_takes_a_reply_as_a_file(tmp_path):
    (tmp_path / "reply.md").write_text(fenced(SOURCE), "utf-8-sig")
    assert cli("grade", "split_jsonl", tmp_path / "reply.md").returncode == 0
    (tmp_path / "reply.md").write_text(SOURCE)
    done = cli("grade", "split_jsonl", tmp_path / "reply.md")
    assert (done.returncode, "no fenced python block" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def split_jsonl(:", "SyntaxError"),
        ("import sys; sys.exit(0)", "SystemExit at main.py:1"),
        ("def other(): pass", "has no function split_jsonl"),
        ("def split_jsonl(c): yield 1", "<generator>"),
        ("def split_jsonl(c): return ['\\ud800']", "'\\ud800'"),
        ("def split_jsonl(c): return 10 ** 9000", "too large to show"),
        ("def split_jsonl(c):\n a = []; a.append(a); return a", "RecursionError"),
        ("class A(list):\n def __eq__(s, o): return True\ndef split_jsonl(c): return A()", "got      []"),
        ('import os\ndef split_jsonl(c): os.write(4, b\'[{"returned": {"dict": 1}}]\\n\')', "in place of one"),
        ("import ctypes\ndef split_jsonl(c): ctypes.string_at(0)", "signal 11"),
    ],
)
def test_a_function_that_gives_no_plain_answer_scores_0_with_the_cause(grader, source, words):
    graded = grader.grade(reply=fenced(source))
    assert (graded.score, words in graded.checks[0].detail) == (0, True), graded.checks[0].detail


def test_a_crash_costs_one_case_and_printing_and_reading_cost_none(grader):
    noisy = "import os, sys\nprint('x' * 10**6)\nsys.stdin.read()\n" + SOURCE.replace(
        "    *lines", "    print(text)\n    if '# ' in text:\n        os._exit(1)\n    *lines"
    )
    assert [c.id for c in grader.grade(reply=fenced(noisy)).checks if c.outcome != "pass"] == ["not_json/returns"]
