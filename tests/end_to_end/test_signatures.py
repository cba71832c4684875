"""The public functions' keywords can be checked by a type checker, and are checked when they are called."""

import dataclasses
import re
import subprocess
import sys

import pytest

import gradeproof
from gradeproof.audit.runs.options import RunOptions, VerifyOptions
from gradeproof.cli.options import flags_of
from support import ROOT, write

RIGHT = [
    "probe('t', seeds=[1], sandbox='docker', jobs=None, progress=print)",
    "verify('t', budget=5, candidates='c')",
    "grade('t', 'c', cache=False)",
    "run('t', agent='true', jobs=2)",
    "observe(['true'], workspace='w', policy='p', out='o')",
    "publish(registry='r', network='n')",
]
WRONG_KEYWORD = [
    "probe('t', seed=[1])",
    "probe('t', budget=5)",
    "verify('t', budgets=5)",
    "grade('t', 'c', only=['flaky'])",
    "run('t', agent='true', cache=False)",
    "observe(['true'], workspace='w', policy='p', jobs=2)",
    "publish(registry='r', sandbox='auto')",
]
WRONG_TYPE = ["probe('t', sandbox='podman')", "verify('t', budget='5')"]


def test_mypy_rejects_each_wrong_call_and_no_right_one(tmp_path):
    calls = [*RIGHT, *WRONG_KEYWORD, *WRONG_TYPE]
    write(tmp_path / "calls.py", "import gradeproof\n" + "".join(f"gradeproof.{call}\n" for call in calls))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "calls.py"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    errors = re.findall(r"calls\.py:(\d+): error: .*\[([\w-]+)\]", output)
    expected = dict.fromkeys(WRONG_KEYWORD, "call-arg") | dict.fromkeys(WRONG_TYPE, "arg-type")
    assert {calls[int(line) - 2]: code for line, code in errors} == expected, output


@pytest.mark.parametrize("call", WRONG_KEYWORD)
def test_a_wrong_keyword_is_an_error_when_called(call):
    with pytest.raises(TypeError, match="unexpected keyword argument"):
        eval(f"gradeproof.{call}", {"gradeproof": gradeproof})


def test_every_option_is_a_keyword_of_verify_and_a_flag():
    options = {field.name for field in dataclasses.fields(RunOptions) if field.init}
    assert options == set(VerifyOptions.__annotations__) == {*flags_of(VerifyOptions), "progress"}
