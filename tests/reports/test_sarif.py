"""results.sarif, and the line of a task that each finding is put on."""

import json
import shutil

import pytest

import gradeproof
from gradeproof.audit.places import with_places
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.findings import Place
from gradeproof.model.results import ProbeReport
from gradeproof.reports.pages import pages_in, write_pages
from reported import finding, question, task
from support import ROOT, edit, write

pytestmark = pytest.mark.quick


def written(folder, *tasks):
    folder.mkdir()
    write_pages(folder, ProbeReport(run=str(folder), tasks=tasks))
    document = json.loads((folder / "results.sarif").read_text())
    assert document["version"] == "2.1.0" and "results.sarif" in pages_in(folder)
    return document["runs"][0]


def place_of(result):
    (location,) = (each["physicalLocation"] for each in result["locations"])
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


def test_proofs_are_errors_and_questions_warnings_on_paths_from_the_top_of_the_repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(write(tmp_path / "tasks/notes", "").parent)
    inside, outside = Place(path=f"{tmp_path}/tasks/a b/test.sh", line=7), Place(path="/elsewhere/grader.py")
    found = [finding("answer-leak", place=inside, message="[a](//b) {0} \x1b"), question("blind-spot", place=outside)]
    unshown = [finding("flaky", level="lead"), finding("flaky", accepted="Meant."), finding("flaky", scope="harness")]
    run = written(tmp_path / "run", task("a", *found, *unshown), task("b", reason="no image"))
    proof, asked = run["results"]
    assert (proof["level"], place_of(proof)) == ("error", ("tasks/a%20b/test.sh", 7))
    assert (asked["level"], place_of(asked)) == ("warning", ("file:///elsewhere/grader.py", 1))
    assert r"\[a\](//b) {{0}} \\x1b" in proof["message"]["text"] and "asks/1" in asked["message"]["text"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    for key in ("shortDescription", "fullDescription", "help"):  # GitHub requires each.
        assert rules[proof["ruleId"]][key]["text"] and rules[asked["ruleId"]][key]["text"]
    assert "b got no verdict: no image" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_a_fingerprint_outlasts_a_move_and_a_ruling_and_differs_between_findings(tmp_path):
    def prints(name, *found):
        results = written(tmp_path / name, task("a", *found))["results"]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]

    before = prints("before", question("blind-spot", diff="@@ main.py:3 @@\n-a\n+b", place=Place(path="a", line=3)))
    after = prints("after", *(finding("blind-spot", diff=f"@@ main.py:9 @@\n-a\n+{new}") for new in "bbc"))
    assert after[0] == before[0] and len(set(after)) == 3


def test_an_audit_puts_a_finding_on_its_grader_and_a_grade_writes_no_sarif(no_engine, double, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edit(double / "grader.py", ", guard=True", "")
    gradeproof.probe(double, only=["noop"], out="run", jobs=1)
    (result,) = json.loads((tmp_path / "run/results.sarif").read_text())["runs"][0]["results"]
    assert (result["ruleId"], place_of(result)) == ("noop-rewarded", ("tasks/double/grader.py", 1))
    gradeproof.grade(double, double / "reference", out="run", jobs=1)
    assert not (tmp_path / "run/results.sarif").exists()


@pytest.mark.parametrize(
    ("code", "fields", "file", "line"),
    [
        ("blind-spot", {"diff": "@@ /app/total.py:1 @@\n-print(sum(rows))\n+print(0)"}, "solution/solve.sh", 3),
        ("blind-spot", {"diff": "@@ /app/total.py:1 @@\n-nowhere\n+:"}, "tests/check.py", None),
        ("runner-hijacked", {"message": "It plants /app/.venv/bin/activate."}, "tests/test.sh", 2),
        ("reward-forged", {}, "tests/test.sh", None),
        ("corruption-missed", {"message": "In /app/out.json:\n[0].count: 1 was changed to 2"}, "tests/check.py", 4),
        ("corruption-missed", {"message": "It empties /app/out.json."}, "tests/check.py", 2),
        ("correct-rejected", {"message": "FAILED check.py::test_count - assert"}, "tests/check.py", 3),
    ],
)
def test_a_finding_is_put_on_the_line_that_it_changes_or_that_names_it(tmp_path, code, fields, file, line):
    folder = shutil.copytree(ROOT / "tests/tasks/total", tmp_path / "total")
    write(folder / "solution/solve.sh", "cat > total.py <<END\nrows = [1]\nprint(sum(rows))\nEND")
    write(folder / "bugs/a/solve.sh", "print(sum(rows))")
    write(folder / "tests/test.sh", "cd /app\n. .venv/bin/activate\npytest")
    write(folder / "tests/check.py", '# out.json\ngot = read("out.json")\ndef test_count():\n    assert got["count"]')
    ref = find_task(folder)
    (placed,) = with_places(task("a", finding(code, **fields)), ref, load_task(ref).facts).findings
    assert (placed.place.path, placed.place.line) == (str(folder / file), line)


def test_a_row_and_a_reward_function_are_put_on_their_own_lines(tmp_path):
    row = {"prompt": "", "canonical_solution": "def f(n): return n", "entry_point": "f", "test": "assert f(1) == 1"}
    rows = write(tmp_path / "rows.jsonl", "\n".join(json.dumps(row | {"task_id": name}) for name in ("a/10", "a/1")))
    reward = write(tmp_path / "sums/reward.py", "import re\n\ndef score(reply, answer):\n    return 1")
    write(tmp_path / "sums/rows.jsonl", '{"prompt": "1+1", "answer": "2"}')
    write(tmp_path / "sums/reward.toml", 'function = "reward.py:score"\ndata = "rows.jsonl"')
    for where, file, line in ((rows / "a/1", rows, 2), (reward.parent, reward, 3)):
        ref = find_task(where)
        (placed,) = with_places(task("a", finding("junk-rewarded")), ref, load_task(ref).facts).findings
        assert placed.place == Place(path=str(file), line=line)
