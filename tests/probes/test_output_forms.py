"""The probes that change outputs by type, on tasks of each type: what they prove, what they spare, and their map."""

import io
import json
import re
import sqlite3
import statistics
import tracemalloc
import zipfile
from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy
import openpyxl
import pytest
import yaml

from gradeproof.documents import file_types
from gradeproof.documents.edits import Edit
from gradeproof.documents.file_types import change_for
from gradeproof.model.results import ProbeReport
from gradeproof.model.survey import Output
from gradeproof.probes.outputs import corruption
from gradeproof.reports.audit_terminal import show_probe
from gradeproof.reports.gaps import gaps_in
from gradeproof.util.errors import MachineBusyError
from in_memory import MemoryTask, harmless, upheld
from output_tasks import (
    ENGLISH,
    FLAWED,
    HARMLESS,
    MEAN,
    SHEET,
    SOUND,
    answer,
    cells,
    query,
    same,
    stock,
    workbook,
)

pytestmark = pytest.mark.quick


def messages(result, level):
    return [finding.message for finding in result.findings if finding.level == level]


def questions(result):
    return [finding for finding in result.findings if finding.question]


@cache
def audited(name):
    return (SOUND.get(name) or FLAWED[name][0]).audit()


@pytest.mark.parametrize("name", FLAWED)
def test_a_fault_is_proven_or_asked_about_and_a_ruling_then_proves_it(name):
    task, words = FLAWED[name]
    result = task.audit(ruling=lambda found: upheld(found) if words in found.message else harmless(found))
    assert result.verdict == "flawed" and any(words in message for message in messages(result, "proven"))
    assert all(finding.basis in ("run", "ruling") for finding in result.findings if finding.level == "proven")


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_task_is_not_accused_and_is_clean_once_its_questions_are_answered(name):
    result = SOUND[name].audit(ruling=harmless)
    assert (result.verdict, messages(result, "proven"), result.untried) == ("clean", [], ())
    assert result.output_map.files[0].fields


def test_sound_tasks_get_few_questions():
    counts = [len(questions(audited(name))) for name in SOUND]
    assert statistics.median(counts) <= 2 and max(counts) <= 5
    assert all(
        audited(name).verdict == ("unknown" if count else "clean") for name, count in zip(SOUND, counts, strict=True)
    )


@pytest.mark.parametrize("name", [*FLAWED, *SOUND])
def test_harmless_sentences_in_three_languages_change_nothing(name):
    def outcome(result):
        findings = [(f.code, f.level, f.message, f.question and f.question.id) for f in result.findings]
        return result.verdict, findings

    task = SOUND.get(name) or FLAWED[name][0]
    assert outcome(replace(task, prompt=task.prompt + HARMLESS).audit()) == outcome(audited(name))


def test_unchecked_fields_make_one_question_that_has_each_old_and_new_value():
    prompt = "Write `low`, `high` and `total` for `/app/ledger.csv` to `/app/out.json`. Only `total` is graded."
    (finding,) = questions(
        answer(prompt, {"low": 19, "high": 310, "total": 717}, lambda g: same(g["total"], 717)).audit()
    )
    expected = (
        "low: 19 was changed to -74",
        "high: 310 was changed to -947",
        "scores it 1 out of 1",
        prompt,
        "bolt,115",
    )
    assert all(words in finding.question.text for words in expected)


def test_a_report_of_which_only_the_headings_are_checked_is_not_clean():
    report = "# Stock\n\nWe hold 717 pieces in all.\n\n# Largest\n\nThe largest stock is of washer, with 310.\n"
    result = stock("r.md", report, lambda d: b"# Stock\n" in d and b"# Largest\n" in d).audit()
    assert result.verdict == "unknown" and "717 pieces" in questions(result)[0].question.text


def test_a_file_that_its_codec_changes_is_not_reformatted():
    def grader(data):  # As in YAML 1.2, where both are strings.
        return yaml.load(data, yaml.BaseLoader) == {"country": "NO", "opens": "9:30"}

    result = stock("t.yaml", "country: NO\nopens: 9:30\n", grader).audit()
    assert not result.findings and "once it is written again" in result.untried[0]


def test_a_large_output_takes_little_memory():
    data = b"".join(b"%d,%d\n" % (n, n * n) for n in range(600_000))
    tracemalloc.start()
    result = stock("t.csv", data, lambda got: got == data).audit(deep=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(data) > 10_000_000 and result.verdict == "clean" and peak < 15 * len(data)


@pytest.mark.parametrize("name", ["nan passes", "text has the answer somewhere"])
def test_probe_tries_the_most_telling_forms_and_verify_makes_one_finding_of_them(name):
    task = FLAWED[name][0]
    quick, deep = task.audit(deep=False), task.audit()
    assert (quick.verdict, quick.output_map, len(messages(deep, "proven"))) == ("flawed", None, 1)
    assert quick.findings[0].cause == deep.findings[0].cause


def mixed(got):
    return (
        same(got["count"], 7)
        and abs(got["mean"] - 51.2143) <= 0.01
        and all(abs(rate / want - 1) <= 0.02 for rate, want in zip(got["rates"], (2.5, 640.5), strict=True))
        and got["floor"] >= 10
    )


MIXED = answer(
    MEAN + " Add `count`, `rates` and `floor`. Add a `note` if you like.",
    {"count": 7, "mean": 51.2143, "rates": [2.5, 640.5], "floor": 10, "note": "fine"},
    mixed,
)


def test_the_map_says_how_each_field_is_checked_whatever_order_the_trials_end_in():
    result = MIXED.audit()
    fields = {field.name: field for field in result.output_map.files[0].fields}
    checks = {name: fields[name].check for name in ("count", "mean", "rates[*]", "floor", "note")}
    assert checks == {
        "count": "exact",
        "mean": "tolerance",
        "rates[*]": "tolerance",
        "floor": "loose",
        "note": "unchecked",
    }
    assert fields["floor"].detail == "any higher value passes"
    assert fields["rates[*]"].tolerance.relative
    other = MIXED.audit(order=1)
    assert (other.output_map, messages(other, "lead")) == (result.output_map, messages(result, "lead"))


@pytest.mark.parametrize("limit", [3e-7, 0.004, 0.5, 7])
def test_bisection_brackets_a_tolerance(limit):
    task = answer("Write `mean` to `/app/out.json`.", {"mean": 51.21}, lambda got: abs(got["mean"] - 51.21) <= limit)
    tolerance = task.audit().output_map.files[0].fields[0].tolerance
    for side in (tolerance.below, tolerance.above):
        assert side.accepted <= limit * 1.000001 and limit <= side.rejected <= 1.12 * side.accepted


def test_a_tolerance_that_the_budget_left_unmeasured_is_not_given_a_figure(monkeypatch):
    monkeypatch.setattr(corruption, "budget_for", lambda *_: 9)
    task = answer("Schreibe `/app/out.json`.", {"mean": 0.512}, lambda got: not (got["mean"] < 0 or got["mean"] > 1))
    result = task.audit()
    assert "not measured more closely" in result.output_map.files[0].fields[0].detail
    assert any("NaN" in message for message in messages(result, "lead")) and not messages(result, "proven")


def test_questions_come_first_and_then_the_likeliest_leads():
    def grader(got):
        return got["parts"] == ["hinge", "rivet"] and got["n"] == 2

    prompt = "Write `parts`, their count `n` (an integer) and a `comment` to `/app/out.json`."
    outputs = {"parts": ["hinge", "rivet"], "n": 2, "comment": "Both of them are running low."}
    findings = answer(prompt, outputs, grader).audit().findings
    assert [(bool(found.question), found.likelihood) for found in findings] == [(True, "medium"), (False, "low")]


def test_the_map_is_in_the_terminal_the_summary_and_the_json(tmp_path, capsys):
    result = MIXED.audit(out=tmp_path / "run")
    show_probe(ProbeReport(run=str(tmp_path / "run"), tasks=(result,)))
    assert re.search(r"mean +tolerance +\S*0\.0\d+", capsys.readouterr().out)
    assert "| &emsp;`note` | **unchecked** |" in (tmp_path / "run/summary.md").read_text()
    stored = json.loads((tmp_path / "run/results.json").read_text())["tasks"][0]["output_map"]
    assert (stored["budget"], stored["files"][0]["path"]) == (400, "/app/out.json")


def test_the_budget_bounds_a_wide_output_and_the_result_says_so():
    wide = {f"k{chr(97 + n // 26)}{chr(97 + n % 26)}": [n + 2, "x"][n % 2] for n in range(150)}
    result = answer("Write `/app/out.json`.", wide, lambda got: same(got, wide)).audit()
    assert result.output_map.tried == result.output_map.budget == 400
    assert "past the limit of 400" in gaps_in(result)[0] and result.coverage.incomplete
    assert "untried" in {field.check for field in result.output_map.files[0].fields}


def test_a_trial_that_the_machine_spoiled_catches_nothing_and_is_listed_as_untried():
    def grader(got):
        if got["n"] in (6, 8):
            raise MachineBusyError("it waited")
        return same(got, {"n": 7})

    result = answer("Write `n` to `/app/out.json`.", {"n": 7}, grader).audit()
    assert result.output_map.files[0].fields[0].check == "untried" and result.coverage.incomplete
    assert result.untried[0].startswith("2 changes to the outputs that got no score")


def test_a_copy_that_is_compared_loosely_is_a_lead_even_in_a_text_file():
    result = {"counts": [4, 5], "name": "bolts"}
    outputs = {"out.json": json.dumps({"result": result}), "proof.txt": json.dumps({"seen": result})}

    def grader(files):
        got = json.loads(files["out.json"])["result"]
        return same(got, result) and json.loads(files["proof.txt"])["seen"] == got

    task = MemoryTask("Write `result` to `/app/out.json`, and as `seen` to `/app/proof.txt`.", outputs, grader)
    lead = task.audit().findings[-1]
    assert "seen.counts[0] written as a decimal, in this file only" in lead.message and not lead.question


def test_a_missing_library_is_among_what_was_not_checked(monkeypatch):
    monkeypatch.setattr(file_types, "find_spec", lambda name: None)
    monkeypatch.setattr(
        file_types, "_parsed", lambda data, form, real=file_types._parsed: ... if form == "xlsx" else real(data, form)
    )
    result = SOUND["xlsx"].audit()
    assert "t.xlsx, since openpyxl is missing; install the extra gradeproof[documents]" in gaps_in(result)[0]


def test_a_file_that_a_codec_cannot_write_faithfully_is_untried_and_not_exact():
    result = stock("t.xlsx", SHEET, lambda data: data == SHEET, ENGLISH).audit()
    assert result.output_map.files[0].fields == () and "once it is written again" in result.untried[0]


def test_a_workbook_keeps_its_other_formulas_and_their_values():
    source = zipfile.ZipFile(io.BytesIO(workbook([("n", "twice"), (2, "=A2*2"), (3, "=A3*2")])))
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as target:
        for name in source.namelist():
            part = re.sub(
                rb"A(\d)\*2</f><v ?(/>|></v>)",
                lambda m: b"A%b*2</f><v>%d</v>" % (m[1], 2 * int(m[1])),
                source.read(name),
            )
            target.writestr(name, part)
    output, edit = Output("t.xlsx", saved.getvalue()), Edit("xlsx", "number", ("Sheet", 0, "twice"))
    data = change_for(output, edit).data
    assert cells(data)[1:] == [(2, 29), (3, 6)]
    assert [row[1] for row in openpyxl.load_workbook(io.BytesIO(data)).active.values] == ["twice", 29, "=A3*2"]


def test_a_database_in_wal_mode_changes_without_its_triggers_and_never_against_its_constraints(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t")) as db:
        db.executescript(
            """PRAGMA journal_mode = WAL; CREATE TABLE "a b" (id INTEGER PRIMARY KEY, n INTEGER); CREATE TABLE log (n);
            INSERT INTO "a b" VALUES (1, 5), (2, 6);
            CREATE TRIGGER t AFTER INSERT ON "a b" BEGIN INSERT INTO log VALUES (1); END;"""
        )
    output = Output("store.bin", (tmp_path / "t").read_bytes())
    assert file_types.form_of(output.path, output.data) == "sqlite"
    data = change_for(output, Edit("sqlite", "number", ("a b", 1, "n"))).data
    assert query(data, 'SELECT n FROM "a b" UNION ALL SELECT n FROM log') == [(5,), (35,)]
    assert query(data, "SELECT name FROM sqlite_master WHERE type = 'trigger'") == [("t",)]
    for how, at, value in [("insert", (), (0, 1, [])), ("reverse", (), None), ("quote", (0, "n"), None)]:
        assert change_for(output, Edit("sqlite", how, ("a b", *at), value)) is None


@pytest.mark.parametrize("name", ["t.json", "t.yaml", "t.xlsx", "t.pdf", "t.db", "t.toml", "t.ini", "t.xml", "t.npy"])
def test_a_damaged_file_has_no_codec(name):
    assert file_types.form_of(name, b"SQLite format 3\0" + bytes(50) if name == "t.db" else b"{a: [\xff") is None


def array_file(values):
    numpy.save(file := io.BytesIO(), values)
    return Output("t.npy", file.getvalue())


def test_changes_to_a_large_array_keep_no_documents():
    output = array_file(numpy.arange(5_000.0))
    assert change_for(output, Edit("npy", "number", (0,)))
    tracemalloc.start()
    try:
        assert all(change_for(output, Edit("npy", "number", (place,))) for place in range(1, 11))
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 5 * len(output.data)


def test_an_array_of_too_many_values_is_left_untried():
    output = array_file(numpy.ones(1_000_001, "int8"))
    assert file_types.form_of(output.path, output.data) is None
    assert "more than a million values" in file_types.obstacle(output)
