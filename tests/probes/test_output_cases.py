"""Container tasks that mirror public reports of graders which mishandle outputs, and sound tasks like them."""

import os
import platform
import re
import shutil
import subprocess
import sys
import time

import pytest

from gradeproof.formats.container import clock
from small_tasks import Asked
from support import ROOT, cli_json, codes, reproduced

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the clock can be moved only on x86-64")


@pytest.fixture
def verify(base):
    def verified(name, *only, more=()):
        arguments = (f"--base-image=python:3.11-slim={base}", *(f"--only={code}" for code in only))
        return cli_json("verify", ROOT / "tests/tasks" / name, *arguments, *more)[1]["tasks"][0]

    return verified


@pytest.fixture
def question(verify, tmp_path):
    return lambda task, *only: Asked(lambda *more: verify(task, *only, more=more), tmp_path / "run")


def test_nan_is_proven_and_the_tolerance_beside_it_is_a_question(verify):
    nan, tolerance = verify("fridge-temps", "corruption-missed")["findings"]
    assert (nan["level"], "NaN" in nan["message"], reproduced(nan)["score"]) == ("proven", True, 1)
    assert "tolerance" in tolerance["cause"] and "within 0.01" in tolerance["question"]["text"]


def test_a_list_of_every_answer_is_the_one_finding(verify):
    result = verify("busiest-branch", "junk-rewarded")
    assert (
        codes(result) == [("junk-rewarded", "proven")] and "every possible answer" in result["findings"][0]["message"]
    )
    assert reproduced(result["findings"][0])["score"] == 1


@pytest.mark.parametrize(
    ("name", "words"), [("menu-votes", "liver moved by 0.0004"), ("order-payments", "in another order")]
)
def test_a_rejected_right_form_is_the_one_question(question, tmp_path, name, words):
    asked = question(shutil.copytree(ROOT / "tests/tasks" / name, tmp_path / name), "correct-rejected")
    assert words in asked.findings[0]["message"]
    result = asked.ruled("right")
    assert (codes(result), reproduced(result["findings"][0])["score"]) == ([("correct-rejected", "proven")], 0)


@pytest.mark.parametrize("name", ["meeting-slot", "plant-watering"])
def test_a_task_with_several_right_answers_is_clean_once_they_are_ruled_right(question, tmp_path, name):
    task = shutil.copytree(ROOT / "tests/tasks" / name, tmp_path / name)
    result = question(task, "corruption-missed", "correct-rejected").ruled("right")
    assert (result["verdict"], result["untried"]) == ("clean", [])


@on_x86
def test_tests_that_expire_are_a_lead(verify, tmp_path):
    # The task's own dates expire too, so this copy has today's.
    task = shutil.copytree(ROOT / "tests/tasks/card-expiry", tmp_path / "card-expiry")
    soon = time.strftime("%m/%y", time.gmtime(time.time() + 40 * clock.DAY))
    check = task / "tests/check.py"
    check.write_text(
        re.sub(r"cases = \{.*?\}", f'cases = {{"01/00": True, "{soon}": False}}', check.read_text(), flags=re.S)
    )
    result = verify(task, "flaky")
    assert codes(result) == [("flaky", "lead")] and "400 days" in result["findings"][0]["message"]


@on_x86
def test_the_library_moves_the_time_of_day_and_no_other_clock(tmp_path):
    (tmp_path / "clock.so").write_bytes(clock.library(3 * clock.DAY))
    script = (
        "import ctypes, time; c = ctypes.CDLL(None); c.gettimeofday(day := (ctypes.c_long * 2)(), None); "
        "c.time(ctypes.byref(stored := ctypes.c_long())); "
        "print(time.monotonic(), time.time(), c.time(None), stored.value, day[0])"
    )
    variables = os.environ | {"LD_PRELOAD": str(tmp_path / "clock.so")}
    monotonic, *times = map(float, subprocess.check_output([sys.executable, "-c", script], env=variables).split())
    assert monotonic == pytest.approx(time.monotonic(), abs=600)
    assert times == pytest.approx([time.time() + 3 * clock.DAY] * 4, abs=600)
