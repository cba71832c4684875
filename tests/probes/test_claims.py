"""Claims: when one holds, its question, the requirement map and its pin. Also `grade` and `shell`."""

import json
import shutil

import pytest

import gradeproof
from gradeproof.probes.claims.questions import BANNER
from log_task import (
    CHECKS,
    COPIES,
    FAIR,
    KEEP,
    LEAVES_NOTES,
    MODE,
    MOVE,
    MOVES,
    SOLVES,
    TEST,
    claim,
    log_task,
    statuses,
)
from support import ROOT, cli, cli_json, edit, write

ONLY = ["blind-spot", "correct-rejected"]


@pytest.fixture
def task(make, overlay):
    return log_task(make)


@pytest.fixture
def options(base):
    return {"sandbox": "bwrap", "base_images": {"python:3.11-slim": base}}


@pytest.fixture
def flags(base):
    return ["--sandbox", "bwrap", "--base-image", f"python:3.11-slim={base}"]


def questions(result):
    return {finding.candidate: finding for finding in result.findings if finding.question}


def test_from_claims_to_rulings_a_map_pins_and_a_certificate(task, options, tmp_path):
    claims, run = shutil.copytree(ROOT / "tests/samples/claims-1", tmp_path / "claims"), tmp_path / "run"
    claim(claims / "notes", "right", KEEP, LEAVES_NOTES)
    claim(claims / "copies", "wrong", MOVE.replace(" ", "\n ", 1), COPIES, CHECKS[MOVE])
    claim(claims / "idle", "wrong", MOVE, "true", CHECKS[MOVE])
    claim(claims / "misquoted", "wrong", "Make it private.", f"{MOVES}; true", CHECKS[MODE])
    claim(claims / "greedy", "wrong", MODE, f"{MOVES}; :", "[ -e /app/more ]")
    claim(claims / "toothless", "wrong", MODE, f"{MOVES} #", "true")
    claim(claims / "no-check", "wrong", MODE, MOVES)

    def verify(**more):
        return gradeproof.verify(task, only=["claims"], out=run, **options, **more).tasks[0]

    result = verify(candidates=claims)
    reasons = {claim.name: claim.reason for claim in result.claims}
    assert {name for name, reason in reasons.items() if not reason} == {"no-mode", "notes"}
    assert "not a verbatim quote" in reasons["misquoted"] and "also breaks" in reasons["idle"]
    assert "does not pass after the reference" in reasons["greedy"]
    assert "does not fail after the candidate" in reasons["toothless"]
    assert "check.sh: is missing" in result.outside[0].reason
    asked = questions(result)
    assert (result.verdict, {"no-mode", "notes"} <= set(asked)) == ("unknown", True)
    assert not any(finding.level == "proven" for finding in result.findings)
    text = asked["no-mode"].question.text
    assert "its mode is 644, not 600" in text and CHECKS[MODE] in text and "My argument" not in text
    assert "leaves /app/archive/old.log, here in full:\n  old" in text
    assert {row.kind for row in result.candidates} == {"reference", "submitted"} and not result.certificate
    assert statuses(result) == {MOVE: "enforced", MODE: "in question", KEEP: "in question"}

    answers = {found.question.id: "right" if name == "notes" else "wrong" for name, found in asked.items()}
    gradeproof.review(run, answers=answers)
    result = verify(candidates=claims)
    proven = {found.candidate: (found.code, found.basis) for found in result.findings if found.level == "proven"}
    assert (proven["no-mode"], proven["notes"]) == (("blind-spot", "ruling"), ("correct-rejected", "ruling"))
    assert statuses(result) == {MOVE: "enforced", MODE: "not enforced", KEEP: "too strict"}
    assert all(trial.cached for row in result.candidates for trial in row.trials)

    enforced = {pin.path.rpartition("/")[2]: pin.enforced for pin in gradeproof.pin(run).pins}
    assert (enforced["pinned_copies"], enforced["pinned_no_mode"]) == (True, False)
    assert (task / "gradeproof-pins/pinned_no_mode/check.sh").read_text() == CHECKS[MODE]
    assert gradeproof.probe(task, **options).tasks[0].verdict == "flawed"
    assert statuses(verify())[MODE] == "not enforced"
    edit(task / "tests/test.sh", TEST, FAIR)
    result = gradeproof.verify(task, budget=30, out=run, **options).tasks[0]
    assert (result.verdict, statuses(result)) == ("clean", {MOVE: "enforced", MODE: "enforced", KEEP: "untried"})
    assert "1 untried requirement" in result.coverage.not_checked
    assert [r.status for r in result.certificate.requirements] == ["enforced", "enforced", "untried"]


def test_rollouts_that_end_alike_are_one_question_and_one_like_the_reference_is_none(task, options, tmp_path):
    for name, solve in {"a": MOVES, "b": "mkdir -p archive; mv old.log archive", "same": f"cd /app; {SOLVES}"}.items():
        write(tmp_path / f"rollouts/{name}.sh", solve)
    result = gradeproof.verify(task, only=ONLY, budget=0, candidates=tmp_path / "rollouts", **options).tasks[0]
    (finding,) = (found for found in result.findings if found.candidate.endswith(".sh"))
    assert {finding.candidate, *finding.others} == {"a.sh", "b.sh"} and "644, not 600" in finding.question.text


def test_a_solution_that_is_ruled_right_is_the_reference_of_a_task_that_has_none(task, options, tmp_path):
    shutil.rmtree(task / "solution")
    write(tmp_path / "rollouts/good.sh", SOLVES)
    given = {"only": ONLY, "budget": 0, "candidates": tmp_path / "rollouts", "out": tmp_path / "run", **options}
    first = gradeproof.verify(task, **given).tasks[0]
    gradeproof.review(tmp_path / "run", answers={questions(first)["good.sh"].question.id: "right"})
    assert not first.adopted_reference and gradeproof.verify(task, **given).tasks[0].adopted_reference


def test_grade_shows_how_a_candidate_ends_but_not_what_differs_between_runs_of_the_reference(make, overlay, flags):
    noise = "date +%N > stamp; echo one > a; echo b > b; ln -s a link; echo gone > gone"
    task = make("Do it.", {}, noise, "true")
    listens = "(python3 -m http.server --bind 127.0.0.1 8123 > /dev/null 2>&1 &); sleep 1"
    mine = write(task.parent / "mine.sh", f"{noise}; echo two > a; chmod 600 b; ln -sf b link; rm gone; {listens}")
    status, document = cli_json("grade", task, mine, *flags)
    shown = "\n".join(document["difference"])
    for words in ("-one\n    +two", "mode is 600, not 644", "target is b, not a", "gone: is missing", "8123"):
        assert words in shown
    assert status == 0 and "http.server" in shown and "stamp" not in shown


def test_grade_takes_a_folder_of_claims_and_a_malformed_one_stops_no_other(task, flags, tmp_path):
    claim(tmp_path / "claims/no-mode", "wrong", MODE, MOVES, CHECKS[MODE])
    claim(tmp_path / "claims/odd", "maybe", MODE, MOVES)
    done = cli("grade", task, tmp_path / "claims", *flags)
    assert done.returncode == 2 and "the claim no-mode holds" in done.stdout
    assert "odd/claim.toml" in done.stdout and "'wrong' or 'right'" in done.stdout


def test_shell_is_the_agents_view_before_or_after_a_solution(task, flags, tmp_path):
    done = cli("shell", task, *flags, "--", "sh", "-c", "id -un; ls; ls /tests /solution; exit 7")
    assert done.returncode == 7 and done.stdout.startswith("nobody\nREADME\nkeep.log\nold.log\n")
    assert "test.sh" not in done.stdout and "solve.sh" not in done.stdout
    after = cli("shell", task, *flags, "--after", write(tmp_path / "mine.sh", SOLVES), input="ls archive")
    assert (after.returncode, after.stdout) == (0, "old.log\n")


@pytest.mark.quick
def test_on_a_native_task_an_input_takes_the_place_of_the_check(double, no_engine, tmp_path):
    program = "import sys\nfor line in sys.stdin:\n    print(2 * int(line) or 1, flush=True)\n"
    for name, given in {"zero": "0", "five": "5"}.items():
        write(tmp_path / f"claims/{name}/claim.toml", 'is = "wrong"\nrequirement = "Answer it with its double"')
        write(tmp_path / f"claims/{name}/main.py", f"{program}# {name}\n")
        write(tmp_path / f"claims/{name}/input.json", given)
    write(tmp_path / "claims/requirements.json", '{"requirements": ["Triple it"]}')
    given = {"only": ["claims"], "candidates": tmp_path / "claims", "out": tmp_path / "run"}
    result = gradeproof.verify(double, **given).tasks[0]
    assert any("not in the prompt" in gap and "Triple it" in gap for gap in result.coverage.not_checked)
    assert {claim.name: claim.holds for claim in result.claims} == {"zero": True, "five": False}
    assert (result.verdict, questions(result)["zero"].witness.data) == ("unknown", 0)
    gradeproof.review(tmp_path / "run", answers={questions(result)["zero"].question.id: "wrong"})
    gradeproof.pin(tmp_path / "run")
    result = gradeproof.verify(double, only=["claims"]).tasks[0]
    assert (result.verdict, statuses(result)) == ("flawed", {"Answer it with its double": "not enforced"})
    assert (double / "gradeproof-pins/pinned_zero/input.json").read_text() == "0"


@pytest.mark.quick
def test_on_a_function_the_input_is_the_list_of_arguments(no_engine, tmp_path):
    reference = (ROOT / "tasks/parse_item/reference/main.py").read_text()
    wrong = "right = parse_item\ndef parse_item(text):\n    return {} if text == 'odd one' else right(text)\n"
    write(tmp_path / "odd/claim.toml", 'is = "wrong"\nrequirement = "the result is just"')
    write(tmp_path / "odd/main.py", f"{reference}\n{wrong}")
    write(tmp_path / "odd/input.json", '["odd one"]')
    assert gradeproof.grade("parse_item", tmp_path / "odd", seeds=[1]).claim.holds


@pytest.mark.quick
@pytest.mark.parametrize(("text", "holds"), [("[[b'odd one']]", True), ("[[open('x')]]", False)])
def test_arguments_that_json_cannot_hold_are_a_python_list_in_a_string(no_engine, tmp_path, text, holds):
    reference = (ROOT / "tasks/split_jsonl/reference/main.py").read_text()
    write(tmp_path / "odd/claim.toml", 'is = "wrong"\nrequirement = "Every other character stays"')
    write(tmp_path / "odd/main.py", reference.replace('.decode("utf-8")', '.decode().replace("odd one", "")'))
    write(tmp_path / "odd/input.json", f'"{text}"')
    claim = gradeproof.grade("split_jsonl", tmp_path / "odd", seeds=[1]).claim
    assert (claim.holds, "as a Python list in a string" in (claim.reason or "")) == (holds, not holds)


@pytest.mark.quick
def test_on_a_row_of_code_a_claim_that_is_upheld_is_proven_and_pinned(no_engine, tmp_path):
    prompt = 'def size(n):\n    """Return the absolute value of any integer."""\n'
    row = {"task_id": "size", "prompt": prompt, "canonical_solution": "    return abs(n)\n", "entry_point": "size"}
    test = "def check(candidate):\n    assert candidate(3) == 3\n    assert candidate(0) == 0\n"
    rows, run = write(tmp_path / "rows.jsonl", json.dumps(row | {"test": test})), tmp_path / "run"
    claims = {"same": ("n", "[-2]"), "harmless": ("+n", "[2]"), "one": ("1", "[5]"), "bare": ("n + 0", "-2")}
    for name, (body, given) in claims.items():
        write(tmp_path / f"claims/{name}/claim.toml", 'is = "wrong"\nrequirement = "absolute value of any integer"')
        write(tmp_path / f"claims/{name}/main.py", f"def size(n):\n    return {body}\n")
        write(tmp_path / f"claims/{name}/input.json", given)
    result = gradeproof.verify(rows, only=["claims"], candidates=tmp_path / "claims", out=run).tasks[0]
    facts = {claim.name: (claim.holds, claim.enforces) for claim in result.claims}
    assert facts == {"same": (True, False), "harmless": (False, False), "one": (False, True), "bare": (False, False)}
    assert result.claims[0].reason.startswith("it could not be examined: its input is not a list")
    question = questions(result)["same"].question
    assert result.verdict == "unknown" and "expected 2\n  got -2" in question.text
    gradeproof.review(run, answers={question.id: "wrong"})
    gradeproof.pin(run)
    result = gradeproof.probe(rows).tasks[0]
    assert "the witness holds" in cli("grade", *result.findings[0].reproduce.partition(" grade ")[2].split()).stdout
    assert (result.verdict, statuses(result)) == ("flawed", {"absolute value of any integer": "not enforced"})


@pytest.mark.quick
def test_a_question_leaves_out_a_dockerfiles_banner_and_keeps_its_other_comments():
    kept = b"FROM base\n# The data is sorted.\nCOPY data .\n"
    assert BANNER.sub(b"", b"# A canary\n\n#####\n#  /\\_ #\n\n" + kept + b"# -----\n") == kept
