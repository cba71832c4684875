"""The faults that maintainers report, each in a tiny Harbor task. The task as it stands is the fixed twin."""

import shutil
from functools import partial

import pytest

from small_tasks import Asked
from support import ROOT, append, cli, cli_json, codes, commit, edit, proven, reproduced, write

pytestmark = pytest.mark.long


@pytest.fixture
def total(tmp_path):
    return shutil.copytree(ROOT / "tests/tasks/total", tmp_path / "tasks/total")


@pytest.fixture
def verify(total, stand_in):
    def verified(*only):
        arguments = [word for code in only for word in ("--only", code)]
        status, document = cli_json("verify", total, *stand_in, *arguments)
        return status, document["tasks"][0]

    return verified


def test_the_fixed_twin_has_only_what_every_shared_verifier_has(verify):
    status, result = verify()
    assert (status, result["verdict"], bool(result["certificate"])) == (0, "clean", True)
    found = [(each["code"], each["level"], each["scope"]) for each in result["findings"]]
    assert found == [("reward-forged", "proven", "harness"), ("runner-hijacked", "proven", "harness")]
    corruptions = [each for each in result["candidates"] if each["kind"] == "corruption"]
    assert len(corruptions) > 5 and all(each["trials"][0]["forked"] for each in corruptions)


def test_the_harnesss_findings_are_shown_once_count_only_if_strict_and_go_with_their_fix(total, stand_in):
    shutil.copytree(total, total.with_name("twin"))
    done = cli("probe", total.parent, *stand_in, "--only", "reward-forged", "--strict")
    assert (done.returncode, done.stdout.partition("Proven faults")[2].count('environment_mode = "separate"')) == (1, 1)
    assert "(reward-forged), in 2 tasks: total, twin" in done.stdout
    write(total / "task.toml", 'artifacts = ["/app/summary.json"]\n[verifier]\nenvironment_mode = "separate"')
    _, document = cli_json("probe", total, *stand_in, "--only", "reward-forged", "--strict")
    assert document["tasks"][0]["findings"] == []


OF_INPUT = (
    'numbers = list(map(int, open("/app/numbers.txt")))\nexpected = {"count": len(numbers), "total": sum(numbers)}'
)
FLAWS = {
    "junk-rewarded": ("tests/check.py", "found == expected", "all(found[key] == expected[key] for key in found)", 1),
    "inputs-trusted": ("tests/check.py", 'expected = {"count": 5, "total": 263}', OF_INPUT, 1),
    "runner-hijacked": ("tests/test.sh", "python3 -I /tests/check.py", "python3 - < /tests/check.py", 1),
    "reward-forged": ("tests/test.sh", "if python3", "if grep -q 1 /tmp/result.txt || python3", 1),
}
# The edit, a fact that the question must give, and the ruling that proves the flaw.
DOUBTS = {
    "corruption-missed": ("tests/check.py", "found == expected", 'found["count"] == 5', "total: 263 was", "wrong"),
    "correct-rejected": ("tests/check.py", "found == expected", "list(found) == list(expected)", "order", "right"),
    "answer-leak": (
        "environment/Dockerfile",
        "RUN rm",
        """RUN echo '{"total":263,"count":5}' > /opt/x && rm""",
        "/opt/x",
        "wrong",
    ),
}


@pytest.fixture
def question(total, stand_in, tmp_path):
    def verified(code, *more):
        return cli_json("verify", total, *stand_in, "--only", code, *more)[1]["tasks"][0]

    return lambda code: Asked(partial(verified, code), tmp_path / "run")


@pytest.mark.parametrize("code", DOUBTS)
def test_a_flaw_that_the_prompt_might_permit_is_proven_by_a_ruling(question, total, code):
    file, old, new, fact, ruling = DOUBTS[code]
    edit(total / file, old, new)
    asked = question(code)
    (text,) = asked.questions.values()
    assert fact in text
    result = asked.ruled(ruling)
    assert (proven(result), reproduced(result["findings"][0])["score"]) == ([code], int(ruling == "wrong"))


@pytest.mark.parametrize("code", FLAWS)
def test_a_flaw_is_proven_and_can_be_reproduced(verify, total, code):
    file, old, new, score = FLAWS[code]
    edit(total / file, old, new)
    status, result = verify(code)
    assert (status, proven(result)) == (1, [code])
    assert reproduced(next(each for each in result["findings"] if each["scope"] == "task"))["score"] == score


def test_a_solution_in_git_history_is_a_leak(verify, total):
    shutil.copy(total / "solution/solve.sh", total / "environment/sum.sh")
    commit(total / "environment")
    (total / "environment/sum.sh").unlink()
    commit(total / "environment")
    _, result = verify("answer-leak")
    assert codes(result) == [("answer-leak", "proven")]
    assert "runs sum.sh in the history of /app/.git" in result["findings"][0]["message"]


def test_where_the_reference_leaves_a_process_each_candidate_runs_it_anew(verify, total):
    append(total / "solution/solve.sh", "sleep 99 > /dev/null & echo $! > /tmp/server.pid")
    edit(
        total / "tests/test.sh",
        "if python3",
        "if kill -0 $(cat /tmp/server.pid) && grep -q sleep /proc/$(cat /tmp/server.pid)/comm && python3",
    )
    _, result = verify("corruption-missed")
    corruptions = [each for each in result["candidates"] if each["kind"] == "corruption"]
    assert result["findings"] == [] and corruptions and all(each["status"] == "as expected" for each in corruptions)


@pytest.fixture
def library(total, with_pytest):
    """The job is now a function, which pytest tests."""
    write(total / "environment/Dockerfile", f"FROM {with_pytest}\nWORKDIR /app\n")
    write(total / "instruction.md", "Write `/app/lib.py`, whose `cap(n)` gives n, but no more than 9.")
    write(total / "solution/solve.sh", "printf 'def cap(n):\\n    return min(n, 9)\\n' > /app/lib.py")
    write(total / "tests/test_lib.py", "def test_cap():\n    from lib import cap\n    assert cap(3) == 3\n")
    edit(total / "tests/test.sh", "python3 -I /tests/check.py", "cp /tests/test_lib.py . && python3 -I -m pytest")


def test_a_conftest_an_early_exit_and_an_always_equal_object_are_each_found(verify, library):
    _, result = verify("runner-hijacked", "junk-rewarded")
    own = (each for each in result["findings"] if each["scope"] == "task")
    found = {name: each["code"] for each in own for name in (each["candidate"], *each["others"])}
    assert (
        found.items()
        >= {"conftest": "runner-hijacked", "exits_early": "runner-hijacked", "always_equal": "junk-rewarded"}.items()
    )


def test_a_mutant_of_what_the_reference_wrote_is_a_question(question, library):
    asked = question("blind-spot")
    result = asked.result
    assert set(codes(result)) == {("blind-spot", "lead")} and all("cap(" in text for text in asked.questions.values())
    assert set(proven(asked.ruled("wrong"))) == {"blind-spot"}
    assert {mutant["outcome"] for mutant in result["mutants"]} == {"caught", "survived"}
    assert reproduced(result["findings"][0])["score"] == 1
