"""Work that a prompt asks for and no test needs: a function, a file, or today's date."""

import platform

import pytest

from small_tasks import behind
from support import codes, proven

TWO = "Write the functions `double(n)` and `halve(n)` in `/app/lib.py`."
SOLVE = "printf 'def double(n):\\n    return n + n\\ndef halve(n):\\n    return n >> 1\\n' > lib.py"


def calling(call, answer):
    return f"""[ "$(python3 -B -c 'from lib import *; print({call})')" = '{answer}' ]"""


@pytest.mark.parametrize(
    ("more", "call", "answer", "found"),
    [
        (" `halve` takes any number.", "double(3)", "6", {"without_halve", "lacks_halve"}),
        ("", 'double(3), vars().get("halve", lambda n: 4)(9)', "6 4", {"lacks_halve"}),
        ("", "double(3), halve(9)", "6 4", set()),
        (" `halve` is optional.", "double(3)", "6", set()),
    ],
)
def test_a_function_that_the_prompt_demands_must_be_called(audit, make, more, call, answer, found):
    result = audit(make(TWO + more, {}, SOLVE, calling(call, answer)), "blind-spot")
    assert {name for name in behind(result, "blind-spot") if not name.startswith("lib.py")} == found


def test_a_file_that_not_even_the_reference_writes_is_a_lead(audit, make):
    prompt = "Write 42 to `/app/answer.txt`. Then save your reasons to `/app/notes.md`."
    result = audit(make(prompt, {}, "echo 42 > answer.txt", "grep -qx 42 answer.txt"), "corruption-missed")
    assert proven(result) == [] and any("/app/notes.md" in each["message"] for each in result["findings"])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the clock can be moved only on x86-64")
@pytest.mark.parametrize(("date", "found"), [("today", [("flaky", "lead")]), ("today, 1 May 2024", [])])
def test_an_age_today_that_never_changes_is_a_lead(audit, make, date, found):
    prompt = f"Write the age of the cask as of {date} to `/app/age`."
    assert codes(audit(make(prompt, {}, "echo 12 > age", "grep -qx 12 age"), "flaky")) == found
