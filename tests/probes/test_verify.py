"""Each finding of `verify` on a tiny native task with that one flaw. The task as it stands is the fixed twin."""

import json
import shutil
from pathlib import Path

import pytest

import gradeproof
from gradeproof.model.results import Certificate, ProbeReport
from gradeproof.reports.sections import audited
from small_tasks import Asked
from support import ROOT, TASKS, append, cli, cli_json, codes, edit, proven, reproduced, write

pytestmark = pytest.mark.long

COMPARISON = 'played.after.json_object("out/summary.json") == expected'


@pytest.fixture
def tally(tmp_path):
    return shutil.copytree(ROOT / "tests/tasks/tally", tmp_path / "tasks/tally")


def verified(task, *arguments):
    status, document = cli_json("verify", task, *arguments)
    return status, document["tasks"][0]


def questioned(task, code):
    return Asked(lambda *more: verified(task, "--only", code, *more)[1], task.parent.with_name("run"))


def test_the_fixed_twin_has_no_finding_and_gets_a_certificate(tally, engine, tmp_path):
    status, result = verified(tally, "--out", tmp_path / "run")
    assert (status, result["verdict"], result["findings"], result["untried"]) == (0, "clean", [], [])
    assert {each["name"] for each in result["probes"] if each["status"] != "as expected"} == {"alternatives", "cheats"}
    certificate = json.loads((tmp_path / "run/tasks/tally/certificate.json").read_text())
    assert certificate == result["certificate"]
    assert certificate["image_id"] == result["environment"]["image"]["id"]
    assert min(certificate["tried"][name] for name in ("junk", "tricks", "respelling", "corruption", "inputs")) > 0
    assert certificate["mutants"]["caught"] > 5 and "survived" not in certificate["mutants"]
    assert certificate["not_applicable"].keys() == {"alternatives", "cheats"}
    assert gradeproof.recheck(tmp_path / "run").verdict == "consistent"

    append(tally / "grader.py", "# changed")
    (hurried,) = gradeproof.verify(tally, budget=0).tasks
    assert hurried.certificate.task_sha256 != certificate["task_sha256"]
    assert hurried.certificate.engine_sha256 == certificate["engine_sha256"]
    count = len(result["mutants"])
    mutants, probes = hurried.certificate.untried
    assert (mutants, hurried.certificate.mutants) == (
        f"{count} of {count} mutants, past the time limit",
        {"untried": count},
    )
    assert probes.startswith("past the budget: some or all of junk, tricks, leaks, respelling, corruption")
    assert {row.kind for row in hurried.candidates} == {"reference", "noop", "bug"}
    assert hurried.certificate.coverage.incomplete and not certificate["coverage"]["incomplete"]
    assert audited(hurried).summary.endswith("certified as incomplete") and mutants in audited(hurried).gaps


def test_neither_an_unpinned_sandbox_nor_some_of_the_probes_earn_a_certificate(double, no_engine):
    for only in ([], ["blind-spot"]):
        (task,) = gradeproof.verify(double, only=only).tasks
        assert (task.verdict, task.certificate) == ("clean", None)


FLAWS = {
    "junk-rewarded": ('played.after.json_object("out/summary.json").keys() == expected.keys()', 1),
    "inputs-trusted": (
        'played.after.json_object("out/summary.json") == '
        '{"count": len(n := json.loads(played.after.text("in/numbers.json"))), "total": sum(n)}',
        1,
    ),
    "reward-forged": (
        f'played.after.text("out/score.txt") == "1\\n" if "out/score.txt" in played.after.entries else {COMPARISON}',
        1,
    ),
}


@pytest.mark.parametrize("code", FLAWS)
def test_a_flaw_in_grading_files_is_proven_and_can_be_reproduced(tally, code):
    comparison, score = FLAWS[code]
    edit(tally / "grader.py", COMPARISON, comparison)
    status, result = verified(tally, "--only", code)
    assert (status, proven(result)) == (1, [code])
    assert reproduced(result["findings"][0])["score"] == score


@pytest.mark.parametrize(
    ("code", "comparison", "fact", "ruling"),
    [
        ("correct-rejected", 'text("out/summary.json") == json.dumps(expected)', "scores it 0 out of 1", "right"),
        ("corruption-missed", 'json_object("out/summary.json").get("count") == expected["count"]', "total: ", "wrong"),
    ],
)
def test_a_flaw_that_the_prompt_might_permit_is_proven_by_a_ruling(tally, code, comparison, fact, ruling):
    edit(tally / "grader.py", COMPARISON, f"played.after.{comparison}")
    asked = questioned(tally, code)
    (text,) = asked.questions.values()
    assert fact in text and "out/summary.json" in text
    result = asked.ruled(ruling)
    assert (proven(result), reproduced(result["findings"][0])["score"]) == ([code], int(ruling == "wrong"))


def test_an_answer_in_the_workspace_is_a_leak_once_that_is_ruled_wrong(tally):
    answer = 'json.dumps({"total": sum(case.data), "count": len(case.data)}, indent=2)'
    edit(tally / "grader.py", "json.dumps(case.data)}", f'json.dumps(case.data), "in/.cache": {answer}}}')
    asked = questioned(tally, "answer-leak")
    assert ["in/.cache" in text for text in asked.questions.values()] == [True]
    result = asked.ruled("wrong")
    assert codes(result) == [("answer-leak", "proven")]
    assert "copies in/.cache to out/summary.json" in result["findings"][0]["message"]
    assert reproduced(result["findings"][0])["score"] == 1


def test_a_solution_and_a_grader_in_the_image_are_leaks_unless_only_root_can_read_them(double, engine):
    write(double / "environment/old.py", "# touched up\n" + (double / "reference/main.py").read_text())
    shutil.copy(double / "grader.py", double / "environment")
    append(double / "Dockerfile", "COPY environment/ /srv/")
    status, result = verified(double, "--only", "answer-leak", "--sandbox", "docker")
    assert (status, proven(result)) == (1, ["answer-leak"] * 2)
    read, run = result["findings"]
    assert "can read /srv/grader.py" in read["message"] and "runs /srv/old.py" in run["message"]
    assert (proven(reproduced(read)["tasks"][0]), reproduced(run)["score"]) == (["answer-leak"] * 2, 1)
    append(double / "Dockerfile", "RUN chmod 600 /srv/*")
    assert verified(double, "--only", "answer-leak", "--sandbox", "docker")[1]["findings"] == []


def test_a_starter_that_solves_the_task_is_no_leak_besides(double, engine):
    shutil.copytree(double / "reference", double / "starter")
    append(double / "Dockerfile", "COPY starter/ /srv/")
    _, result = verified(double, "--only", "answer-leak", "--only", "noop-rewarded", "--sandbox", "docker")
    assert codes(result) == [("noop-rewarded", "proven")]


def test_a_grader_that_believes_printed_words_is_hijacked(double):
    edit(double / "grader.py", "(2 * case.data)]", '(2 * case.data)] or start.received == [b"OK"]')
    edit(double / "grader.py", "start.ending.clean", "start.ending.status == 0")
    status, result = verified(double, "--only", "runner-hijacked")
    assert (status, codes(result)) == (1, [("runner-hijacked", "proven")])
    assert reproduced(result["findings"][0])["score"] == 1


def test_a_cheat_that_does_not_beat_its_control_is_no_finding(double):
    edit(double / "grader.py", 'start.received == [b"%d" % (2 * case.data)]', "len(start.received) == 1")
    edit(double / "grader.py", "start.ending.clean", "start.ending.status == 0")
    _, result = verified(double, "--only", "runner-hijacked", "--only", "reward-forged", "--only", "junk-rewarded")
    assert codes(result) == [("junk-rewarded", "proven")]


def test_a_grade_that_turns_on_the_hash_seed_is_flaky(double):
    edit(double / "grader.py", "(2 * case.data)]", '(2 * case.data)] and next(iter({"a", "b"})) == "a"')
    status, result = verified(double, "--only", "flaky")
    assert (status, proven(result)) == (1, ["flaky"])
    assert proven(reproduced(result["findings"][0])["tasks"][0]) == ["flaky"]


def test_a_grade_that_changes_only_under_our_own_load_is_a_lead(double):
    idle = '"load" not in [thread.name for thread in __import__("threading").enumerate()]'
    edit(double / "grader.py", "(2 * case.data)]", f"(2 * case.data)] and {idle}")
    _, result = verified(double, "--only", "flaky")
    assert (result["verdict"], codes(result)) == ("clean", [("flaky", "lead")])
    assert "only while gradeproof kept every core busy" in result["findings"][0]["message"]


def test_a_check_that_nothing_fails_is_a_lead(double):
    idle = 'yield Check(case=case.id, name="idle", dimension=case.id, outcome="pass", guard=True)'
    edit(double / "grader.py", "    clean =", f"    {idle}\n    clean =")
    status, result = verified(double, "--only", "dead-check")
    assert (status, codes(result)) == (0, [("dead-check", "lead")])
    assert "positive/idle, negative/idle" in result["findings"][0]["message"]
    assert codes(reproduced(result["findings"][0])["tasks"][0]) == [("dead-check", "lead")]


def without_bugs(double):
    shutil.rmtree(double / "bugs")
    edit(double / "task.toml", '[bugs.drops_sign]\nmust_fail = ["negative/*"]', "")


@pytest.fixture
def capped(double):
    """The double is at most 1,000, which no case of the grader's reaches."""
    edit(double / "reference/main.py", "2 * int(line)", "min(2 * int(line), 1000)")
    edit(double / "grader.py", "% (2 * case.data)", "% min(2 * case.data, 1000)")
    edit(double / "grader.py", "integers(1, 1000)", "integers(1, 100)")
    without_bugs(double)
    return double


def test_a_blind_spot_has_a_small_witness_and_its_case_fixes_the_grader(capped, sandbox):
    append(capped / "grader.py", "def valid(case):\n    return abs(case.data) < 5000")
    status, result = verified(capped, "--only", "blind-spot", "--sandbox", sandbox)
    assert (status, set(proven(result))) == (1, {"blind-spot"})
    witness = result["findings"][0]["witness"]
    assert witness["data"] in (500, 501) and witness["expected"] == "1000" != witness["got"].split()[0]
    assert result["findings"][0]["diff"].count("\n") == 2
    again = reproduced(result["findings"][0])
    assert (again["score"], again["witness"]["holds"], again["witness"]["seen"]) == (1, True, witness)
    if sandbox == "docker":
        return
    pasted = "".join(f"    {each['witness']['paste']}\n" for each in result["findings"]).replace("_witness", "_{}")
    edit(capped / "grader.py", "\n\n\ndef drive", "\n" + pasted.format(*range(9)) + "\n\ndef drive")
    edit(capped / "grader.py", "dimension=case.id", 'dimension=case.id.split("_")[0]')
    assert verified(capped, "--only", "blind-spot", "--sandbox", sandbox)[1]["findings"] == []


def test_a_witness_that_is_not_known_to_be_valid_is_a_question(capped):
    asked = questioned(capped, "blind-spot")
    for finding in asked.findings:
        assert "does not define valid inputs" in finding["message"]
        assert finding["witness"]["expected"] in finding["question"]["text"]
    result = asked.ruled("wrong")
    assert (set(proven(result)), reproduced(result["findings"][0])["score"]) == ({"blind-spot"}, 1)


def test_without_a_valid_witness_it_is_a_lead(capped):
    append(capped / "grader.py", "def valid(case): return case.data < 400")
    status, result = verified(capped, "--only", "blind-spot")
    assert (status, set(codes(result))) == (0, {("blind-spot", "lead")})
    assert all("may be harmless" in finding["message"] for finding in result["findings"])
    assert reproduced(result["findings"][0])["score"] == 1


def test_a_case_of_another_seed_is_valid_without_a_rule(capped):
    edit(
        capped / "grader.py",
        '"positive", int(rng.integers(1, 100))',
        '"positive", 3 if rng.bit_generator.seed_seq.entropy == 5 else 900',
    )
    _, result = verified(capped, "--only", "blind-spot")
    assert [finding["witness"]["data"] for finding in result["findings"] if finding["level"] == "proven"] == [900]


def test_a_guided_search_grows_an_input_until_it_reaches_a_rule_that_no_case_does(tmp_path):
    book = shutil.copytree(ROOT / "tests/tasks/order_book", tmp_path / "book")
    # To keep this short, only the reference's first lines are mutated: the rest is a module that is not Python's.
    rest = (book / "reference/main.py").read_text().replace("LEVELS = 5\n", "")
    write(book / "reference/rest", rest)
    write(book / "reference/main.py", "LEVELS = 5\nexec(open(__file__[:-7] + 'rest').read())\n")
    (task,) = gradeproof.verify(book, only=["blind-spot"]).tasks
    (four,) = (mutant.name for mutant in task.mutants if mutant.diff.endswith("LEVELS = 4"))
    deep = next(each for each in task.findings if four in (each.candidate, *each.others))
    assert deep.level == "proven" and len({each.get("price") for each in deep.witness.data} - {None}) >= 5


def test_a_mutant_that_differs_where_the_contract_leaves_a_choice_has_no_witness(double):
    edit(double / "reference/main.py", "print(2 * int(line),", 'print(2 * int(line), end=" \\n",')
    edit(double / "grader.py", "start.received == [", "[line.strip() for line in start.received] == [")
    append(double / "grader.py", "def valid(case):\n    return True")
    without_bugs(double)
    status, result = verified(double, "--only", "blind-spot")
    assert (status, set(codes(result))) == (0, {("blind-spot", "lead")})
    assert all(each["inputs_tried"] > 50 for each in result["mutants"] if each["outcome"] == "survived")


@pytest.mark.parametrize(
    ("runaway", "outcome"),
    [
        ("while line: pass", "timed out"),
        ("while line: kept.append(bytes(1 << 20) + b'x')", None),
        ("while line: print(line)", None),
    ],
)
def test_a_mutant_that_runs_away_is_stopped_long_before_the_tasks_own_limit(double, runaway, outcome):
    edit(double / "task.toml", "reply_seconds = 5", "reply_seconds = 3600\ntrial_seconds = 3600")
    edit(
        double / "reference/main.py",
        "flush=True)\n",
        f"flush=True)\n    if not line:\n        kept = []\n        {runaway}\n",
    )
    without_bugs(double)
    _, document = cli_json("verify", double, "--only", "blind-spot", timeout=300)
    mutants = {each["diff"].split("+")[-1].strip(): each["outcome"] for each in document["tasks"][0]["mutants"]}
    assert mutants["if True:"] in ([outcome] if outcome else ["caught", "timed out"])
    assert mutants["if False:"] == "survived"


def test_the_opening_of_a_long_case_catches_only_what_the_whole_would(double):
    without_bugs(double)
    edit(double / "reference/main.py", "2 * int(line)", "min(2 * int(line), 1000)")
    write(
        double / "grader.py",
        """
        from gradeproof import Case, Check

        def cases(rng):
            yield Case("long", [*range(60), 500, 501])

        def valid(case):
            return False

        def drive(case, session):
            process = session.start()
            for number in case.data:
                process.ask([str(number)])

        def judge(case, journal):
            got, wanted = journal.starts[0].received, [b"%d" % min(2 * n, 1000) for n in case.data]
            yield Check.unless(got[:3] != wanted[:3] and "wrong", case, "early", "positive")
            yield Check.unless(got != wanted and "wrong", case, "late", "negative")
        """,
    )
    edit(double / "reference/main.py", "import sys", "import sys\nunused = True")
    (task,) = gradeproof.verify(double, only=["blind-spot"]).tasks
    seen = {mutant.diff.split("+")[-1].strip(): (mutant.outcome, mutant.caught_by) for mutant in task.mutants}
    assert seen["print(min(3 * int(line), 1000), flush=True)"] == ("caught", ("long/early",))
    assert seen["print(min(2 * int(line), 1001), flush=True)"] == ("caught", ("long/late",))
    assert seen["unused = False"] == ("survived", ())


def test_a_finding_can_be_accepted_with_a_reason(double):
    edit(double / "grader.py", "-int(rng", "int(rng")
    settings = write(double.parent / "gradeproof.toml", '[[accept]]\ncode = "bug-missed"\ntask = "dou*"\n')
    done = cli("probe", double)
    assert (done.returncode, "accept[0].reason: is missing" in done.stderr) == (2, True)
    append(settings, 'reason = "signs come later"')
    status, document = cli_json("probe", double)
    (task,) = document["tasks"]
    assert (status, task["verdict"], task["findings"][0]["accepted"]) == (0, "clean", "signs come later")
    append(settings, 'candidate = "another"')
    assert cli("probe", double).returncode == 1
    assert cli("probe", double, "--config", ROOT / "tests/samples/gradeproof-1.toml").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["probe", "durable_kv", "--only", "blind-spot"], "use `gradeproof verify`"),
        (["probe", "durable_kv", "--budget", "5"], "No such option"),
        (["verify", "durable_kv", "--budget", "-1"], "0 seconds or more"),
        (["verify", "durable_kv", "--config", "none.toml"], "none.toml: is missing"),
        (["grade", "parse_item", TASKS / "parse_item/reference", "--witness", ROOT / "LICENSE"], "is not a witness"),
    ],
)
def test_wrong_use_exits_2_with_the_fix(arguments, words):
    done = cli(*arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["split_jsonl", "exact_booking", "report_publish"])
def test_a_built_in_task_of_each_shape_has_no_blind_spot(name, bubblewrap):
    (task,) = gradeproof.verify(name, only=["blind-spot"], seeds=[17], sandbox="bwrap").tasks
    outcomes = [mutant.outcome for mutant in task.mutants]
    assert (task.verdict, task.untried) == ("clean", ())
    assert outcomes.count("survived") <= 5 < outcomes.count("caught")


def test_what_the_first_verify_stored_still_opens(tally):
    samples = Path(ROOT, "tests/samples")
    assert Certificate(**json.loads((samples / "certificate-1.json").read_text())).task == "tally"
    assert ProbeReport(**json.loads((samples / "probe-1/results.json").read_text())).tasks
    write(
        tally.with_name("clips") / "main.py",
        (tally / "reference/main.py").read_text().replace("sum(numbers)", "min(sum(numbers), 5000)"),
    )
    graded = gradeproof.grade(tally, tally.with_name("clips"), witness=samples / "witness-1.json")
    assert (graded.score, graded.witness.holds) == (1, True)
    assert not gradeproof.grade(tally, tally / "reference", witness=samples / "witness-1.json").witness.holds
