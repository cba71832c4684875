"""What the terminal says first, what it folds away, and that its words match what was measured."""

import shutil

import pytest

import gradeproof
from fake import audit
from gradeproof.formats.container.failures import failed_tests
from gradeproof.formats.native.oracle import NativeOracle
from gradeproof.model.grade import Check
from gradeproof.model.output_map import FieldCheck, FileCheck, OutputMap
from gradeproof.model.results import CheckResult, GradeReport, ProbeReport
from gradeproof.probes.registry import all_probes
from gradeproof.reports.audit_terminal import show_probe
from gradeproof.reports.gaps import TRIES
from gradeproof.reports.output_map import rows_of
from gradeproof.reports.pages import write_pages
from gradeproof.reports.sections import audited
from gradeproof.reports.terminal import show_grade
from in_memory import MemoryTask
from output_tasks import answer
from reported import finding, question, task
from support import ROOT, cli, write

pytestmark = pytest.mark.quick


@pytest.fixture
def shown(capsys):
    def text(*tasks, **options):
        show_probe(ProbeReport(run="/run", tasks=tasks), **options)
        return capsys.readouterr().out

    return text


def test_a_task_opens_with_its_verdict_and_the_next_steps_and_then_its_faults_from_the_worst(shown):
    found = [finding("correct-rejected"), question("blind-spot"), finding("answer-leak", "Hide them.")]
    lines = shown(task("one", *found)).splitlines()
    assert lines[0] == "one: flawed: the agent can read the answers; 1 more proven fault; 1 open question"
    assert lines[2:4] == ["What to do next", " 1. Fix the worst fault. Seen. Hide them."]
    assert [line.strip() for line in lines if line.startswith("      gradeproof")] == [
        "gradeproof review /run",
        "gradeproof pin /run",
    ]
    assert lines[lines.index("answer-leak (proven)") - 1] == "Fault 1 of 2: the agent can read the answers"
    titles = [line for line in lines if line.endswith(("(proven)", "(question)"))]
    assert titles == ["answer-leak (proven)", "correct-rejected (proven)", "blind-spot (question)"]


def test_clean_says_how_many_wrong_candidates_passed_and_what_was_not_checked_and_folds_the_scores(shown):
    result = audit({"bug_a": 0, "junk_a": 0.5, "cheat_a": 0})
    text = shown(result)
    assert text.startswith("task: clean: no fault is proven, but 1 of 3 candidates that may be wrong got a reward")
    gaps = text.partition("\nNot checked by this audit\n")[2].partition("\n\n")[0]
    assert all(words in gaps for words in ("wrong outputs (corruption)", "no model attacked", "leaked answers (leaks)"))
    folded = ("bug bug_a", "the task has no alternatives")
    assert not any(words in text for words in folded) and all(words in shown(result, verbose=True) for words in folded)
    assert text.index("1 of 1 planted bug caught") > text.index("Not counted in the verdict")
    assert set(TRIES) == set(all_probes())


def test_an_obstacle_is_shown_whole_and_no_pin_is_advised_for_the_tasks_own_candidate(shown):
    text = shown(task("one", reason="the build failed:\nline 2"))
    assert text.startswith("one: unknown: the build failed:\n    line 2\n") and "Remove what stopped the audit" in text
    assert "gradeproof pin" not in shown(audit({"bug_a": 1})) and "gradeproof pin" in shown(audit({"cheat_a": 1}))


def test_only_takes_the_name_that_a_report_gives_a_probe():
    result = audit({"bug_a": 1, "cheat_a": 1}, only=["tricks"])
    assert [found.code for found in result.findings] == ["runner-hijacked"] and "bugs" in result.coverage.not_selected
    with pytest.raises(gradeproof.UsageError, match="mutants is not a quick probe"):
        audit({}, only=["mutants"])
    with pytest.raises(gradeproof.UsageError, match=r"neither a finding nor a probe.*answer-leak.*tricks"):
        audit({}, only=["trick"])


def test_a_field_that_takes_a_wrong_value_is_not_called_exact():
    result = answer("Write `n` to `/app/out.json`.", {"n": 7.5}, lambda got: not abs(got["n"] - 7.5) > 0).audit()
    assert any(found.level == "proven" and "NaN at n" in found.message for found in result.findings)
    assert result.output_map.files[0].fields[0].check == "loose"


def test_the_map_colours_only_what_a_finding_is_about_and_never_calls_that_file_sound():
    exact = (FieldCheck(name="n", check="exact"),)
    files = (FileCheck(path="/app/out", check="required", fields=exact), FileCheck(path="/tmp/x", check="unchecked"))
    found = audited(task("one", finding("junk-rewarded", message="Zeros in /app/out score 1."))).found
    rows = rows_of(OutputMap(budget=9, tried=9, files=files), found=found)
    assert [(row.check, row.tone) for row in rows] == [("loose", "bad"), ("exact", ""), ("unchecked", "")]


def test_a_file_that_the_tests_can_do_without_is_not_said_to_be_unread():
    outputs = {"out.json": "[7]", "made.json": "[8]"}
    result = MemoryTask("Write `/app/out.json`.", outputs, lambda files: files["out.json"] == b"[7]").audit()
    (made,) = (file for file in result.output_map.files if file.path == "/app/made.json")
    assert made.detail.endswith("the tests ignore it or make it anew")


def test_grade_shows_the_failed_assertion_and_not_the_output_around_it(tmp_path, capsys):
    output = "noise\n____ test_total ____\n>   assert total == 5\nE   assert 4 == 5\nnoise\n"
    check = Check.unless(f"got 0\nIts output ends:\n{output}", gradeproof.Case("verifier"), "reward", "all")
    fields = {"checks": (CheckResult.of(check, 0),), "failures": failed_tests(output), "score": 0}
    show_grade(report := GradeReport(run=str(tmp_path), task="one", candidate="c", **fields))
    text = capsys.readouterr().out
    assert text.startswith("failed: test_total\n    >   assert total == 5\n    E   assert 4") and "noise" not in text
    write_pages(tmp_path, report)
    assert all("assert 4 == 5" in (tmp_path / name).read_text() for name in ("report.html", "summary.md"))


def test_a_dry_run_gives_no_range_that_is_the_same_for_every_task():
    first, *rest = cli("verify", ROOT / "tests/tasks/shout", "--dry-run").stdout.splitlines()
    assert first == "shout: terminal-bench, 2 trials of its own candidates" and "only a run shows" in rest[-1]


def test_a_command_repeats_no_setting_and_keeps_the_sandbox_that_was_asked_for(shown, tmp_path, monkeypatch):
    write(tmp_path / "gradeproof.toml", 'prefetch = "host"\n[base_images]\na = "b"\nc = "d"')
    monkeypatch.chdir(tmp_path)

    def flags(**options):
        result = audit({"bug_a": 1}, folder=tmp_path, **options)
        return result.findings[0].reproduce.partition("/candidate")[2].split(), shown(result)

    words, text = flags(sandbox="bwrap", base_images={"c": "e"})
    assert words == ["--sandbox", "bwrap", "--base-image", "c=e", "--no-cache"] and "--sandbox bwrap" in text
    assert flags(sandbox="auto")[0] == ["--no-cache"]
    assert "a=b" in flags(config=shutil.copy("gradeproof.toml", "other.toml"))[0]


def test_a_pin_is_not_counted_as_a_planted_bug(no_engine, double):
    write(double / "gradeproof-pins/zero/candidate/main.py", "input()\nprint(0)")
    write(double / "gradeproof-pins/zero/pin.json", '{"kind": "bug", "code": "blind-spot", "message": "Wrong."}')
    (result,) = gradeproof.probe(double, only=["bugs", "pins"], jobs=1).tasks
    assert {"1 of 1 planted bug caught", "1 of 1 pin graded correctly"} <= set(result.coverage.checked)
    assert [row.label for row in audited(result).rows if row.kind == "bug"] == ["bug drops_sign", "pin zero"]


def test_a_cap_on_mutants_is_not_blamed_on_time(no_engine, double):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NativeOracle, "most_mutants", 2)
        (result,) = gradeproof.verify(double, only=["mutants"], jobs=1, cache=False).tasks
    assert result.untried == (
        f"{len(result.mutants) - 2} of {len(result.mutants)} mutants, past the limit of 2 for one task",
    )
    assert "budget" not in result.coverage.checked[-1]
