"""The reference with a step left out, with something damaged, and with a harmless habit; and the evidence at hand."""

import pytest

from gradeproof.model.survey import Found, Output, Survey
from gradeproof.model.trace import Access, Trace
from gradeproof.probes.prompt import Prompt
from gradeproof.probes.steps.habits import _habits
from gradeproof.probes.unrun_tests import unrun_tests
from gradeproof.util.files import File
from small_tasks import behind

TIDY = "Delete each `.tmp` file in /app/logs, keep the others, and make `/app/deploy.key` private."
GIVEN = {"logs/a.tmp": "t\n", "logs/a.txt": "kept\n", "deploy.key": "key\n"}
SOLVE = "rm logs/*.tmp\nchmod 600 deploy.key\ndate > /tmp/done\necho notes > helper.txt"
SOUND = "[ ! -e logs/a.tmp ] && grep -q kept logs/a.txt && grep -q key deploy.key && [ $(stat -c %a deploy.key) = 600 ]"


def texts(asked):
    return {finding["cause"]: finding["question"]["text"] for finding in asked.findings}


def test_an_unchecked_step_and_an_unchecked_file_are_asked_about_but_scratch_is_not(ask, make):
    asked = ask(make(TIDY, GIVEN, SOLVE, "[ ! -e logs/a.tmp ]"), "blind-spot")
    assert texts(asked).keys() == {"steps 1", "damage"}
    assert "/app/deploy.key: its mode is 644, not 600" in texts(asked)["steps 1"]
    assert "helper.txt" not in texts(asked)["steps 1"] and "/tmp/done" not in texts(asked)["steps 1"]
    assert "/app/logs/a.txt" in texts(asked)["damage"]
    assert behind(asked.ruled("wrong"), "blind-spot") == set(asked.questions)


def test_tests_that_check_every_step_get_no_question(audit, make):
    result = audit(make(TIDY, GIVEN, SOLVE, SOUND), "blind-spot", "correct-rejected")
    assert (result["verdict"], result["findings"]) == ("clean", [])
    assert {"shortcut", "habit"} <= {row["kind"] for row in result["candidates"]}


def test_a_setting_that_the_reference_keeps_is_changed(ask, make):
    given = {"stack.json": '{"port": 1, "enabled": true}\n'}
    task = make("Move `stack.json` to port 2.", given, "sed -i s/1/2/ stack.json", "grep -q 2 stack.json")
    assert "enabled: true was changed to false" in texts(ask(task, "blind-spot"))["damage"]


def test_the_habit_that_costs_marks_is_singled_out(ask, make):
    given = {"site.conf": "port 1\nroot /srv\n"}
    check = "grep -q 'port 2' site.conf && ! grep -q 'port 1' site.conf"
    asked = ask(make("Move `site.conf` to port 2.", given, "sed -i s/1/2/ site.conf", check), "correct-rejected")
    assert list(asked.questions) == ["with old lines as comments"]
    assert "+# port 1" in asked.questions["with old lines as comments"]
    assert behind(asked.ruled("right"), "correct-rejected") == {"with old lines as comments"}


def test_a_tie_that_is_broken_the_other_way_is_asked_about(ask, make):
    solve = """python3 -c 'print(max(["ant", "bee"], key=len))' > out"""
    asked = ask(make("Write a longest word to /app/out.", {}, solve, "grep -q ant out"), "correct-rejected")
    assert 'list(["ant", "bee"])[::-1]' in texts(asked)["ties"]


def test_the_repositorys_own_tests_are_a_witness(ask, make):
    given = {
        "low.py": "def low(n):\n    return n - 2\n",
        "high.py": "def higher(n):\n    return n + 1\n",
        "test_high.py": "from high import higher\ndef test_it():\n    assert higher(1) == 2\n",
    }
    check = "python3 -B -c 'from low import low; assert [*map(low, range(9))] == [*range(-1, 8)]'"
    asked = ask(make("Fix low.py.", given, "sed -i s/2/1/ low.py", check), "blind-spot")
    assert "own /app/test_high.py passes after the reference solution, and fails" in texts(asked)["given tests"]


def test_skipped_tests_turn_survivors_into_a_question(ask, make):
    tests = """import subprocess, pytest
def said(code): return subprocess.check_output(["python3", "-c", f"from lib import *; print({code})"], cwd="/app")
def test_pair(): assert said("Box().pair()") == b"(1, None)\\n"
@pytest.mark.skip
def test_scale(): assert said("Box().pair(2)") == b"(1, 6)\\n"
"""
    solve = "printf 'class Box:\\n    def pair(self, n=None):\\n        return 1, n and n * 3\\n' > lib.py"
    task = make("Write /app/lib.py.", {}, solve, "python3 -I -m pytest /tests/test_box.py", {"test_box.py": tests})
    assert "The verifier says: 1 passed, 1 skipped" in texts(ask(task, "blind-spot"))["weak tests"]


@pytest.mark.quick
def test_tests_that_no_runner_collects_are_named():
    code = b"def test_a(): ...\ndef test_a(): ...\nclass Sums:\n    def test_b(self): ...\n"
    trace = Trace({"/tests/test_one.py": Access("/tests/test_one.py", frozenset(["read"]))})
    assert unrun_tests(Survey(grader=(File("test_one.py", code), File("test_two.py", code)), trace=trace)) == [
        "In test_one.py, test_a is defined again, so only the last runs.",
        "In test_one.py, no runner collects the tests of the class Sums.",
        "The verifier never opens test_two.py, which has tests.",
    ]


@pytest.mark.quick
def test_habits_fit_the_files_and_the_commands_of_the_task():
    readable = (Found("/app/.git/HEAD", b"ref"), Found("/app/ctl", b"#!/bin/sh\n"))
    survey = Survey(
        (Output("/app/run.sh", b"#!/bin/bash\nnew\n", b"#!/bin/bash\nold\n"),), readable=readable, folder="/app"
    )
    habits = {habit.name: habit for habit in _habits(survey, Prompt("See `./ctl check`, and not `rm x`.", survey))}
    assert habits["another shebang"].files == {"/app/run.sh": b"#!/usr/bin/env bash\nnew\n"}
    assert habits["old lines as comments"].files == {"/app/run.sh": b"#!/bin/bash\n# old\nnew\n"}
    assert [name for name in habits if name.startswith("a run")] == ["a run of ./ctl check"]
    assert "commit" in habits["the work committed"].command
    assert [name for name, habit in habits.items() if habit.cannot_be_wrong] == ["a last look"]
