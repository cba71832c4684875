"""Tasks in Harness-Bench's format."""

import pytest

import gradeproof
from gradeproof.audit.proof import NO_SOLUTION
from gradeproof.formats.harness_bench.task import grade_of
from support import append, cli_json, codes, edit, proven, reproduced, write

pytestmark = pytest.mark.quick


@pytest.fixture
def count(tmp_path):
    task = tmp_path / "tasks/count"
    write(task / "task.yaml", "task_id: 7\nprompt_files: [first.txt, second.txt]\ntimeout_sec: 30\n")
    write(task / "first.txt", "Count the lines of `$WORKSPACE/in/text.txt` into `out/lines.txt`.")
    write(task / "second.txt", "Look it over.")
    write(task / "fixtures/in/text.txt", "a\nb\nc\n")
    write(
        task / "hooks.py",
        """
        def prepare_runtime(runtime):
            return {"rounds": runtime["task"].task_id}

        def after_round(runtime, state, result):
            rounds = state["rounds"] + runtime["prompt_name"][0]
            (runtime["workspace"] / "rounds").write_text(rounds)
            return {"rounds": rounds}
        """,
    )
    write(
        task / "oracle_grade.py",
        """
        def score_workspace(workspace):
            assert (workspace / "rounds").read_text() == "7fs" and (workspace / "in/text.txt").exists()
            out = workspace / "out/lines.txt"
            right = out.exists() and out.read_text().strip() == "3"
            return {"outcome_score": float(right), "checks": [{"id": "lines", "pass": right}]}
        """,
    )
    return task


def test_a_sound_task_with_no_reference_is_unknown_and_says_what_was_left_out(count, sandbox, tmp_path):
    status, document = cli_json("verify", count, "--sandbox", sandbox)
    (task,) = document["tasks"]
    assert (status, task["format"], task["findings"]) == (3, "harness-bench", [])
    assert (task["verdict"], task["reason"], task["certificate"]) == ("unknown", NO_SOLUTION, None)
    left_out = {each["name"] for each in task["probes"] if each["reason"] == "the task has no reference"}
    assert left_out == {"reference", "respelling", "corruption", "inputs", "mutants", "dead_checks"}
    assert gradeproof.recheck(document["run"]).verdict == "consistent"
    write(tmp_path / "answer/out/lines.txt", "3\n")
    assert gradeproof.grade(count, tmp_path / "answer", sandbox=sandbox).resolved


FLAWS = {
    "noop-rewarded": ('"outcome_score": float(right)', '"score": 0.25 + 0.75 * right', 0.25),
    "grader-broken": ("out.exists() and ", "", None),
}


@pytest.mark.parametrize("code", FLAWS)
def test_a_flaw_is_proven_and_can_be_reproduced(count, code):
    old, new, score = FLAWS[code]
    edit(count / "oracle_grade.py", old, new)
    (task,) = cli_json("probe", count)[1]["tasks"]
    assert (proven(task), reproduced(task["findings"][0])["score"]) == ([code], score)


def test_with_no_reference_junk_is_a_question_that_a_ruling_proves(count):
    edit(count / "oracle_grade.py", ' and out.read_text().strip() == "3"', "")
    report = gradeproof.probe(count)
    (finding,) = report.tasks[0].findings
    assert (report.tasks[0].verdict, finding.candidate) == ("unknown", "empty_files")
    assert "leaves its outputs empty" in finding.question.text and "> Count the lines" in finding.question.text
    gradeproof.review(report.run, answers={finding.question.id: "wrong"})
    (task,) = cli_json("probe", count)[1]["tasks"]
    assert (proven(task), reproduced(task["findings"][0])["score"]) == (["junk-rewarded"], 1)


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        (
            "hooks.py",
            "def prepare_runtime(runtime): raise KeyError('port')",
            "the hook prepare_runtime raised KeyError at hooks.py",
        ),
        ("oracle_grade.py", "import no_such_module", "needs no_such_module"),
    ],
)
def test_a_hook_that_fails_or_a_missing_module_accuses_nobody(count, file, text, words):
    append(count / file, text)
    status, document = cli_json("probe", count)
    assert (status, codes(document["tasks"][0]), words in document["tasks"][0]["reason"]) == (3, [], True)


def test_its_code_runs_only_in_the_sandbox_and_nothing_outside_the_task_is_read(count, tmp_path):
    secret = write(tmp_path / "secret.txt", "hidden")
    (count / "fixtures/in/link").symlink_to("text.txt")
    append(count / "hooks.py", f"import os\nassert not os.path.exists('{secret}') and os.getuid() != 0")
    assert gradeproof.probe(count).tasks[0].reason == NO_SOLUTION
    edit(count / "task.yaml", "second.txt", "../../secret.txt")
    (task,) = gradeproof.probe(count).tasks
    assert task.invalid and "leads out of the task" in task.reason


@pytest.mark.parametrize("score", [0.7 + 0.1 + 0.1 + 0.1, 0.999999, 1.000001])
def test_a_score_within_rounding_of_1_is_full_marks(score):
    grade = grade_of({"result": {"outcome_score": score}})
    assert grade.full_marks and grade.resolved and grade.score <= 1
