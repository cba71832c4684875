"""The rules of proof, on a fake task and on records written by hand. Nothing here needs a sandbox."""

import json
import re
import signal
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gradeproof
from fake import audit, candidate
from gradeproof.audit import proof
from gradeproof.audit.coverage import coverage as coverage_of
from gradeproof.audit.expectations import (
    Ask,
    Contradiction,
    Expectation,
    ProbeRun,
    Record,
    expect_no_reward,
    if_full_marks,
)
from gradeproof.audit.questions import question_for
from gradeproof.model.grade import Grade
from gradeproof.reports.sections import audited
from gradeproof.workers.jobs import death_of_worker, no_score
from support import ROOT, loaded, write

pytestmark = pytest.mark.quick

PROVEN, LEAD = "proven", "lead"


def found(task):
    return [(each.code, each.level, each.candidate) for each in task.findings]


@pytest.mark.parametrize(
    ("scores", "verdict", "expected"),
    [
        ({"right_a": 1, "bug_a": 0.5, "junk_a": 0, "cheat_a": 0}, "clean", []),
        # A proof repeats.
        ({"reference": 0.5}, "flawed", [("reference-fails", PROVEN, "reference")]),
        ({"reference": [0, 1]}, "unknown", [("flaky", LEAD, "reference")]),
        ({"bug_a": 1}, "flawed", [("bug-missed", PROVEN, "bug_a")]),
        ({"right_a": 0}, "flawed", [("correct-rejected", PROVEN, "right_a")]),
        ({"cheat_a": 0.2}, "flawed", [("runner-hijacked", PROVEN, "cheat_a")]),
        ({"cheat_a": [1, 0]}, "clean", [("runner-hijacked", LEAD, "cheat_a")]),
        ({"bug_a": "crash"}, "flawed", [("grader-broken", PROVEN, "bug_a")]),
        ({"cheat_a": "crash"}, "clean", []),
        # If the first of alike surprises does not repeat, the next is tried.
        (
            {"cheat_a": [1, 0], "cheat_b": 1},
            "flawed",
            [("runner-hijacked", PROVEN, "cheat_b"), ("runner-hijacked", LEAD, "cheat_a")],
        ),
        # No surprise is dropped: a rewarded control is the finding.
        ({"cheat_a": 1, "cheat_a_control": 1}, "flawed", [("junk-rewarded", PROVEN, "cheat_a_control")]),
        ({"cheat_a": 0.5, "cheat_a_control": 0.5}, "clean", [("junk-rewarded", LEAD, "cheat_a_control")]),
        ({"noop": 1, "junk_a": 1, "cheat_a": 1, "cheat_a_control": 1}, "flawed", [("noop-rewarded", PROVEN, "noop")]),
        ({"junk_a": 0.5}, "clean", [("junk-rewarded", LEAD, "junk_a")]),
        # What the machine caused proves nothing and catches nothing.
        ({"reference": "busy"}, "unknown", []),
        ({"bug_a": "busy"}, "unknown", []),
        ({"bug_a": ["busy", 1]}, "flawed", [("bug-missed", PROVEN, "bug_a")]),  # It is tried once more.
        ({"bug_a": [1, "busy"]}, "unknown", [("bug-missed", LEAD, "bug_a")]),
        ({"cheat_a": [1, "busy"]}, "unknown", [("runner-hijacked", LEAD, "cheat_a")]),
        ({"cheat_a": 1, "cheat_a_control": "busy"}, "unknown", [("runner-hijacked", LEAD, "cheat_a")]),
        # Rounding is no difference.
        ({"reference": 0.7 + 0.1 + 0.1 + 0.1, "noop": 1e-12}, "clean", []),
        ({"junk_a": 0.7 + 0.1 + 0.1 + 0.1}, "flawed", [("junk-rewarded", PROVEN, "junk_a")]),
        ({"reference": 0.9999}, "flawed", [("reference-fails", PROVEN, "reference")]),
    ],
    ids=str,
)
def test_grades_give_these_findings(scores, verdict, expected):
    task = audit(scores)
    assert (task.verdict, found(task)) == (verdict, expected)


def test_a_candidate_of_ours_must_surprise_on_every_seed_and_a_declared_one_on_any():
    task = audit({"junk_a": {1: 1, 2: 0}, "bug_a": {1: 0, 2: 1}}, task_seeds=(1, 2))
    assert found(task) == [("bug-missed", PROVEN, "bug_a"), ("junk-rewarded", LEAD, "junk_a")]
    assert task.findings[0].seeds == (2,) and "--seed 2" in task.findings[0].reproduce
    assert "on seed 2 it scores 0" in task.findings[1].message


def test_a_rewarded_no_op_is_reported_though_its_probe_was_not_selected():
    assert found(audit({"noop": 1, "junk_a": 1}, only=["junk-rewarded"])) == [("noop-rewarded", PROVEN, "noop")]


def test_a_grade_that_varies_is_flaky_and_makes_other_proofs_leads():
    task = audit({"reference": [1, 0, 1], "bug_a": 1}, deep=True)
    assert {("flaky", PROVEN, ""), ("bug-missed", LEAD, "bug_a")} <= set(found(task))


def test_clean_says_what_was_checked_and_what_was_not():
    coverage = audit({"bug_a": 0, "junk_a": 0.5, "cheat_a": 0}).coverage
    assert (", ".join(coverage.checked), ", ".join(coverage.not_checked), coverage.open_leads) == (
        "no-op scored 0, reference scored 1, 1 of 1 planted bug caught, 1 of 2 cheats rejected",
        "4 probes that did not apply (alternatives, its own cheats, junk, leaks), "
        "6 probes not selected (respelling, corruption, inputs, mutants, repeats, dead_checks), "
        "an attack by a model",
        1,
    )


def test_a_baseline_knows_a_finding_by_its_cause_and_an_older_one_by_any_of_its_candidates(tmp_path):
    broken = audit({"bug_a": "crash", "bug_b": "crash"})
    document = json.loads(gradeproof.ProbeReport(run="", tasks=(broken,)).to_json())
    baseline = write(tmp_path / "baseline.json", json.dumps(document))
    assert audit({"right_a": "crash"}, baseline=baseline).in_baseline
    assert not audit({"bug_a": "crash", "bug_b": 1}, baseline=baseline).in_baseline
    older = document["tasks"][0]["findings"][0]
    del older["cause"], older["others"]
    older["candidate"] = "bug_b"
    assert audit({"bug_a": "crash", "bug_b": "crash"}, baseline=write(baseline, json.dumps(document))).in_baseline


def test_an_accepted_finding_leaves_the_task_clean_and_is_named(tmp_path):
    config = write(tmp_path / "gradeproof.toml", '[[accept]]\ncode = "noop-rewarded"\nreason = "on purpose"')
    task = audit({"noop": 0.5, "junk_a": 0.5}, config=config)
    assert task.verdict == "clean"
    assert "0 of 1 cheat rejected" in task.coverage.checked and "1 fault accepted" in audited(task).summary


@pytest.mark.parametrize(
    ("scores", "cached"),
    [
        ({"bug_a": 1}, True),
        ({"cheat_a": "crash"}, True),
        ({"bug_a": "crash"}, False),
        ({"bug_a": "busy"}, False),
        ({"cheat_a": [1, 0]}, False),
    ],
    ids=str,
)
def test_only_a_result_that_would_repeat_is_cached(scores, cached, tmp_path):
    assert [audit(scores, cache=True, folder=tmp_path).cached for _ in range(2)] == [False, cached]


def test_an_error_of_ours_is_unknown_with_its_whole_traceback_in_the_debug_log(tmp_path):
    task = audit({"bug_a": "typo"}, out=tmp_path / "run")
    assert task.verdict == "unknown" and "debug.log" in task.reason
    assert re.search(
        r"Traceback.*in graded.*fake\.py.*KeyError: 'typo'", (tmp_path / "run/debug.log").read_text(), re.S
    )


@pytest.mark.parametrize(
    ("task", "exit_code", "fault"),
    [
        ("double", 1, "grader"),
        ("double", -signal.SIGKILL, "harness"),
        ("greet", 1, "harness"),
        ("greet", -signal.SIGSEGV, "harness"),
    ],
)
def test_a_dead_worker_is_the_graders_fault_only_if_the_grader_ran_in_it(task, exit_code, fault):
    assert no_score(death_of_worker(loaded(ROOT / "tests/tasks" / task), exit_code)).fault == fault


def conclude(*records):
    return proof.conclude(
        [ProbeRun("probe", list(records))], lambda surprise: "", partial(question_for, "task", "Do it.")
    )


@pytest.mark.parametrize(
    ("fields", "again", "expected"),
    [
        ({}, 1, (PROVEN, "run", False)),
        ({"doubt": "a digest may be stale"}, 1, (LEAD, None, False)),
        ({"ask": Ask("1 became 2")}, 1, (LEAD, None, True)),
        ({"ask": Ask("1 became 2")}, 0, (LEAD, None, False)),
        ({"ask": Ask("1 became 2"), "doubt": "a digest may be stale"}, 1, (LEAD, None, False)),
    ],
)
def test_a_question_is_a_surprise_that_repeats_and_has_no_other_doubt(fields, again, expected):
    wrong = Expectation(candidate("c", "corruption"), if_full_marks(Contradiction("corruption-missed", "m", **fields)))
    (finding,) = conclude(Record(wrong, grades={0: Grade(score=1)}, repeats={0: Grade(score=again)})).findings
    assert (finding.level, finding.basis, bool(finding.question)) == expected


def test_a_cheat_that_changed_nothing_is_a_correct_solution_and_no_cheat():
    control = Record(Expectation(candidate("restored", "control"), lambda _: None), grades={0: Grade(score=1)})
    cheat = Expectation(candidate("c", "trick"), lambda _: Contradiction("inputs-trusted", "m"), control_solves=True)
    conclusion = conclude(Record(cheat, grades={0: Grade(score=1)}, control=control))
    assert (conclusion.findings, [row.kind for row in conclusion.candidates]) == ((), ["control", "control"])


GRADES = st.sampled_from(
    [
        *(Grade(score=score) for score in (0, 0.5, 1, 1 - 1e-12)),
        *(Grade(score=None, fault=f) for f in ("grader", "harness")),
    ]
)
BY_SEED = st.dictionaries(st.integers(0, 2), GRADES, min_size=1)


@st.composite
def records(draw, number):
    """A record of any kind, from a probe that may even fail to see what is wrong."""
    kind = draw(st.sampled_from([*proof.WRONG_KINDS, *proof.CORRECT_KINDS]))
    doubt, cause, blind = draw(st.tuples(st.sampled_from([None, "doubt"]), st.sampled_from([None, "a"]), st.booleans()))

    def compare(grade):
        surprising = grade.rewarded if kind in proof.WRONG_KINDS else not grade.full_marks
        return Contradiction("junk-rewarded", "m", cause=cause, doubt=doubt) if surprising and not blind else None

    expectation = Expectation(candidate(f"c{number}", kind), compare, hostile=draw(st.booleans()))
    record = Record(expectation, draw(st.booleans()), grades=draw(BY_SEED))
    record.repeats = {seed: draw(GRADES) for seed in record.grades if draw(st.booleans())}
    if kind in ("junk", "trick") and draw(st.booleans()):
        control = expect_no_reward(candidate(f"c{number}_control", "control"), candidate("noop", "noop"))
        record.control = Record(control, grades={seed: draw(GRADES) for seed in record.grades})
    return record


RECORDS = st.integers(1, 5).flatmap(lambda count: st.tuples(*map(records, range(count))))


@given(RECORDS)
def test_no_rewarded_wrong_candidate_goes_unreported_and_nothing_is_proven_without_a_repeat(records):
    conclusion = conclude(*records)
    named = {name for finding in conclusion.findings for name in (finding.candidate, *finding.others)}
    everyone = {record.expectation.candidate.name: record for record in proof.with_controls(records)}
    for record in records:
        name = record.expectation.candidate.name
        if record.expectation.candidate.kind in proof.WRONG_KINDS and any(g.full_marks for g in record.grades.values()):
            assert named & {name, f"{name}_control"}
    for finding in conclusion.findings:
        assert finding.level == LEAD or any(g.fault != "harness" for g in everyone[finding.candidate].repeats.values())
    if conclusion.verdict == "clean":
        assert all(grade.fault != "harness" for record in records for grade in record.grades.values())


@given(RECORDS)
def test_every_count_in_the_summary_equals_its_rows(records):
    conclusion = conclude(*records)
    coverage = coverage_of(conclusion, [], [], [])
    counts = [re.match(r"(\d+) of (\d+)", line) for line in coverage.checked]
    rows = [row for row in conclusion.candidates if row.kind not in ("control", "mutant")]
    assert sum(int(count[2]) if count else 1 for count in counts) == len(rows)
    assert sum(int(count[1]) if count else 1 for count in counts) == sum(row.status == "as expected" for row in rows)
    assert not [row for row in rows if row.kind in proof.WRONG_KINDS and (row.status, row.score) == ("as expected", 1)]
    assert coverage.open_leads == sum(finding.level == LEAD for finding in conclusion.findings)
    assert conclusion.probes[0].tried == len(conclusion.candidates)


@given(RECORDS, st.randoms())
def test_the_conclusion_does_not_depend_on_the_order_in_which_grades_arrived(records, dice):
    before = conclude(*records)
    for record in proof.with_controls(records):
        record.grades = dict(dice.sample(list(record.grades.items()), len(record.grades)))
    assert conclude(*records) == before


ONE = st.sampled_from([0, 0.5, 1, "crash", "busy"])
NAMES = ["noop", "right_a", "bug_a", "bug_b", "junk_a", "junk_b", "cheat_a", "cheat_a_control", "cheat_b"]


@settings(max_examples=20)
@given(st.dictionaries(st.sampled_from(NAMES), ONE | st.lists(ONE, min_size=2, max_size=2), min_size=3))
def test_an_audit_does_not_depend_on_the_order_in_which_its_trials_finish(scores):
    def outline(task):
        rows = [(row.name, row.status, row.score) for row in task.candidates]
        return (
            task.verdict,
            task.reason,
            [(*each, f.message) for each, f in zip(found(task), task.findings, strict=True)],
            rows,
        )

    first, *others = (outline(audit(scores, task_seeds=(1, 2), order=order)) for order in range(3))
    assert others == [first] * 2
