"""Finds the failed tests, each with its assertion, in what a verifier printed."""

import re

from gradeproof.model.grade import FailedTest
from gradeproof.util.text import printable

MOST_TESTS, MOST_LINES, LONGEST_LINE = 20, 8, 300
# For each test runner: the line that opens a failure, and the lines after it that say what was asserted.
RUNNERS = (
    (r"^_{3,} (?:ERROR at \w+ of )?(\S.*?) _{3,}$", r"^(?:E|>) .*"),  # pytest
    (r"^(?:FAILED|ERROR) (\S+)", r"(?<= - ).*"),  # its summary alone
    (r"^(?:FAIL|ERROR): (.+)", r"^ +(?:self\.)?assert.*|^\w*(?:Error|Exception)\b.*"),  # unittest
    (r"^ *not ok \d+ -? *(.+)", r"^ *(?:error|message|expected|actual|#) ?:? .*"),  # TAP, as of Node.js and bats
    (r"^ *--- FAIL: (\S+)", r"^ +\S+_test\.go:\d+: .*"),  # Go
    (r'^  File "(.+", line \d+)', r"^ +assert.*|^\w*(?:Error|Exception)\b.*"),  # a plain Python script
)


def failed_tests(output: str) -> tuple[FailedTest, ...]:
    """Return the failures that the first runner with any has reported."""
    output = re.sub(r"\x1b\[[\d;]*m|\r", "", output)
    output = "\n".join(line[:LONGEST_LINE] for line in output.split("\n"))
    for opening, assertion in RUNNERS:
        _, *parts = re.split(opening, output, flags=re.MULTILINE)
        found = [(name, re.findall(assertion, body, re.M)) for name, body in zip(parts[::2], parts[1::2], strict=True)]
        if failures := [(name, lines) for name, lines in found if lines][:MOST_TESTS]:
            return tuple(
                FailedTest(test=printable(name.replace('"', "")), assertion=printable("\n".join(lines[:MOST_LINES])))
                for name, lines in failures
            )
    return ()
