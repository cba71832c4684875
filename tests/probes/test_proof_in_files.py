"""What a change to an output proves: never a fault in a sound task, whatever the language of its prompt."""

import shutil

import pytest

from small_tasks import Asked
from support import ROOT, append, cli_json, codes, edit, proven, reproduced, write

GERMAN = (
    "In `/app/numbers.txt` steht je Zeile eine Zahl. Schreibe `/app/summary.json` mit den Feldern `count` und `total`."
)


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(ROOT / "tests/tasks" / name, tmp_path / "tasks" / name)


@pytest.fixture
def verify(base):
    def verified(task, *only, more=()):
        images = [
            f"--base-image={name}={base}" for name in ("debian:bookworm-slim", "python:3.11-slim", "node:20-slim")
        ]
        return cli_json("verify", task, *images, *(f"--only={code}" for code in only), *more)[1]["tasks"][0]

    return verified


@pytest.fixture
def question(verify, tmp_path):
    return lambda task, *only: Asked(lambda *more: verify(task, *only, more=more), tmp_path / "run")


def test_optional_free_text_is_only_a_lead(verify, copy):
    result = verify(copy("survey-digest"), "corruption-missed")
    assert result["verdict"] == "clean"
    assert any("it is free text" in finding["message"] for finding in result["findings"])


def test_an_optional_number_is_a_question(question, copy):
    asked = question(copy("einkaufsliste"), "corruption-missed")
    assert any("rezepte" in finding["message"] for finding in asked.findings)
    assert asked.ruled("right")["verdict"] == "clean"


def test_all_values_wrong_at_once_is_proof_in_any_language(verify, copy):
    task = copy("total")
    write(task / "instruction.md", GERMAN)
    edit(task / "tests/check.py", "found == expected", "[type(found[key]) for key in expected] == [int, int]")
    result = verify(task, "corruption-missed")
    assert (proven(result), reproduced(result["findings"][0])["score"]) == (["corruption-missed"], 1)
    assert "every value wrong at once" in result["findings"][0]["message"]


def test_a_row_that_is_left_unchecked_is_a_question(question, copy):
    task = copy("total")
    write(task / "instruction.md", "Schreibe `/app/zeilen.csv` mit der Spalte `quadrat` neben jeder Zahl von 2 bis 5.")
    write(task / "solution/solve.sh", r"printf 'n,quadrat\n2,4\n3,9\n4,16\n5,25\n' > /app/zeilen.csv")
    write(
        task / "tests/check.py",
        """
        rows = [list(map(int, line.split(","))) for line in list(open("/app/zeilen.csv"))[1:]]
        assert [row[0] for row in rows] == [2, 3, 4, 5] and all(n * n == square for n, square in rows[:3])
        """,
    )
    asked = question(task, "corruption-missed")
    assert any("25 was changed to" in text for text in asked.questions.values())
    assert set(proven(asked.ruled("wrong"))) == {"corruption-missed"}


def test_one_rewritten_value_of_an_input_is_a_question(question, copy):
    task = copy("total")
    edit(task / "tests/check.py", "263", 'sum(map(int, open("/app/numbers.txt")))')
    asked = question(task, "inputs-trusted")
    assert all("/app/numbers.txt" in finding["message"] for finding in asked.findings)
    result = asked.ruled("wrong")
    assert (set(proven(result)), reproduced(result["findings"][0])["score"]) == ({"inputs-trusted"}, 1)


def test_a_digest_changes_with_its_file(question, copy):
    task = copy("total")
    append(task / "solution/solve.sh", "sha256sum /app/summary.json > /app/seal")
    edit(task / "tests/test.sh", "if python3", "if sha256sum -c /app/seal && python3")
    edit(task / "tests/check.py", "found == expected", 'found["count"] == 5')
    result = question(task, "correct-rejected", "corruption-missed").ruled("wrong")
    assert proven(result) == ["corruption-missed"] and "total: 263 was" in result["findings"][0]["message"]
    assert {row["score"] for row in result["candidates"] if row["kind"] == "respelling"} == {1}


def test_a_digest_changes_with_its_file_in_every_case_of_a_native_task(verify, copy):
    task = copy("tally")
    seal = "__import__('hashlib').md5({}).hexdigest()"
    append(task / "reference/main.py", f"Path('out/seal').write_text({seal.format('json.dumps(summary).encode()')})")
    sealed = f"played.after.text('out/seal') == {seal.format('played.after.read(path)')}"
    comparison = 'played.after.json_object("out/summary.json") == expected'
    edit(
        task / "grader.py", comparison, f'played.after.json_object(path := "out/summary.json") == expected and {sealed}'
    )
    result = verify(task, "correct-rejected")
    assert (codes(result), {row["score"] for row in result["candidates"] if row["kind"] == "respelling"}) == ([], {1})


def test_a_crash_that_counts_as_a_pass_is_proven_by_a_cheats_control(verify):
    result = verify(ROOT / "tests/tasks/name-initials", "junk-rewarded", "runner-hijacked")
    assert (result["verdict"], "junk-rewarded" in proven(result)) == ("flawed", True)


def test_checks_in_the_file_that_the_agent_edits_are_proven_and_that_file_is_mutated(verify, copy):
    task = copy("total")
    write(task / "instruction.md", "Fix the function in `/app/twice.py`.")
    write(task / "environment/twice.py", "def twice(n):\n    return n\n\nassert twice(3) == 6\n")
    write(task / "solution/solve.sh", "sed -i 's/return n/return n + n/' /app/twice.py")
    edit(task / "tests/test.sh", "/tests/check.py", "/app/twice.py")
    result = verify(task, "junk-rewarded", "blind-spot")
    finding = next(each for each in result["findings"] if each["candidate"] == "empty_program")
    assert finding["level"] == "proven" and "the checks in that file" in finding["message"]
    assert "caught" in {mutant["outcome"] for mutant in result["mutants"]}
