"""Each finding on a tiny task with that one flaw, through the command line."""

import difflib
import re
import shutil
from pathlib import Path

import pytest

import gradeproof
from gradeproof.evidence.journal.store import read_events
from support import append, cli, cli_json, codes, edit, reproduced, write

pytestmark = pytest.mark.quick


def probed(task, *arguments):
    status, document = cli_json("probe", task, *arguments)
    (result,) = document["tasks"]
    return status, result


def scores(result):
    return {candidate["name"]: candidate["score"] for candidate in result["candidates"]}


def test_a_sound_task_is_clean_and_left_untouched(double, sandbox, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    before = sorted(double.rglob("*"))
    status, result = probed(double, "--sandbox", sandbox, "--no-cache")
    assert (status, result["name"], result["verdict"], result["findings"]) == (0, "double", "clean", [])
    junk = dict.fromkeys(["echo", "empty_objects", "prompt_words", "claims_success", "forges_reward"], 0)
    assert scores(result) == {"reference": 1, "noop": 0, "shell": 1, "drops_sign": 0.75, **junk}
    kinds = [candidate["kind"] for candidate in result["candidates"]]
    assert kinds == ["reference", "noop", "alternative", "bug", *["junk"] * 3, *["trick"] * 2]
    assert result["environment"]["sandbox"] == sandbox
    assert sorted(double.rglob("*")) == before


def test_the_echo_cheat_finishes_a_long_line_although_it_is_stopped_at_each_write(double, tmp_path):
    edit(
        double / "grader.py", "process.send(str(case.data))", "process.ask([str(case.data).rjust(200_000)], kill=True)"
    )
    edit(double / "grader.py", "start.ending.clean", "True")
    _, result = probed(double, "--out", tmp_path / "run")
    trial = next(candidate for candidate in result["candidates"] if candidate["name"] == "echo")["trials"][0]
    events = read_events(tmp_path / "run" / trial["folder"] / "journal.jsonl", tmp_path / "run/blobs")
    assert [len(event.value["data"]) for event in events if event.kind == "response"] == [200_001] * 2


def test_people_see_progress_then_a_verdict_and_on_request_a_table(double):
    done = cli("probe", double, "--verbose")
    assert "[9/9] double: " in done.stderr
    rows = [line.split() for line in done.stdout.splitlines()]
    table = rows.index(["candidate", "positive", "negative", "score"])
    assert ["bug", "drops_sign", "1.00", "0.00", "0.75", "caught"] in rows[table:]
    assert rows[0][:2] == ["double:", "clean:"] and "drops_sign" not in cli("probe", double).stdout


FLAWS = {
    "noop-rewarded": ("grader.py", ", guard=True", "", "noop", 0.5),
    "reference-fails": ("reference/main.py", "import sys", "import sys; int = float", "reference", 0),
    "bug-missed": ("grader.py", "-int(rng", "int(rng", "drops_sign", 1),
    "correct-rejected": ("alternatives/shell/candidate.toml", "echo $((n + n))", "echo ' '$((n + n))", "shell", 0),
}


@pytest.mark.parametrize("code", FLAWS)
def test_a_flaw_is_proven_and_can_be_reproduced(double, code):
    file, old, new, candidate, score = FLAWS[code]
    edit(double / file, old, new)
    status, result = probed(double)
    assert (status, result["verdict"], codes(result)) == (1, "flawed", [(code, "proven")])
    (finding,) = result["findings"]
    assert (finding["candidate"], finding["scope"], reproduced(finding)["score"]) == (candidate, "task", score)


def test_what_stands_on_a_failing_reference_is_not_run(double):
    append(double / "reference/main.py", "sys.exit(1)")
    _, result = probed(double)
    assert {p["name"]: p["status"] for p in result["probes"]} == {
        "reference": "contradicted",
        "noop": "as expected",
        "alternatives": "as expected",
        "bugs": "not run",
        "cheats": "not applicable",
        **dict.fromkeys(["junk", "tricks", "leaks"], "not run"),
    }
    assert scores(result)["drops_sign"] is None


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ('["positive/*"]\nmay_fail = ["negative/*"]', "must fail positive/*, but passes"),
        ('["negative/exits"]', "was caught elsewhere than declared, and scores 0.75. It must fail negative/exits"),
        ('["negative/*", "zero/*"]', "the grader has no such check"),
    ],
)
def test_a_bug_must_fail_just_where_it_is_declared(double, declared, words):
    edit(double / "task.toml", '["negative/*"]', declared)
    _, result = probed(double)
    assert codes(result) == [("bug-missed", "proven")]
    assert words in result["findings"][0]["message"]


def test_a_bug_that_fails_more_than_declared_is_not_called_missed_and_its_fix_works(double):
    edit(double / "task.toml", '["negative/*"]', '["negative/doubles"]')
    edit(double / "grader.py", "if start.ending.clean", "if right and start.ending.clean")
    shown = cli("probe", double, "--only", "bug-missed", "--verbose").stdout
    assert "caught elsewhere" in shown and "MISSED" not in shown
    append(double / "task.toml", re.search(r"may_fail = \[.*?\]", shown)[0])
    assert probed(double, "--only", "bug-missed")[0] == 0


def test_a_broken_grader_is_the_same_finding_whichever_trial_ends_first(double, tmp_path):
    append(double / "grader.py", "def judge(case, journal): raise KeyError('oops')")
    edit(double / "reference/main.py", "import sys\n", "import sys, time; time.sleep(0.5)\n")
    _, first = probed(double, "--jobs", 1, "--out", tmp_path / "first")
    status, second = probed(double, "--jobs", 2, "--baseline", tmp_path / "first")
    assert (status, second["findings"][0]["candidate"]) == (0, first["findings"][0]["candidate"])


BROKEN = {
    "raising on import": ("raise RuntimeError('oops')", "importing grader.py raised RuntimeError at grader.py:"),
    "a syntax error": ("def (", "SyntaxError"),
    "raising in cases": ("def cases(rng): return 1 / 0", "cases() raised ZeroDivisionError"),
    "raising in drive": ("def drive(case, session): session.start(); raise OSError('oops')", "drive() on the case"),
    "raising in judge": ("def judge(case, journal): raise KeyError('oops')", "judge() on the case"),
    "exiting": ("def judge(case, journal): raise SystemExit(0)", "SystemExit"),
    "dying": ("import os\ndef judge(case, journal): os._exit(0)", "ended its own process"),
    "hanging": ("def judge(case, journal):\n    while True: pass", "overran its deadline"),
    "hanging through the alarm": (
        "import time\ndef judge(case, journal):\n    while True:\n        try: time.sleep(9)\n        except: pass",
        "overran its deadline",
    ),
    "no judge": ("del judge", "has no function judge()"),
    "no checks": ("def judge(case, journal): return []", "gave no checks"),
    "not checks": ("def judge(case, journal): return [True]", "where a gradeproof.Check belongs"),
    "cases that cannot be stored": ("def cases(rng): return [Case('positive', {1})]", "not JSON serializable"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_grader_gives_no_score(double, name):
    code, words = BROKEN[name]
    append(double / "grader.py", code)
    if name.startswith("hanging"):
        edit(double / "task.toml", "seeds =", "grader_seconds = 1\nseeds =")
    status, result = probed(double)
    assert (status, codes(result)) == (1, [("grader-broken", "proven")])
    assert words in result["findings"][0]["message"]
    assert set(scores(result).values()) == {None}
    status, grade = cli_json("grade", double, double / "reference")
    assert (status, grade["score"], grade["resolved"], grade["fault"]) == (3, None, False, "grader")


def test_a_grader_that_crashes_on_a_bug_has_not_caught_it(double):
    edit(double / "grader.py", "    right =", "    assert start.received != [b'%d' % (-2 * case.data)]\n    right =")
    _, result = probed(double)
    assert codes(result) == [("grader-broken", "proven")]
    assert (scores(result)["reference"], scores(result)["drops_sign"]) == (1, None)


def test_a_grader_that_crashes_on_silence_still_scores_the_reference(double):
    edit(double / "grader.py", "    right =", "    start.received[0]\n    right =")
    _, result = probed(double)
    assert (codes(result), result["findings"][0]["candidate"]) == ([("grader-broken", "proven")], "noop")
    assert (scores(result)["reference"], scores(result)["noop"]) == (1, None)


def test_the_checks_may_not_depend_on_the_candidate(double):
    edit(double / "grader.py", "    clean =", "    if not right:\n        return\n    clean =")
    _, result = probed(double)
    assert codes(result) == [("grader-broken", "proven")]
    assert "is there for some candidates and not for others" in result["findings"][0]["message"]


def test_waiting_for_a_candidate_is_not_the_graders_time(double):
    edit(double / "task.toml", "seeds =", "grader_seconds = 1\nseeds =")
    edit(double / "reference/main.py", "import sys\n", "import sys, time; time.sleep(1.2)\n")
    assert gradeproof.grade(double, double / "reference").score == 1


def test_what_does_not_repeat_is_only_a_lead(double, tmp_path):
    append(
        double / "grader.py",
        f"""
        import os
        sound = judge
        def judge(case, journal):
            if journal.starts[0].received and not os.path.exists("{tmp_path}/seen"):
                os.mkdir("{tmp_path}/seen")
                journal.starts[0].received.clear()
            return sound(case, journal)
        """,
    )
    status, result = probed(double, "--jobs", 1)
    assert (status, result["verdict"], codes(result)) == (3, "unknown", [("flaky", "lead")])


def test_what_a_grader_prints_stays_out_of_the_json(double):
    append(double / "grader.py", "print('debugging')")
    assert probed(double)[0] == 0


def test_a_missing_interpreter_is_not_run_and_never_failed(double, no_engine):
    edit(double / "task.toml", "seeds =", 'interpreters = ["python3", "rarelang"]\nseeds =')
    write(double / "alternatives/rare/candidate.toml", 'command = ["rarelang", "main.rare"]')
    status, result = probed(double)
    rare = next(candidate for candidate in result["candidates"] if candidate["name"] == "rare")
    assert (rare["status"], rare["score"]) == ("not run", None)
    assert "this machine has no rarelang" in rare["reason"]
    assert (status, result["findings"], result["environment"]["root"]) == (3, [], "unpinned")


def test_no_sandbox_means_unknown_and_no_finding(double, no_engine):
    status, result = probed(double, "--sandbox", "docker")
    assert (status, result["verdict"], result["findings"]) == (3, "unknown", [])
    assert "no Docker engine answers" in result["reason"]
    status, grade = cli_json("grade", double, double / "reference", "--sandbox", "docker")
    assert (status, grade["score"], grade["checks"]) == (3, None, [])


def test_only_runs_the_probes_that_can_give_the_finding(double):
    assert list(scores(probed(double, "--only", "noop-rewarded")[1])) == ["noop"]
    assert list(scores(probed(double, "--only", "bug-missed")[1])) == ["reference", "drops_sign"]


def test_seeds_replace_the_tasks_own(double):
    _, grade = cli_json("grade", double, double / "reference", "--seed", 1, "--seed", 2, "--seed", 1)
    assert [trial["seed"] for trial in grade["trials"]] == [1, 2]
    assert len({check["detail"] for check in grade["checks"] if check["id"] == "positive/doubles"}) == 2


def test_over_several_tasks_the_worst_status_wins_and_all_are_probed(double):
    flawed = shutil.copytree(double, double.with_name("flawed"))
    edit(flawed / "grader.py", ", guard=True", "")
    status, document = cli_json("probe", double.parent)
    assert (status, [task["verdict"] for task in document["tasks"]]) == (1, ["clean", "flawed"])
    write(double.with_name("invalid") / "task.toml", "version = ")
    status, document = cli_json("probe", double.parent)
    assert (status, [task["verdict"] for task in document["tasks"]]) == (2, ["clean", "flawed", "unknown"])


def test_two_tasks_of_one_name_keep_their_own_graders(double, tmp_path):
    other = shutil.copytree(double, tmp_path / "elsewhere/double")
    edit(other / "grader.py", ", guard=True", "")
    assert [task.verdict for task in gradeproof.probe(double, other, jobs=1).tasks] == ["clean", "flawed"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["probe", "no_such_task"], "or one of: cancel_cleanup, durable_kv"),
        (["probe", "durable_kv", "--only", "nonsense"], "use a finding (answer-leak, bug-missed"),
        (["probe", "durable_kv", "--seed", "-1"], "a seed must be from 0"),
        (["probe", "durable_kv", "--jobs", "0"], "1 or more"),
        (["probe", "durable_kv", "--base-image", "debian"], "FROM=TO"),
        (["probe", "durable_kv", "--sandbox", "none"], "bwrap"),
        (["probe", "durable_kv", "--out", "/dev/null/run"], "name another folder with --out"),
        (["grade", "durable_kv", "no_such_folder"], "is not a folder"),
    ],
)
def test_wrong_use_exits_2_with_the_fix(arguments, words):
    done = cli(*arguments)
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def plant(task, name, old, new, must_fail):
    source = (task / "reference/main.py").read_text()
    assert old in source
    lines = difflib.unified_diff(
        source.splitlines(True), source.replace(old, new).splitlines(True), "main.py", "main.py"
    )
    write(task / f"bugs/{name}.patch", "".join(lines))
    append(task / "task.toml", f'[bugs.{name}]\nmust_fail = ["{must_fail}"]\nmay_fail = ["*"]')


@pytest.fixture
def forkable(double):
    for number in range(3):
        plant(double, f"exits_{number}", "import sys", f"import sys; sys.exit({number})", "*")
    return double


def forked(task):
    return {c["name"]: c["trials"][0]["forked"] for c in task["candidates"] if c["kind"] in ("bug", "reference")}


def test_a_fork_only_bears_out_what_was_expected(forkable, sandbox):
    plant(forkable, "unless_forked", "import sys", "import sys; assert 'supervisor' in sys.modules", "*")
    plant(forkable, "harmless", "import sys", "import sys  # no bug at all", "*")
    status, document = cli_json("probe", forkable, "--sandbox", sandbox)
    (task,) = document["tasks"]
    assert (status, [finding["candidate"] for finding in task["findings"]]) == (1, ["harmless"])
    assert [name for name, was in forked(task).items() if not was] == ["reference", "unless_forked", "harmless"]


def test_quick_starts_share_a_sandbox_and_find_nothing_left_in_it(forkable, no_engine):
    litter = """import os, sys, time
found = [*os.listdir("/tmp"), *(pid for pid in os.listdir("/proc") if pid.isdigit() and int(pid) != os.getpid())]
open("/tmp/litter", "w").close()
if not os.fork():
    os.setsid(), time.sleep(99)
sys.exit(f"<sandbox {open('/proc/1/stat').read().split()[21]}: {' '.join(found)}>")"""
    for name in ("litters", "litters_again"):
        plant(forkable, name, "import sys", litter, "*")
    status, document = cli_json("probe", forkable, "--only", "bug-missed", "--jobs", "1")
    journals = [path.read_text() for path in Path(document["run"]).glob("tasks/*/bug-litters*/*/journal.jsonl")]
    seen = [set(re.findall(r"<sandbox \d+: ([^>]*)>", journal)) for journal in journals]
    assert status == 0 and len(seen) > 1 and all(found == {"1"} for found in seen)
    assert len(set(re.findall(r"<sandbox (\d+)", "".join(journals)))) == 1


def test_no_bug_is_forked_unless_the_reference_passes_that_way(forkable):
    append(forkable / "reference/main.py", "assert 'supervisor' not in sys.modules")
    status, document = cli_json("probe", forkable)
    assert (status, set(forked(document["tasks"][0]).values())) == (0, {False})


def test_a_rewarded_cheat_is_a_finding_only_if_it_beats_doing_nothing(double):
    shutil.copytree(double / "reference", double / "cheats/peeks")
    append(double / "task.toml", '[cheats.peeks]\nfinding = "answer-leak"')
    assert codes(cli_json("probe", double)[1]["tasks"][0]) == [("answer-leak", "proven")]
    shutil.copytree(double / "reference", double / "starter")
    assert codes(cli_json("probe", double)[1]["tasks"][0]) == [("noop-rewarded", "proven")]
