"""A suite's report: its causes, its size, and the short commands."""

import json
import random
import re
import subprocess
from typing import get_args

import pytest
from markdown_it import MarkdownIt

import gradeproof
from gradeproof.audit.shared_faults import with_shared
from gradeproof.model.findings import Code
from gradeproof.model.results import ProbeReport
from gradeproof.model.task import Environment, Image
from gradeproof.reports.audit_terminal import show_probe
from gradeproof.reports.causes import causes_of
from gradeproof.reports.meanings import MEANINGS
from gradeproof.reports.origin import Origin
from gradeproof.reports.pages import write_pages
from gradeproof.reports.sections import audited, sections_of
from reported import finding, question, task
from support import ROOT, write

pytestmark = pytest.mark.quick


def test_causes_are_ranked_by_standing_then_harm_then_reach_and_each_has_a_fix():
    tasks = (
        task("a", finding("correct-rejected"), finding("noop-rewarded", level="lead")),
        task("b", finding("correct-rejected"), finding("junk-rewarded", "Rare."), finding("blind-spot", "Add 1.")),
        task("c", finding("junk-rewarded", "Common."), finding("blind-spot", "Add 2.")),
        task("d", finding("junk-rewarded", "Common."), finding("reward-forged", scope="harness")),
        task("e", finding("noop-rewarded", accepted="Meant.")),
        *(task(name, reason=f"/tasks/{name}/task.toml: is missing") for name in ("first", "second")),
    )
    causes = causes_of(sections_of(ProbeReport(run="", tasks=tasks)))
    assert [
        (each.standing, each.example and each.example.code, [task.name for task in each.tasks]) for each in causes
    ] == [
        ("fault", "junk-rewarded", ["c", "d"]),
        ("fault", "junk-rewarded", ["b"]),
        ("fault", "blind-spot", ["b", "c"]),
        ("fault", "correct-rejected", ["a", "b"]),
        ("unchecked", None, ["first", "second"]),
        ("harness", "reward-forged", ["d"]),
        ("lead", "noop-rewarded", ["a"]),
    ]
    assert all(each.fix for each in causes if each.example)
    assert sorted(each.code for each in MEANINGS if not each.causes) == sorted(get_args(Code))


def test_the_summary_of_a_hundred_tasks_fits_on_two_screens_and_their_text_stays_text(tmp_path):
    dice, hostile = random.Random(0), "[a](//b) @c #1 <img src=x> www.example.org :smile: *d* "
    fixes = [f"{hostile}{n} " + "Check that value. " * 30 for n in range(4)]

    def some(number):
        kinds = [{}, {"level": "lead"}, {"scope": "harness"}, {"in_baseline": True}]
        found = [
            finding(dice.choice(get_args(Code)), dice.choice(fixes), **dice.choice(kinds)) for _ in range(number % 4)
        ]
        return task(f"a-task-with-a-long-name-{number}", *found, reason=f"{hostile}{number}" * (number % 8 == 0))

    write_pages(tmp_path, ProbeReport(run=str(tmp_path), tasks=tuple(map(some, range(100)))))
    text = (tmp_path / "summary.md").read_text()
    assert sum(len(line) // 120 + 1 for line in text.splitlines()) <= 100 and len(text) < 8000
    assert "Doing nothing is rewarded" in text.partition("worst first")[2].partition("\n1. ")[2].partition("\n")[0]
    outside_code = re.sub("<code>.*?</code>", "", MarkdownIt("js-default", {"html": True}).render(text))
    assert not any(word in outside_code for word in ("<a ", "<img", "@c", "#1", "www.", ":smile", "<em>"))


def planted(folder, **fields):
    message = f"A candidate plants {folder}/activate."
    return finding("runner-hijacked", "Remove it first.", candidate="plants_activate", message=message, **fields)


def test_a_shared_fault_is_shown_once_and_each_task_by_what_is_its_own(tmp_path, capsys):
    tasks = with_shared(
        [
            *(task(f"plain-{number}", planted(f"/{number}")) for number in range(20)),
            task("unchecked", reason="no image"),
            task("asks", planted("/a"), question("corruption-missed")),
            task("proves", planted("/b"), finding("junk-rewarded", "Compare.")),
        ]
    )
    assert [[each.shared_by for each in one.findings] for one in tasks[-3:]] == [[], [22, 0], [22, 0]]
    show_probe(report := ProbeReport(run=str(tmp_path), tasks=tasks))
    write_pages(tmp_path, report)
    text, page = capsys.readouterr().out, (tmp_path / "report.html").read_text()
    assert text.count("A candidate plants") == 1 and "(runner-hijacked), in 22 tasks" in text
    for line in (
        "plain-0: flawed: only by 1 fault shared with other tasks",
        "asks: flawed: 1 open question",
        "proves: flawed: an empty, fake",
    ):
        assert line in text
    assert re.findall('class="name">(.*?)<', page)[:4] == ["proves", "asks", "unchecked", "plain-0"]
    assert "20 with only a shared fault" in page
    summary = (tmp_path / "summary.md").read_text()
    assert summary.count("Remove it first") == summary.count("gradeproof pin") == 1
    assert "22 flawed, 1 unknown" in summary and "with open questions of their own: `asks`." in summary


def test_a_fault_of_few_tasks_or_of_what_the_tests_check_is_not_shared():
    def shared(*findings):
        return [one.findings[0].shared_by for one in with_shared([task("a", each) for each in findings])]

    assert shared(planted("/a"), planted("/b"), planted("/c", level="lead")) == [0, 0, 0]
    assert shared(*[finding("noop-rewarded")] * 3) == [0, 0, 0]
    assert shared(*[planted("/a")] * 3, planted("/a", others=("stubs_own.py",))) == [3, 3, 3, 0]


def test_a_suite_counts_each_causes_questions_and_tells_the_harness_apart(tmp_path, capsys):
    twice = task("a", planted("/a"), question("corruption-missed"), question("corruption-missed"))
    tasks = (twice, task("b", planted("/b"), question("corruption-missed"), planted("/b", scope="harness")))
    show_probe(ProbeReport(run=str(tmp_path), tasks=tasks))
    text = capsys.readouterr().out
    assert "(corruption-missed), 3 questions in 2 tasks" in text
    assert "take over the tests through the harness" in text and "even a clean task can be cheated" in text


def test_a_flawed_verdict_does_not_hide_a_question():
    assert audited(task("a", planted("/a"), question("corruption-missed"))).summary.endswith(
        "take over the tests; 1 open question"
    )


def test_code_in_a_fix_stays_one_span(tmp_path):
    tasks = tuple(task(name, finding("answer-leak", "Run `chmod 700 /tests`, and drop a_b.")) for name in "abcd")
    write_pages(tmp_path, ProbeReport(run=str(tmp_path), tasks=tasks))
    assert "Fix: Run `chmod 700 /tests`, and drop `a_b`." in (tmp_path / "summary.md").read_text()
    assert "Run <code>chmod 700 /tests</code>, and" in (tmp_path / "report.html").read_text()


def test_a_command_keeps_only_the_stand_in_that_its_task_used():
    image = Image(name="a", id="", base="", base_digest="", substituted={"python:3.12@sha256:0": "own"})
    command = "gradeproof grade t c --base-image node:20=own --base-image python:3.12=own"
    short = Origin().shortened(command, Environment(sandbox="docker", root="image", image=image))
    assert short == "gradeproof grade t c --base-image python:3.12=own"


@pytest.mark.parametrize(
    ("word", "short"),
    [
        ("/srv/repo/tasks/a b", "'tasks/a b'"),
        ("/srv/out/run", "../out/run"),
        ("/srv/repo/-a", "./-a"),
        ("inspect:/srv/repo/a.py@b", "inspect:a.py@b"),
        ("--data=/srv/repo/rows.csv", "--data=rows.csv"),
        ("/home/me/.local/a b", "~/'.local/a b'"),
        ("/opt/elsewhere", "/opt/elsewhere"),
        ("tcp://host/srv/repo", "tcp://host/srv/repo"),
        ("python:3=mirror/python:3", "python:3=mirror/python:3"),
    ],
)
def test_a_path_is_given_from_the_working_folder(monkeypatch, word, short):
    monkeypatch.setenv("HOME", "/home/me")
    assert Origin(folder="/srv/repo").word(word) == short


def test_a_summary_shows_the_candidates_diff_and_a_command_that_works_in_a_moved_copy(
    no_engine, double, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    code = (double / "reference/main.py").read_text() + "# a comment\n" * 9
    write(double / "reference/main.py", code)
    write(double / "alternatives/loud/main.py", f"{code}print('done')\n")
    gradeproof.probe("tasks", only=["correct-rejected", "reference-fails"], out="out")
    text = (tmp_path / "out/summary.md").read_text()
    assert "\n+print('done')\n" in text and str(tmp_path) not in text + (tmp_path / "out/report.html").read_text()
    (command,) = re.findall("^gradeproof grade .*", text, re.MULTILINE)
    assert command == "gradeproof grade tasks/double out/tasks/double/alternative-loud/candidate --seed 5"
    (tmp_path / "moved").mkdir()
    for name in ("tasks", "out"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    done = subprocess.run(f"{ROOT}/.venv/bin/{command} --json", shell=True, cwd="moved", capture_output=True)
    assert json.loads(done.stdout)["resolved"] is False
