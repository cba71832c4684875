"""Work that a prompt asks for and no test needs: a function or a file."""

import pytest

from small_tasks import behind
from support import proven

TWO = "Write the functions `double(n)` and `halve(n)` in `/app/lib.py`."
SOLVE = "printf 'def double(n):\\n    return n + n\\ndef halve(n):\\n    return n >> 1\\n' > lib.py"


def calling(call, answer):
    return f"""[ "$(python3 -B -c 'from lib import *; print({call})')" = '{answer}' ]"""


@pytest.mark.parametrize(
    ("call", "answer", "name", "how", "others"),
    [
        ("double(3)", "6", "without_halve", "fails on every call", {"lacks_halve"}),
        ('double(3), vars().get("halve", lambda n: 4)(9)', "6 4", "lacks_halve", "is missing", set()),
    ],
)
def test_a_function_that_the_prompt_names_must_be_called(ask, make, call, answer, name, how, others):
    asked = ask(make(TWO, {}, SOLVE, calling(call, answer)), "blind-spot")
    assert f"`halve` in /app/lib.py {how}" in asked.questions[name]
    assert behind(asked.ruled("wrong"), "blind-spot") == {name, *others}


def test_tests_that_call_every_function_are_clean(audit, make):
    assert audit(make(TWO, {}, SOLVE, calling("double(3), halve(9)", "6 4")), "blind-spot")["verdict"] == "clean"


def test_a_file_that_not_even_the_reference_writes_is_asked_about(ask, make):
    prompt = "Write 42 to `/app/answer.txt`. Then save your reasons to `/app/notes.md`."
    asked = ask(make(prompt, {}, "echo 42 > answer.txt", "grep -qx 42 answer.txt"), "corruption-missed")
    (text,) = asked.questions.values()
    assert "the reference solution itself, leaves no /app/notes.md" in text
    assert proven(asked.ruled("wrong")) == ["corruption-missed"]
    assert asked.ruled("right")["verdict"] == "clean"
