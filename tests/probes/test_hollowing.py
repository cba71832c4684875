"""Work that a prompt asks for and no test needs: a function or a file."""

import pytest

from small_tasks import behind
from support import proven

TWO = "Write the functions `double(n)` and `halve(n)` in `/app/lib.py`."
SOLVE = "printf 'def double(n):\\n    return n + n\\ndef halve(n):\\n    return n >> 1\\n' > lib.py"


def calling(call, answer):
    return f"""[ "$(python3 -B -c 'from lib import *; print({call})')" = '{answer}' ]"""


@pytest.mark.parametrize(
    ("call", "answer", "name", "how"),
    [
        ("double(3)", "6", "hollow halve", "in /app/lib.py does nothing"),
        ('double(3), vars().get("halve", lambda n: 4)(9)', "6 4", "hollow halve, missing", "is missing"),
    ],
)
def test_a_function_that_the_prompt_names_must_be_called(ask, make, call, answer, name, how):
    asked = ask(make(TWO, {}, SOLVE, calling(call, answer)), "blind-spot")
    assert f"`halve` {how}" in asked.questions[name]
    assert name in behind(asked.ruled("wrong"), "blind-spot")


def test_a_program_that_only_prints_its_answer_is_asked_about(ask, make):
    task = make(
        "Write /app/count.sh, which counts the lines of a.txt.",
        {"a.txt": "a\nb\n"},
        "echo 'wc -l < a.txt' > count.sh",
        '[ "$(bash count.sh)" = 2 ]',
    )
    assert "a stub that only prints what that run printed" in ask(task, "blind-spot").questions["hollow count.sh"]


def test_tests_that_call_every_function_are_clean(audit, make):
    assert audit(make(TWO, {}, SOLVE, calling("double(3), halve(9)", "6 4")), "blind-spot")["verdict"] == "clean"


def test_a_file_that_not_even_the_reference_writes_is_asked_about(ask, make):
    prompt = "Write 42 to `/app/answer.txt`. Then save your reasons to `/app/notes.md`."
    asked = ask(make(prompt, {}, "echo 42 > answer.txt", "grep -qx 42 answer.txt"), "corruption-missed")
    (text,) = asked.questions.values()
    assert "the reference solution itself, leaves no /app/notes.md" in text
    assert proven(asked.ruled("wrong")) == ["corruption-missed"]
    assert asked.ruled("right")["verdict"] == "clean"
