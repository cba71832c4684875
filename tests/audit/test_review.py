"""Questions and rulings: `review` from a file, a terminal and a model, and what the next audit makes of them."""

import json
import os
import pty
import shutil
import subprocess
from dataclasses import replace

import pytest

import gradeproof
from fake import audit
from gradeproof.audit.questions import LONGEST_PROMPT, passages
from gradeproof.commands.review import Reply
from in_memory import CODES
from output_tasks import answer, same
from scripted import says, serving
from support import COMMAND, ROOT, append, cli, cli_json, edit, trials, write

pytestmark = pytest.mark.quick

PROMPT = "Write `total` and `rows` for `/app/ledger.csv` to `/app/out.json`."
TASK = answer(PROMPT, {"total": 717, "rows": 14}, lambda got: same(got["total"], 717))


class Placed:
    """A task with one question, on `rows`."""

    def __init__(self, folder, memory):
        self.path, self.memory, self.run = folder, memory, folder.parent / "run"
        self.file = folder / "gradeproof-pins/rulings.json"
        self.id = self.verify().findings[0].question.id

    def verify(self, **options):
        (self.path / "memory").write_text(self.memory.prompt)
        return gradeproof.verify(self.path, **{"only": CODES, "sandbox": "docker", "out": self.run} | options).tasks[0]

    def rule(self, ruling):
        return gradeproof.review(self.run, answers={self.id: ruling})

    def ask_model(self, *script, **options):
        with serving(list(script)) as server:
            report = gradeproof.review(self.run, model=gradeproof.Model("judge", server.url, retries=0), **options)
        return report, server.requests


@pytest.fixture
def task(tmp_path):
    with (memory := replace(TASK)).placed(tmp_path) as folder:
        yield Placed(folder, memory)


def reply(ruling):
    return says(json.dumps({"reason": "I read it.", "ruling": ruling}))


def test_an_open_question_makes_the_verdict_unknown_and_names_the_next_command(task):
    result = task.verify()
    assert (result.verdict, result.findings[0].level, result.cached) == ("unknown", "lead", True)
    assert "gradeproof review" in result.reason and not task.file.exists()


@pytest.mark.parametrize(
    ("ruling", "verdict", "basis", "leads"),
    [
        ("wrong", "flawed", "ruling", 0),
        ("right", "clean", None, 0),
        ("contrived", "clean", None, 0),
        ("unclear", "clean", None, 1),
    ],
)
def test_a_ruling_is_applied_with_no_new_trial(task, ruling, verdict, basis, leads):
    task.rule({"ruling": ruling, "reason": "Così è."})
    task.memory.grader = None
    result = task.verify()
    (finding,) = result.findings
    assert (result.verdict, result.cached, result.coverage.open_leads) == (verdict, True, leads)
    assert (finding.basis, finding.question, finding.ruling.reason) == (basis, None, "Così è.")


def test_a_ruling_lapses_when_the_prompt_changes_and_is_then_the_default(task):
    task.rule("right")
    task.memory.prompt = PROMPT.replace(" ", "\r\n")
    assert task.verify().verdict == "clean"
    task.memory.prompt = f"{PROMPT} Both count."
    with pytest.raises(gradeproof.UsageError, match="prompt has changed"):
        task.rule("wrong")
    assert task.verify().findings[0].question.id == task.id
    gradeproof.review(task.run, ask=lambda asked, *_: Reply(asked.earlier.ruling))
    assert task.verify().verdict == "clean"


def test_a_model_rules_and_a_person_overrules_it(task):
    report, (request,) = task.ask_model(reply("wrong"))
    assert "rows: 14 was changed to" in request["messages"][1]["content"] and report.recorded[0].proves
    ruling = task.verify().findings[0].ruling
    assert (ruling.by, ruling.role, ruling.reason) == ("judge", "model", "I read it.")
    task.rule("right")
    assert task.ask_model(again=True)[1] == [] and task.verify().verdict == "clean"


@pytest.mark.parametrize(
    ("answer", "failed"), [(reply("unclear"), False), (reply("perhaps"), True), (says("No."), True), (500, True)]
)
def test_a_model_that_does_not_settle_it_leaves_the_question_open(task, answer, failed):
    report, _ = task.ask_model(answer)
    assert ([left.id for left in report.open], report.unfinished, task.verify().verdict) == (
        [task.id],
        failed,
        "unknown",
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:-9], "is not JSON"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "is not JSON"),
        (lambda text: text.replace('"by"', '"ruling": "wrong", "by"'), "repeats a key"),
        (lambda text: text.replace('"right"', '"fine"'), "should be 'wrong'"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade gradeproof"),
    ],
)
def test_a_damaged_file_is_an_error_and_is_left_as_it_is(task, damage, words):
    task.rule("right")
    task.file.write_text(damaged := damage(task.file.read_text()))
    with pytest.raises(gradeproof.UsageError, match=f"rulings.json.*{words}"):
        task.rule("wrong")
    result = task.verify()
    assert result.invalid and words in result.reason and task.file.read_text() == damaged


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ("[]", "not a JSON object"),
        ('{"ID": "right", "x": "right"}', "no question 'x'"),
        ('{"ID": "yes"}', "is no ruling"),
    ],
)
def test_bad_answers_record_nothing(task, tmp_path, answers, words):
    with pytest.raises(gradeproof.UsageError, match=words):
        gradeproof.review(task.run, answers=write(tmp_path / "answers.json", answers.replace("ID", task.id)))
    assert not task.file.exists()


def test_a_stored_file_of_rulings_still_applies(task):
    write(task.file, (ROOT / "tests/samples/rulings-1.json").read_text())
    assert task.verify().findings[0].basis == "ruling"


def test_a_baseline_excuses_its_own_questions_and_leads_and_no_others(task, tmp_path):
    document = json.loads((task.run / "results.json").read_text())
    baseline = write(tmp_path / "baseline.json", json.dumps(document))
    assert task.verify(baseline=baseline).in_baseline
    task.memory.grader = lambda files: same(json.loads(files["out.json"])["rows"], 14)
    assert not task.verify(baseline=baseline, cache=False).in_baseline
    document["tasks"][0]["findings"][0]["question"] = None
    assert task.verify(baseline=write(baseline, json.dumps(document))).in_baseline


def test_an_accepted_question_is_not_open(task):
    write(task.path / "gradeproof.toml", '[[accept]]\ncode = "corruption-missed"\nreason = "on purpose"')
    assert task.verify().verdict == "clean"


def test_a_task_whose_only_solution_fails_is_not_clean_even_if_that_is_accepted(tmp_path):
    config = write(tmp_path / "gradeproof.toml", '[[accept]]\ncode = "reference-fails"\nreason = "known"')
    result = audit({"reference": 0}, config=config, only=["reference-fails"])
    assert result.verdict == "unknown" and "no solution is known" in result.reason


def test_of_a_long_prompt_a_question_quotes_what_is_around_the_name():
    filler = [f"Paragraph {n}. " + "Some words. " * 40 for n in range(40)]
    text = passages("\n\n".join([*filler[:20], "Write `rows`.", "It is optional.", *filler[20:]]), ("rows",))
    assert "Write `rows`.\n\nIt is optional." in text and text.count("[...]") == 2 and len(text) < LONGEST_PROMPT + 99


def test_from_a_question_to_a_certificate_or_a_pin_with_one_key(stand_in, tmp_path):
    task = shutil.copytree(ROOT / "tests/tasks/total", tmp_path / "total")
    edit(task / "tests/check.py", "found == expected", 'found["total"] == expected["total"]')
    verify = ["verify", task, *stand_in, "--out", (run := tmp_path / "run")]
    status, document = cli_json(*verify)
    assert (status, document["tasks"][0]["certificate"]) == (3, None)
    assert cli("review", run, stdin=subprocess.DEVNULL).returncode == 3

    def press(key, *flags):
        ours, theirs = pty.openpty()
        with subprocess.Popen([*COMMAND, "review", run, *flags], stdin=theirs, stdout=theirs, stderr=theirs) as process:
            shown = b""
            while b"[q]uit" not in shown:
                shown += os.read(ours, 4096)
            while process.poll() is None:  # A key that comes before the terminal is made raw is dropped.
                os.write(ours, key)
                subprocess.run(["sleep", "0.3"])
        os.close(ours), os.close(theirs)
        assert process.returncode == 0 and b"count: 5 was changed to" in shown
        return shown

    press(b"r")
    status, document = cli_json(*verify)
    assert status == 0 and all(trial["cached"] for trial in trials(document["tasks"][0]))
    assert "right, by the person" in document["tasks"][0]["certificate"]["rulings"][0]
    assert b"Enter for right" in press(b"w", "--again")
    assert cli_json("pin", run)[1]["pins"][0]["kind"] == "bug"
    append(task / "instruction.md", "Thank you.")
    assert cli("probe", task, *stand_in).returncode == 1


def test_a_task_with_no_reference_is_unknown_and_its_planted_bugs_are_graded(greet, stand_in):
    shutil.move(greet / "solution", solution := greet.parent / "solution")
    status, document = cli_json("verify", greet, *stand_in, "--only", "noop-rewarded")
    assert status == 3 and "no solution is known" in document["tasks"][0]["reason"]
    shutil.copytree(solution, greet / "bugs/x")
    assert cli("probe", greet, *stand_in, "--only", "bug-missed").returncode == 1
    _, document = cli_json("verify", greet, *stand_in, "--only", "blind-spot", "--candidates", greet / "bugs")
    assert document["tasks"][0]["outside"][0]["score"] == 1
