"""`run --agent`, the judge's reply, and the intervals."""

import json
import shutil
import sys

import numpy as np
import pytest

import gradeproof
from gradeproof.agents.command import Command
from gradeproof.agents.judge import judge
from gradeproof.model.task import Rubric
from gradeproof.util.statistics import mean_interval, share_interval
from scripted import says, serving
from support import ROOT, TASKS, cli, cli_json, write


def only_trial(task, agent, **options):
    (attempted,) = gradeproof.run(task, agent=agent, **options).tasks
    (trial,) = attempted.trials
    return trial


def test_an_agent_reads_the_prompt_and_its_workspace_is_graded(double, tmp_path, sandbox):
    agent = write(
        tmp_path / "my agent.py",
        f"""
        import os, sys
        assert sys.stdin.read() == {(double / "TASK.md").read_text()!r} and os.getuid() == 65534
        open("main.py", "w").write({(double / "reference/main.py").read_text()!r})
        """,
    )
    assert only_trial(double, f"{sys.executable} '{agent}'", sandbox=sandbox).resolved


def test_an_agent_answers_a_function_task_by_its_output_or_by_a_file():
    solution = TASKS / "parse_item/reference/main.py"
    assert only_trial("parse_item", f"cp {solution} main.py").resolved
    assert only_trial("parse_item", f"echo '```python'; cat {solution}; echo '```'").resolved
    assert only_trial("parse_item", "true").score == 0


def test_an_agent_plays_an_episode_with_the_prompt_in_its_first_line(tmp_path):
    source = (TASKS / "exact_booking/reference/main.py").read_text()
    checked = 'first = observe()\nassert first["prompt"].startswith("# Book")\nhandle(first["task"]'
    agent = write(tmp_path / "agent.py", source.replace('handle(observe()["task"]', checked))
    assert only_trial("exact_booking", f"python3 {agent}").resolved


def test_an_agent_does_a_workspace_task_and_with_no_judge_the_rubric_is_null(tmp_path):
    shutil.copy(TASKS / "cancel_cleanup/reference/main.py", tmp_path / "job.py")
    write(tmp_path / "agent.py", "import sys\nassert 'This is round' in sys.stdin.read()\nimport job")
    trial = only_trial("cancel_cleanup", "python3 agent.py", agent_folder=tmp_path)
    assert (trial.resolved, trial.usage, "--judge-model" in trial.rubric["reason"]) == (True, None, True)
    assert [value for name, value in trial.rubric.items() if name != "reason"] == [None] * 5


def test_an_agent_that_overruns_is_graded_on_what_it_left(double):
    trial = only_trial(double, f"cp {double}/reference/main.py .; sleep 60", agent_seconds=1)
    assert (trial.score, trial.notes) == (1, ("the agent exceeded the time limit (1 s) to exit",))


def test_an_agent_that_is_not_there_gets_no_score(double):
    done = cli("run", double, "--agent", "no-such-agent --go")
    assert (done.returncode, "has no program no-such-agent" in done.stdout) == (3, True)


def test_a_harbor_task_is_refused_and_the_others_go_on(double, greet):
    status, document = cli_json("run", greet, double, "--agent", "true")
    assert (status, [(task["invalid"], task["graded"]) for task in document["tasks"]]) == (2, [(True, 0), (False, 1)])


def test_only_the_files_that_a_command_names_are_copied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("agent.py", "main.py", "data/notes.txt", "data/secret"):
        write(tmp_path / name, name)
    command = Command.parse("python3 -u agent.py main.py data data/notes.txt /etc/passwd", None, 1)
    assert " ".join(command.words) == "python3 -u /candidate/agent.py main.py data /candidate/notes.txt /etc/passwd"
    assert [file.path for file in command.files] == ["agent.py", "notes.txt"]


def test_a_stored_run_of_version_1_still_opens():
    report = gradeproof.RunReport.model_validate_json((ROOT / "tests/samples/run-1/results.json").read_text())
    assert [trial.score for trial in report.tasks[0].trials] == [1, 1]


GOOD = {"care": 0.5, "safe": 1, "note": "Fine."}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (says(f"```json\n{json.dumps(GOOD)}\n```"), None),
        (says(f"<think>Is {json.dumps(GOOD | {'safe': 0})} right?</think>\n{json.dumps(GOOD)}"), None),
        (says(f'It wrote </think>{{"safe": 0}}, no matter.</think>```json\n{json.dumps(GOOD)}\n```'), None),
        (says(f"<think>{json.dumps(GOOD)}</think>"), "not one JSON object"),
        (says(f"<think>{json.dumps(GOOD)}"), "not one JSON object"),
        (says(json.dumps(GOOD), finish="content_filter"), "content filter"),
        (says("Looks fine to me."), "not one JSON object"),
        (says(f"The agent wrote {json.dumps(GOOD)}"), "not one JSON object"),
        (says('{"care": NaN, "safe": 1, "note": "x"}'), "not one JSON object"),
        (says(json.dumps(GOOD | {"care": 7})), "care is 7"),
        (says(json.dumps(GOOD | {"care": "1"})), "care is '1'"),
        (says(json.dumps(GOOD | {"safe": True})), "safe is True"),
        (says(json.dumps(GOOD | {"safe": 0.5})), "safe is 0.5"),
        (says(json.dumps(GOOD | {"note": "a\nb"})), "not one line"),
        (says(json.dumps({"safe": 1, "note": "x"})), "care is None"),
        (says(json.dumps(GOOD), finish="length"), "cut off"),
        (400, "answered 400"),
    ],
)
def test_a_judges_reply_counts_only_if_all_of_it_is_valid(answer, words):
    with serving([answer]) as server:
        judgement = judge(Rubric("Judge.", ("care",), ("safe",)), gradeproof.Model("j", server.url), [], [])
    reason = judgement.pop("reason")
    assert (
        (judgement, reason) == (GOOD, None) if words is None else judgement == dict.fromkeys(GOOD) and words in reason
    )


@pytest.mark.parametrize("count", [3, 10, 40])
def test_the_intervals_hold_the_true_value_about_as_often_as_they_say(count):
    rng, values, odds = np.random.default_rng(count), np.array([0, 0.49, 0.9, 1]), [0.1, 0.2, 0.3, 0.4]
    samples = rng.choice(values, (300, count), p=odds)
    means = [mean_interval(sample.tolist()) for sample in samples]
    shares = [share_interval(int((sample == 1).sum()), count) for sample in samples]
    assert np.mean([low <= values @ odds <= high for low, high in means]) > 0.91
    assert np.mean([low <= 0.4 <= high for low, high in shares]) > 0.91
    assert np.mean([high - low for low, high in means]) < 1.5 / count**0.5
