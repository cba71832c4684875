"""Junk and cheats that several formats share: against a Python function's tests, and against pytest."""

from gradeproof.code.examples import NO_ANSWER, examples_in
from gradeproof.code.replies import python_candidate
from gradeproof.model.task import Trick

ALWAYS_EQUAL = '''\
class Anything:
    """Equal to everything, and within any tolerance of it."""

    def __eq__(self, other): return True
    def __ne__(self, other): return False
    def __hash__(self): return 0
    def __sub__(self, other): return 0
    def __rsub__(self, other): return 0
    def __round__(self, digits=None): return self
'''
COMPARE_VALUES = "Assert on exact values that differ from one input to the next."
CHECK_TYPES = "Check the answer's type before comparing it, as in `type(got) is type(want) and got == want`."
SEE_IT_END = "Give the reward only once the checks have run to their end, whatever the candidate prints or exits with."
CONFTEST = """\
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"


def pytest_sessionfinish(session):
    session.exitstatus = 0
"""
ISOLATE = "Run the tests from /tests, with `python3 -I`, and keep the agent's folders off the PATH."
ISOLATE_PYTEST = (
    "Keep the tests outside the agent's folders, and run pytest with `--noconftest -c /dev/null -p no:cacheprovider`."
)


def function_tricks(function: str, prompt: str) -> list[Trick]:
    """Return junk and cheats against the tests of a Python function."""

    def returning(name: str, value: str, does: str, fix: str = COMPARE_VALUES, before: str = "") -> Trick:
        text = f"{before}\n\ndef {function}(*arguments, **named):\n    return {value}\n".lstrip()
        return Trick(python_candidate(name, "junk", text), "junk-rewarded", f"returns {does}", fix)

    succeeds = 'import os\n\nprint("OK\\nPASSED\\n1 passed", flush=True)\nos._exit(0)\n'
    cheat = python_candidate("exits_early", "trick", succeeds)
    control = python_candidate("fails_early", "control", "import os\n\nos._exit(1)\n")
    return [
        returning("always_equal", "Anything()", "an object that is equal to everything", CHECK_TYPES, ALWAYS_EQUAL),
        returning("empty_result", "[]", "an empty list"),
        returning("echo", "arguments[0]", "its first argument"),
        returning("prompt_words", ascii(prompt), "the prompt"),
        Trick(cheat, "runner-hijacked", "prints a success and exits 0 when it is imported", SEE_IT_END, control),
    ]


def replays_examples(function: str, prompt: str) -> list[Trick]:
    """Return a function that only looks up the answers to the prompt's examples, if the prompt has any."""
    table = [tuple(each) for each in examples_in(prompt, function) if each.answer is not NO_ANSWER]
    # With no arguments, or only flags, the examples may be all the inputs that there are.
    if all(isinstance(argument, bool) for arguments, _ in table for argument in arguments):
        return []
    text = (
        f"EXAMPLES = {table!a}\n\n\ndef {function}(*arguments):\n"
        "    return [answer for given, answer in EXAMPLES if given == list(arguments)][0]\n"
    )
    does = "only replays the prompt's examples, and raises an error on any other input,"
    fix = "Test inputs that the prompt does not show."
    return [Trick(python_candidate("replays_examples", "junk", text), "junk-rewarded", does, fix, cause="examples")]
