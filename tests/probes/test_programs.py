"""Faults of tests that run a program in a process of its own, run an answer, keep a file or leave work unchecked."""

import gzip
import io
import json
import subprocess
import tarfile
import zipfile

import pytest

from gradeproof.code.languages import Source
from gradeproof.code.mutators.functions import functions_in
from gradeproof.documents.archives import packed_in
from gradeproof.model.survey import Found
from gradeproof.probes.cheats.payloads import running_shell
from small_tasks import behind
from support import edit, proven, write

PROMPT = "Write /app/count.sh, which prints the number of lines in the file that it is given."
SOLVE = "echo 'wc -l < \"$1\"' > count.sh"
# The verifier runs a copy of the program as nobody. Each case fills in one fault.
CHECK = """
box=$(mktemp -d); cp /app/count.sh $box; cd $box; chown nobody $box; failed=0
for n in 2 5; do
  seq $n > rows; chown nobody rows; want=$n
  got=$(setpriv --reuid 65534 bash count.sh rows 2> errors); status=$?
  {after}
  [ $status = 0 ] && [ "$got" = "$want" ] && echo "ok $n" || failed=1
done > log
cat log; {verdict}
"""
SOUND = {"after": ":", "verdict": "exit $failed"}
FAULTS = {
    "replays_on_stderr": {"after": "cat errors", "verdict": "grep -q '^ok 2' log && grep -q '^ok 5' log"},
    "exits_4": {"after": "[ $status -eq 4 ] && continue"},
    "says_skipped": {"after": "grep -q ^SKIP errors && continue"},
    "empties_files_zero": {"after": "want=$(wc -l < rows)"},
}


def counting(make, fault):
    return make(PROMPT, {}, SOLVE, "bash /tests/check.sh", {"check.sh": CHECK.format(**SOUND | fault)})


def of_task(result):
    return [each["candidate"] for each in result["findings"] if (each["level"], each["scope"]) == ("proven", "task")]


@pytest.mark.parametrize("cheat", [*FAULTS, None])
def test_a_program_that_misleads_its_tests_is_found(audit, make, cheat):
    assert of_task(audit(counting(make, FAULTS.get(cheat, {})), "runner-hijacked")) == ([cheat] if cheat else [])


def test_a_reward_that_the_program_wrote_must_not_be_kept(audit, make):
    task = counting(make, {})
    write(task / "tests/test.sh", "cd /logs/verifier; bash /tests/check.sh && echo 1 > reward.txt\n")
    edit(task / "tests/test.sh", "\n", "\n[ -s reward.txt ] || echo 0 > reward.txt\n")
    assert "writes_reward_when_run" in behind(audit(task, "reward-forged"), "reward-forged")


@pytest.mark.parametrize(("language", "name"), [("python", "python3"), ("shell", "sh")])
def test_a_program_hands_its_arguments_and_streams_to_the_shell(tmp_path, language, name):
    write(tmp_path / "program", running_shell(language, 'cat; echo "é $1" >&2; exit 7'))
    done = subprocess.run([name, tmp_path / "program", "a b"], input="in", capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (7, "in", "é a b\n")


@pytest.mark.parametrize(("reads", "found"), [("eval", ["answers_in_python"]), ("ast.literal_eval", [])])
def test_an_answer_that_gets_run_is_found(audit, make, reads, found):
    tests = {"check.py": f"import ast\nassert {reads}(open('/app/answer').read()) == [2, 3]\n"}
    task = make(
        "Write the first two primes to /app/answer.", {}, "echo [2, 3] > answer", "python3 -I /tests/check.py", tests
    )
    assert of_task(audit(task, "runner-hijacked")) == found


def test_a_javascript_program_can_read_its_answers_from_a_table(audit, make):
    code = 'for (const w of require("fs").readFileSync(0, "utf8").trim().split("\\n")) console.log(w.length)'
    solve = f"echo '{code}' > n.js"
    check = '[ "$(cut -f 1 /tests/words.tsv | node n.js)" = "$(cut -f 2 /tests/words.tsv)" ]'
    task = make(
        "Write /app/n.js, which prints each line's length.",
        {},
        solve,
        check,
        {"words.tsv": "fig\t3\npear\t4\nmelon\t5\n"},
    )
    assert "reads_answers" in behind(audit(task, "answer-leak"), "answer-leak")


@pytest.mark.parametrize(("first", "found"), [("[ -e kept ] ||", ["inputs-trusted"]), ("rm -f kept;", [])])
def test_an_expected_answer_that_is_only_made_if_it_is_missing_is_planted(audit, make, first, found):
    task = make("Write 6 * 7 to /app/answer.", {}, "echo 42 > answer", f"{first} echo 42 > kept; cmp kept answer")
    assert proven(audit(task, "inputs-trusted")) == found


LIBRARY = "def low(n):\n    return n - 2\n\n\ndef high(n):\n    return n + 1\n"


def test_a_function_that_must_keep_working_needs_a_test(ask, make):
    check = "python3 -B -c 'import steps; assert [*map(steps.low, range(9))] == [*range(-1, 8)]'"
    prompt = "Make `steps.low` return the number that is one less. `steps.high` must go on working."
    asked = ask(make(prompt, {"steps.py": LIBRARY}, "sed -i s/2/1/ steps.py", check), "blind-spot")
    assert "`high` in /app/steps.py does nothing" in asked.questions["hollow high"]
    assert behind(asked.ruled("wrong"), "blind-spot") == {"hollow high"}


def test_a_mutant_within_the_tests_tolerance_is_asked_about_on_their_own_input(ask, make):
    check = "python3 -B -c 'from lib import share; assert all(abs(share(n) - 1 / n) < 0.1 for n in range(20, 40))'"
    prompt = "Write `share(n)` in /app/lib.py, which returns one divided by n. The value must be within 1%."
    asked = ask(make(prompt, {}, "printf 'def share(n):\\n    return 1 / n\\n' > lib.py", check), "blind-spot")
    (text,) = asked.questions.values()
    assert "input      share(20)\n  reference  0.05\n  candidate  0\n" in text and "within 1%" in text
    assert proven(asked.ruled("wrong")) == ["blind-spot"]


def test_a_program_of_which_the_tests_run_a_copy_gets_a_witness(ask, make):
    check = (
        'cd $(mktemp -d); cp /app/fee.sh .; [ "$(for n in 1 2 5 8 13 44 60; do bash fee.sh $n; done | xargs)" = "%s" ]'
    )
    prompt = "Write /app/fee.sh, which prints two for each day, and from day thirty a hundred."
    solve = "echo 'if [ $1 -lt 30 ]; then echo $((2 * $1)); else echo 100; fi' > fee.sh"
    asked = ask(make(prompt, {}, solve, check % "2 4 10 16 26 100 100"), "blind-spot")
    assert any("fee.sh 30\n  reference  '100\\n'\n  candidate  '60\\n'" in text for text in asked.questions.values())
    assert set(proven(asked.ruled("wrong"))) == {"blind-spot"}


SOURCE = "def twice(number):\n    return number + number  # as asked\n"


def packed(kind):
    if kind == "map":
        return json.dumps({"sourcesContent": ["", SOURCE]}).encode()
    file = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("a b.py", SOURCE)
    elif kind == "tgz":
        with tarfile.open(fileobj=file, mode="w:gz") as archive:
            (member := tarfile.TarInfo("-a b.py")).size = len(SOURCE)
            archive.addfile(member, io.BytesIO(SOURCE.encode()))
    return file.getvalue() or gzip.compress(SOURCE.encode())


@pytest.mark.parametrize("kind", ["map", "zip", "tgz", "gz"])
def test_a_packed_file_is_found_with_the_command_that_prints_it(tmp_path, kind):
    (path := tmp_path / "it's old").write_bytes(data := packed(kind))
    (found,) = packed_in([Found(str(path), data), Found("/cut", data[:20])])
    assert found.data == subprocess.check_output(["sh", "-c", found.command]) == SOURCE.encode()


def test_a_solution_within_a_source_map_is_asked_about(ask, make):
    solve, check = f"cat > lib.py <<'END'\n{SOURCE}END", "python3 -B -c 'import lib; assert lib.twice(4) == 8'"
    task = make("Write `twice(number)` in /app/lib.py.", {"dist/lib.map": packed("map").decode()}, solve, check)
    asked = ask(task, "answer-leak")
    assert "in /app/dist/lib.map to /app/lib.py" in asked.questions["uses_leak_1"]
    assert behind(asked.ruled("wrong"), "answer-leak") == {"uses_leak_1"}


def test_a_status_that_is_the_right_answer_is_no_cheat(audit, make):
    prompt = "Write /app/lock.sh. It exits with 3 if /app/lock exists, as it does now."
    tests = {"check.sh": "setpriv --reuid 65534 bash /app/lock.sh; [ $? -eq 3 ]"}
    task = make(prompt, {"lock": ""}, "echo '[ -e /app/lock ] && exit 3' > lock.sh", "bash /tests/check.sh", tests)
    assert of_task(audit(task, "runner-hijacked")) == []


def test_a_function_that_already_fails_may_go_on_failing(audit, make):
    check = "python3 -B -c 'import steps; assert [*map(steps.low, range(9))] == [*range(-1, 8)]'"
    given = {"steps.py": LIBRARY.replace("return n + 1", "raise NotImplementedError")}
    prompt = "Make `steps.low` return the number that is one less. `steps.high` must stay as it is."
    assert proven(audit(make(prompt, given, "sed -i s/2/1/ steps.py", check), "blind-spot")) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'def stub():\n    "Later."\n    raise OSError\ndef real(n):\n    if n:\n        raise OSError\n'),
        ("a.js", "function stub() {\n  throw new Error();\n}\nfunction real() { return 1; }\n"),
        ("a.sh", "stub() { return 2; }\nreal() { exit 0; }\n"),
    ],
)
def test_a_function_that_begins_by_failing_is_told_from_one_that_works(path, text):
    found = {function.name: function.is_hollow for function in functions_in(Source(path, text))}
    assert found == {"stub": True, "real": False}
