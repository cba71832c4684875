"""`verify --candidates`: programs of unknown correctness, of which only a refuted one accuses the grader."""

import json
import shutil

import pytest

import gradeproof
from gradeproof.commands.new import new_task
from gradeproof.util.errors import UsageError
from support import ROOT, append, cli, edit, write

CLAMPS = {
    "right.py": "return sorted([low, value, high])[1]",
    "strict.py": "assert low <= high and type(value) is int\n    return low if value < low else min(value, high)",
    "magic.py": "return 0 if value == 777 else min(max(value, low), high)",
    "lazy.py": "return low",
}
FEES = {
    "right": "return 25 * len(range(3, days))",
    "capped": "return 25 * max(0, days - 3) if days != 9 else 0",
    "lazy": "return 0",
}


def outcomes(task):
    return {each.name: each.outcome for each in task.outside}


def accused(task):
    return [name for each in task.findings if each.witness for name in (each.candidate, *each.others)]


def test_of_the_programs_with_full_marks_only_the_refuted_one_is_a_finding_and_it_can_be_pinned(no_engine, tmp_path):
    task = new_task(str(tmp_path / "clamp"), "function").path
    for name, body in CLAMPS.items():
        write(tmp_path / "programs" / name, f"def clamp(value, low, high):\n    {body}\n")
    write(tmp_path / "programs/reply.md", "I cannot do that.")
    report = gradeproof.verify(task, candidates=tmp_path / "programs", only=["blind-spot"], seeds=[1])
    (result,) = report.tasks
    assert outcomes(result) == {
        "right.py": "not refuted",
        "strict.py": "not refuted",
        "magic.py": "refuted",
        "lazy.py": "rejected",
        "reply.md": "unreadable",
    }
    assert (result.verdict, accused(result)) == ("flawed", ["magic.py"]) and "777" in result.findings[0].witness.input
    assert "3 with full marks: 1 refuted, 2 not refuted" in " ".join(result.coverage.checked)
    assert [pin.path.rpartition("/")[2] for pin in gradeproof.pin(report.run).pins] == ["pinned_magic_py"]


def harbor_trial(job, name, task, files):
    """Write a trial's folder as Harbor 0.26 does."""
    write(job / name / "config.json", json.dumps({"task": {"path": f"/elsewhere/{task}"}, "trial_name": name}))
    entry = {
        "source": "/app",
        "destination": "artifacts/app",
        "type": "directory",
        "status": "ok" if files else "empty",
    }
    write(job / name / "artifacts/manifest.json", json.dumps([entry]))
    for path, text in files.items():
        write(job / name / "artifacts/app" / path, text)


def test_a_harbor_job_serves_and_its_other_tasks_are_left_out(base, tmp_path):
    task = shutil.copytree(ROOT / "tests/tasks/greet", tmp_path / "fee")
    write(task / "instruction.md", "Write `fee(days)` in /app/fee.py: 25 for each day after the third.")
    write(task / "solution/solve.sh", "#!/bin/bash\necho 'def fee(days): return 25 * max(0, days - 3)' > /app/fee.py")
    test = "python3 -B -c 'from fee import fee; assert [fee(n) for n in (0, 2, 5, 20)] == [0, 0, 50, 425]'"
    edit(task / "tests/test.sh", '[ "$(cat /app/greeting.txt)" = hello ]', test)
    write(tmp_path / "job/config.json", '{"job_name": "job"}')
    for name, body in FEES.items():
        harbor_trial(tmp_path / "job", name, "fee", {"fee.py": f"def fee(days):\n    {body}\n"})
    harbor_trial(tmp_path / "job", "bare", "fee", {})
    harbor_trial(tmp_path / "job", "other", "greet", {"greeting.txt": "hello"})
    options = {"base_images": {"debian:bookworm-slim": base}, "only": ["blind-spot"]}
    report = gradeproof.verify(task, candidates=tmp_path / "job", **options)
    (result,) = report.tasks
    assert outcomes(result) == {"right": "not refuted", "capped": "suspected", "lazy": "rejected", "bare": "unreadable"}
    assert "capped" in accused(result) and "right" not in accused(result) and "artifacts" in " ".join(result.untried)
    (question,) = (finding.question for finding in result.findings if finding.candidate == "capped")
    assert "fee(9)" in question.text
    assert [ruling.proves for ruling in gradeproof.review(report.run, answers={question.id: "wrong"}).recorded] == [
        True
    ]


def test_a_correct_program_in_another_language_is_not_accused(no_engine, double, tmp_path):
    append(double / "grader.py", "def valid(case):\n    return type(case.data) is int and abs(case.data) < 10**6")
    shutil.copytree(double / "alternatives/shell", tmp_path / "programs/shell")
    shutil.copytree(ROOT / "tests/samples/pin-1/candidate", tmp_path / "programs/small")
    (result,) = gradeproof.verify(double, candidates=tmp_path / "programs", only=["blind-spot"]).tasks
    assert outcomes(result) == {"shell": "not refuted", "small": "refuted"}


def test_wrong_use_is_named(double, tmp_path):
    with pytest.raises(UsageError, match="is not a folder"):
        gradeproof.verify(double, candidates=tmp_path / "missing")
    write(tmp_path / "programs/a.txt", "")
    done = cli("verify", double, "--candidates", tmp_path / "programs")
    assert done.returncode == 2 and "has no candidate for double; a.txt" in done.stderr
