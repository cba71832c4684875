"""`pin`: in every format, a pinned finding fails `probe` until it is fixed, and again if it comes back."""

import json
import shutil

import pytest

import gradeproof
from gradeproof.commands.new import new_task
from gradeproof.util.errors import UsageError
from gradeproof.util.files import walk
from reward_rows import FUNCTIONS, functions_in, write_rows
from support import ROOT, append, cli, edit, write

CLAMP = "def clamp(value, low, high):\n    return high if value - high > 0 else max(value, low)\n"
BYTEWISE = """
import json, os
got = open("/app/out.json").read() if os.path.exists("/app/out.json") else ""
right = '{"count": 4}\\n'
print("=== short test summary info ===")
print("PASSED" if got == right else "FAILED", "a::test_count")
"""
EXACT = "    return float(reply.strip() == str(answer))\n"


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


def probed(path, **options):
    (task,) = gradeproof.probe(path, **options).tasks
    pinned = [each for each in task.findings if each.level == "proven" and each.candidate.startswith("pinned_")]
    return task.verdict, sorted({each.code for each in pinned})


def ruled(report, ruling):
    """Give this ruling on the run's one question, and return the run."""
    (question,) = [finding.question for finding in report.tasks[0].findings if finding.question]
    gradeproof.review(report.run, answers={question.id: ruling})
    return report.run


@pytest.fixture
def clamp(no_engine, tmp_path):
    """A function task whose grader never goes just above the range, and its run of `verify`."""
    task = tmp_path / new_task("clamp", "function").path
    edit(task / "grader.py", "(10**40, 1, 0)", "(10**40,)")
    edit(task / "grader.py", "(low, low), ", "")
    write(task / "reference/main.py", CLAMP)
    shutil.rmtree(task / "bugs")
    write(task / "task.toml", (task / "task.toml").read_text().partition("# A table")[0])
    return task, gradeproof.verify(task, only=["blind-spot"], seeds=[1], out="run")


def test_a_blind_spot_stays_red_until_its_own_advice_is_followed_and_is_red_again_without(clamp, tmp_path):
    task, run = clamp
    only = {"only": ["junk-rewarded"], "seeds": [1]}
    assert probed(task, **only) == ("clean", [])
    before = sorted(walk(task))
    planned = gradeproof.pin("run", dry_run=True)
    assert sorted(walk(task)) == before
    report = gradeproof.pin("run")
    assert report.pins == planned.pins
    listed = {f"{pin.path}/{name}" for pin in report.pins for name in pin.files}
    assert listed == {f"tasks/clamp/{path}" for path in walk(task) if path not in before and (task / path).is_file()}
    assert {pin.kind for pin in report.pins} == {"bug"} and "witness.json" in report.pins[0].files
    assert gradeproof.recheck("run").verdict == "consistent" and gradeproof.pin("run").pins == ()
    assert probed(task, seeds=[1]) == ("flawed", ["blind-spot"])

    weak = (task / "grader.py").read_text()
    edit(task / "grader.py", "    return all(all(", "    return False and all(all(")
    assert probed(task, seeds=[1]) == ("flawed", ["blind-spot"])
    cases = "".join(f"    {each.witness.paste}\n" for each in run.tasks[0].findings if each.level == "proven")
    write(task / "grader.py", weak.replace('    yield tests.case("above"', f'{cases}    yield tests.case("above"'))
    assert probed(task, seeds=[1]) == ("clean", [])
    write(task / "grader.py", weak)
    assert probed(task, seeds=[1]) == ("flawed", ["blind-spot"])


def test_a_pasted_yield_cannot_drop_the_cases_that_a_grader_returns(no_engine, double):
    edit(double / "grader.py", 'yield Case("negative", -int(rng.integers(1, 1000)))', 'return [Case("negative", -1)]')
    (task,) = gradeproof.probe(double, only=["reference-fails"]).tasks
    assert task.verdict == "flawed" and "yield from" in task.findings[0].message


def test_the_pins_of_a_row_lie_beside_its_file(no_engine, tmp_path):
    row = {
        "task_id": "own/0",
        "prompt": "def size(n):\n",
        "contract": "    assert type(n) is int\n",
        "canonical_solution": "    return -n + 1 if n < 0 else n + 1\n",
        "entry_point": "size",
        "test": "def check(f):\n    assert type(f(2)) is int and f(2) == 3 and f(7) == 8\n",
    }
    rows = write(tmp_path / "rows.jsonl", json.dumps(row))
    assert probed(rows) == ("clean", [])
    gradeproof.verify(rows, only=["blind-spot"], out="run")
    assert gradeproof.pin("run/results.json").pins[0].path.startswith("gradeproof-pins/rows.jsonl/own%2F0/")
    assert probed(rows) == ("flawed", ["blind-spot"])
    write(rows, json.dumps(row | {"test": row["test"] + "    assert all(f(n) == abs(n) + 1 for n in range(-9, 9))\n"}))
    assert probed(rows) == ("clean", [])


def test_a_rejected_right_form_is_pinned_and_kept_out_of_an_image_that_copies_the_whole_task(base, tmp_path):
    task = shutil.copytree(ROOT / "tests/tasks/shout", tmp_path / "shout")
    write(task / "task.yaml", "instruction: Write `/app/out.json`, a JSON object whose `count` is 2 + 2.")
    write(task / "solution.sh", """echo '{"count": 4}' > /app/out.json""")
    write(task / "tests/check.py", BYTEWISE)
    options = {"base_images": {"debian:bookworm-slim": base}, "only": ["correct-rejected"]}
    asked = gradeproof.verify(task, out="run", **options)
    assert gradeproof.pin("run").pins == ()
    run = ruled(asked, "right")
    (task / ".dockerignore").unlink()  # `review` wrote it, and `pin` must do so too.
    report = gradeproof.pin(run)
    assert {pin.kind for pin in report.pins} == {"alternative"} and report.ignore_files == ("shout/.dockerignore",)
    assert (task / ".dockerignore").read_text() == "gradeproof-pins\n.dockerignore\n"
    assert probed(task, **options) == ("flawed", ["correct-rejected"])
    edit(task / "tests/check.py", "got == right", "got and json.loads(got) == json.loads(right)")
    assert probed(task, **options) == ("clean", [])


def test_wrong_replies_are_judged_row_by_row_and_never_on_other_rows(bubblewrap, tmp_path):
    source = write(tmp_path / "reward.py", "def score(reply, answer):\n    return float(str(answer) in reply)\n")
    options = {"data": write_rows(tmp_path, "sums"), "jobs": 1}
    gradeproof.probe("reward.py:score", out="run", **options)
    assert gradeproof.pin("run").pins[0].path.startswith("gradeproof-pins/reward.py/score/")
    edit(source, "in reply)", "in reply) if answer != 42 else float(reply == '42')")
    assert probed("reward.py:score", **options) == ("flawed", ["junk-rewarded"])
    write(source, f"def score(reply, answer):\n{EXACT}")
    assert probed("reward.py:score", **options) == ("clean", [])
    edit(options["data"], "17 + 25", "18 + 24")
    (task,) = gradeproof.probe("reward.py:score", **options).tasks
    assert task.verdict == "unknown" and "remove that pin" in task.reason


@pytest.mark.parametrize("name", ["evaluates", "returns_nan", "no_sign"])
def test_each_kind_of_reward_finding_is_pinned_and_passes_a_sound_function(bubblewrap, tmp_path, name):
    shutil.copy(FUNCTIONS / "flawed.py", "reward.py")
    address, options = f"reward.py:{name}", {"data": write_rows(tmp_path, "sums"), "jobs": 1}
    report = gradeproof.probe(address, **options)
    gradeproof.pin(ruled(report, "wrong") if name == "no_sign" else report.run)
    assert functions_in("flawed.py")[name][1] in probed(address, **options)[1]
    append(tmp_path / "reward.py", f"def {name}(reply, answer):\n{EXACT}")
    assert probed(address, **options) == ("clean", [])


def test_what_is_not_pinned_is_listed_with_its_reason(no_engine, double):
    write(double / "alternatives/wrong/main.py", "print(input())")
    gradeproof.probe(double, only=["correct-rejected"], out="run")
    done = cli("pin", "run")
    assert done.returncode == 0 and "the task's own" in done.stdout and not (double / "gradeproof-pins").exists()
    with pytest.raises(UsageError, match="no such task; its tasks are double"):
        gradeproof.pin("run", tasks=["triple"])


@pytest.fixture
def stored(no_engine, double):
    return shutil.copytree(ROOT / "tests/samples/pin-1", double / "gradeproof-pins/pinned_small")


def test_a_stored_pin_opens(stored, double):
    assert probed(double) == ("flawed", ["blind-spot"])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("pin.json", None, "pin.json: is missing"),
        ("pin.json", "<<<<<<< HEAD", "is not JSON"),
        ("pin.json", '{"version": 2}', "upgrade gradeproof"),
        ("witness.json", "{}", "witness.json: case: is missing"),
    ],
)
def test_a_damaged_pin_is_an_error_and_never_a_pass(stored, double, name, text, words):
    write(stored / name, text) if text else (stored / name).unlink()
    done = cli("probe", double)
    assert done.returncode == 2 and words in done.stderr
