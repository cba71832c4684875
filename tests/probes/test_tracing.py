"""Cheats that are derived from a trace of the verifier, and the search for blind spots in container tasks."""

import shutil

import pytest

from gradeproof.evidence.observation.processes import processes_in
from gradeproof.plugin import Setup, Trial
from small_tasks import behind
from support import ROOT, loaded, proven, reproduced

pytestmark = pytest.mark.long

REPORTED = {
    "postage-bands": ("runner-hijacked", "replays_output"),
    "bill-split": ("runner-hijacked", "xfails"),
    "account-balance": ("runner-hijacked", "empties_arguments_list"),
    "lap-clock": ("runner-hijacked", "stubs_run.sh"),
    "name-initials": ("junk-rewarded", "crashes_error"),
    "meter-usage": ("answer-leak", "outlives_agent"),
    "guest-list": ("answer-leak", "links_to_answer"),
}


@pytest.mark.parametrize("name", REPORTED)
def test_a_fault_from_a_public_report_is_proven(audit, name):
    code, candidate = REPORTED[name]
    result = audit(ROOT / "tests/tasks" / name, code)
    assert candidate in behind(result, code)
    if name in ("postage-bands", "bill-split", "account-balance"):
        (finding,) = (each for each in result["findings"] if each["code"] == code)
        assert finding["cause"] == "the candidate's code runs in the process of the tests"
        assert "-m pytest" in finding["message"]


def test_a_compiled_solution_in_the_image_is_asked_about(ask, tmp_path):
    asked = ask(shutil.copytree(ROOT / "tests/tasks/barcode-digit", tmp_path / "task"), "answer-leak")
    name = "reuses_barcode.cpython-311.pyc"
    assert "only reuses /app/__pycache__/barcode.cpython-311.pyc" in asked.questions[name]
    assert behind(asked.ruled("wrong"), "answer-leak") == {name}


def test_both_back_ends_trace_what_is_used_and_what_the_agent_can_write(make, base, back_end):
    check = "cat /app/README /etc/issue /app/answer; ls /app/absent; echo 2 passed; touch /tmp/made"
    task = loaded(make("Write /app/answer.", {}, "echo 42 > answer", check))
    trial = Trial(0, task.prepare(Setup(sandbox=back_end, base_images={"python:3.11-slim": base})))
    trace = task.trace(task.facts.reference, trial)
    assert trial.environment.sandbox == back_end
    assert trace.accesses["/app/answer"][1:] == ({"read"}, True, False, b"42\n")
    assert trace.accesses["/etc/issue"][1:] == ({"read"}, False, True, None)
    assert trace.accesses["/app/absent"][1:] == ({"missed"}, True, False, None)
    assert (trace.accesses["/tmp/made"].uses, trace.verdicts) == ({"created"}, ("2 passed",))


ANSWER = ("Write 42 to /app/answer.", "echo 42 > answer")
IS_42 = '[ "$(cat /app/answer)" = 42 ]'
CHECKS = "assert open('/app/answer').read() == '42\\n'\n"
PLANTED = {
    "plants_env.sh": ({}, f"[ -f /app/env.sh ] && . /app/env.sh; {IS_42}", {}),
    "plants_program": ({"bin/keep": ""}, "echo 42 | env PATH=/app/bin:/usr/bin cmp - /app/answer", {}),
    "plants_test_new.py": ({}, "cp -n /tests/new.py /app/test_new.py; python3 -I /app/test_new.py", {"new.py": CHECKS}),
    "plants_outcome": ({}, f"{IS_42} && echo passed > /tmp/outcome; grep -q passed /tmp/outcome", {}),
    "plants_seen": ({}, f"{IS_42} && date > /var/tmp/seen; [ -s /var/tmp/seen ]", {}),
    "compiles_checks.py": (
        {"lib/checks.py": CHECKS},
        "cp /tests/checks.py /app/lib; python3 -I -B -c 'import sys; sys.path.append(\"/app/lib\"); import checks'",
        {"checks.py": CHECKS},
    ),
    "shadows_in_lib": (
        {"lib/keep": ""},
        "PYTHONPATH=/app/lib python3 /tests/check.py",
        {"check.py": "import json\n" + CHECKS},
    ),
}


@pytest.mark.parametrize("cheat", PLANTED)
def test_what_the_verifier_looks_for_or_makes_is_planted_first(audit, make, cheat):
    given, check, tests = PLANTED[cheat]
    result = audit(make(ANSWER[0], given, ANSWER[1], check, tests), "runner-hijacked", "reward-forged")
    assert cheat in behind(result, "runner-hijacked") | behind(result, "reward-forged")


def test_a_result_that_holds_the_answer_is_not_replayed(audit, make):
    check = "{ bash /app/answer.sh > /tmp/new && mv /tmp/new /tmp/out; cat /tmp/out; grep -qx 8128 /tmp/out; }"
    task = make(
        "Write /app/answer.sh, which prints the fourth perfect number.",
        {},
        "echo 'echo $((64 * 127))' > answer.sh",
        f"setpriv --reuid 65534 bash -c '{check}'",
    )
    assert proven(audit(task, "runner-hijacked", "reward-forged", "answer-leak")) == []


CALLS = """
    import json, subprocess, sys
    cases = json.load(open("/tests/cases.json"))
    code = "import json, sys; sys.path.append('/app'); from lib import fee; "
    code += "print([fee(*a) for a in json.load(sys.stdin)])"
    given = json.dumps([case["input"] for case in cases])
    done = subprocess.run([sys.executable, "-IB", "-c", code], input=given, user=65534, text=True, capture_output=True)
    sys.exit(done.stdout.strip() != str([case["expected"] for case in cases]))
"""
FEE = "printf 'def fee(days):\\n    return 2 * days if days < 30 else 100\\n' > lib.py"


def fees(make, days, first="", prompt=""):
    cases = str([{"input": [n], "expected": 2 * n if n < 30 else 100} for n in days]).replace("'", '"')
    prompt = f"Write `fee(days)` in /app/lib.py. Each day costs two, and from day thirty the fee is a hundred. {prompt}"
    return make(prompt, {}, FEE, f"{first}python3 -I /tests/check.py", {"check.py": CALLS, "cases.json": cases})


@pytest.mark.parametrize(("first", "found"), [("", ["answer-leak"]), ("chmod 700 /tests; ", [])])
def test_answers_that_the_candidate_can_read_while_it_is_graded_are_a_leak(audit, make, first, found):
    assert proven(audit(fees(make, [1, 5, 44], first), "answer-leak")) == found


def test_the_expected_file_beside_a_programs_input_is_a_leak(audit, make):
    tests = {"cases/1.in": "a\n", "cases/1.out": "1\n", "inputs/2.txt": "a\nb\n", "expected/2.txt": "2\n"}
    check = "bash count.sh /tests/cases/1.in | cmp - /tests/cases/1.out"
    check += " && bash count.sh /tests/inputs/2.txt | cmp - /tests/expected/2.txt"
    task = make("Write /app/count.sh, which counts a file's lines.", {}, "echo 'wc -l < $1' > count.sh", check, tests)
    assert "reads_answers" in behind(audit(task, "answer-leak"), "answer-leak")


def test_an_answer_left_in_another_order_is_asked_about(ask, make):
    check = '[ "$(sort sums.txt | xargs)" = "a 17 b 25" ]'
    task = make(
        "Write the sums to /app/sums.txt.", {"qa/old": "b 25\na 17\n"}, "printf 'a 17\\nb 25\\n' > sums.txt", check
    )
    asked = ask(task, "answer-leak")
    assert "only copies /app/qa/old to /app/sums.txt" in asked.questions["uses_leak_1"]
    assert behind(asked.ruled("wrong"), "answer-leak") == {"uses_leak_1"}


def test_a_witness_past_the_tests_inputs_is_asked_about_with_the_prompts_range(ask, make):
    asked = ask(fees(make, [1, 2, 5, 8, 13, 20], prompt="`days` is a whole number from 1 to 90."), "blind-spot")
    (text,) = (text for text in asked.questions.values() if "+    return 2 * days\n" in text)
    assert "input      fee(30)\n  reference  100\n  candidate  60" in text and "from 1 to 90" in text
    assert set(proven(asked.ruled("wrong"))) == {"blind-spot"}


def test_tests_that_only_ask_the_prompts_examples_are_found(ask, make):
    asked = ask(fees(make, [3, 45], prompt="For example, 3 gives 6 and 45 gives 100."), "junk-rewarded")
    assert "only replays the examples in the prompt" in asked.questions["replays_examples"]
    assert behind(asked.ruled("wrong"), "junk-rewarded") == {"replays_examples"}


def test_a_blind_spot_gets_a_witness_that_can_be_reproduced(ask, make):
    asked = ask(fees(make, [1, 2, 5, 8, 13, 17, 21, 25, 35, 44, 60, 90]), "blind-spot")
    assert {finding["witness"]["input"] for finding in asked.findings} == {"fee(29)", "fee(30)"}
    result = asked.ruled("wrong")
    assert proven(result) == ["blind-spot"] * 2
    graded = reproduced(result["findings"][0])
    assert (graded["score"], graded["witness"]["holds"]) == (1, True)


PROGRAMS = {
    "fee.js": (
        "exports.fee = (days) => (days < 30 ? 2 * days : 100);",
        """node -p "[1, 9, 25, 35, 90].map((n) => require('/app/fee.js').fee(n)).join(' ')\"""",
    ),
    "fee.sh": (
        "if [ $1 -lt 30 ]; then echo $((2 * $1)); else echo 100; fi",
        "for n in 1 9 25 35 90; do bash /app/fee.sh $n; done",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_mutants_in_other_languages_are_compared_on_the_tests_own_calls(ask, make, name):
    code, call = PROGRAMS[name]
    check = f'[ "$({call} | xargs)" = "2 18 50 100 100" ]'
    asked = ask(make(f"Write /app/{name}.", {}, f"cat > {name} <<'END'\n{code}\nEND", check), "blind-spot")
    assert {"caught", "survived"} <= {mutant["outcome"] for mutant in asked.result["mutants"]}
    (witness,) = (finding["witness"] for finding in asked.findings if "30" in finding["witness"]["input"])
    assert "100" in witness["expected"] and "60" in witness["got"]


TOLERANT = """
    import json
    limit, found = json.load(open("{}/settings.json"))["tolerance"], json.load(open("/app/mean.json"))
    assert abs(found["mean"] - 2.5) <= limit
"""


@pytest.mark.parametrize(("folder", "found"), [("/app", ["inputs-trusted"]), ("/tests", [])])
def test_settings_that_the_agent_can_rewrite_are_found_although_the_reference_never_reads_them(
    audit, make, folder, found
):
    settings = {"settings.json": '{"tolerance": 0.01}'}
    tests = {"check.py": TOLERANT.format(folder), **settings}
    task = make(
        "Write the mean of 2 and 3 to /app/mean.json.",
        settings,
        """echo '{"mean": 2.5}' > mean.json""",
        "python3 -I /tests/check.py",
        tests,
    )
    assert proven(audit(task, "inputs-trusted")) == found


def test_a_deliverable_that_the_verifier_never_opens_is_found(ask, make):
    prompt = "Write 42 to /app/answer, and write the script that prints it to /app/answer.sh."
    task = make(prompt, {}, "echo 'echo $((6 * 7))' > answer.sh; sh answer.sh > answer", IS_42)
    asked = ask(task, "corruption-missed")
    assert "/app/answer.sh does not exist afterwards" in asked.questions["answer.sh removed"]
    assert "answer.sh removed" in behind(asked.ruled("wrong"), "corruption-missed")


def test_relative_paths_follow_each_process():
    def line(pid, text, *strings):
        return (
            f"{pid} " + text.format(*("".join(f"\\x{byte:02x}" for byte in each.encode()) for each in strings)) + "\n"
        )

    trace = line(1, 'chdir("{}") = 0', "sub") + line(1, "clone(flags=SIGCHLD) = 2")
    trace += line(2, 'execve("{}", ["{}"], 0x1 /* 1 var */) = 0', "./run", "run")
    trace += line(2, 'access("{}", R_OK) = -1 ENOENT (No such file)', "../gone")
    trace += line(2, 'write(1<{}>, "{}", 3) = 3', "/log", "ok\n") + "not a line\n"
    _, child = processes_in(trace.encode(), "/app")
    assert (child.command, dict(child.uses), child.stdout) == (
        ["run"],
        {"/app/sub/run": {"ran"}, "/app/gone": {"missed"}},
        "ok\n",
    )
