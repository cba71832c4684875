"""Runs the tests that come with a task's repository, as a witness against a candidate that the verifier passes."""

import posixpath
import re
from shlex import quote

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction
from gradeproof.formats.base import Inspectable
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.steps.lasting import Lasting

MOST_FILES, SECONDS = 8, 30
RUNNERS = {
    r"test_\w+\.py|\w+_test\.py": "{t} python3 -m $(python3 -c 'import pytest' && echo pytest || echo unittest) {0}",
    r"[\w.-]+\.(test|spec)\.[cm]?js": "{t} node --test {0}",
    r"test_\w+\.sh|\w+_test\.sh": "{t} bash {0}",
}
FIX = "Run the repository's other tests too, from the verifier's own copy of them."


def is_test(path: str) -> bool:
    return any(re.fullmatch(pattern, posixpath.basename(path)) for pattern in RUNNERS)


def paths_in(survey: Survey) -> list[str]:
    """Return the test files in the agent's folder, from the nearest in name to what the reference changes."""
    stems = [posixpath.basename(output.path).partition(".")[0] for output in survey.outputs]
    given = (file.path for file in survey.readable or () if not file.blob and file.path.startswith(survey.folder))
    tests = sorted(path for path in given if is_test(path) and "/." not in path and "/node_modules/" not in path)
    return sorted(tests, key=lambda path: not any(stem in posixpath.basename(path) for stem in stems))[:MOST_FILES]


async def failure_after(context: ProbeContext, survey: Survey, candidate: Candidate) -> tuple[str, str] | None:
    """Return a test file that passes after the reference and fails after a candidate, with the end of its output."""
    paths, lasting = paths_in(survey), Lasting(context, survey)
    if not (paths and isinstance(context.task, Inspectable)):
        return None
    checks = [
        command.format(quote(posixpath.relpath(path, survey.folder)), t=f"timeout {SECONDS}").encode()
        for path in paths
        for pattern, command in RUNNERS.items()
        if re.fullmatch(pattern, posixpath.basename(path))
    ]
    good, bad = await context.together(lasting.inspect(each, checks) for each in (context.facts.reference, candidate))
    runs = zip(paths, good.checks, bad.checks, strict=False)
    return next(((path, after.output) for path, before, after in runs if before.passed and after.status == 1), None)


def contradiction(text: str, failure: tuple[str, str]) -> Contradiction:
    """Describe a candidate that fails a given test. That is a question, since the prompt may outdate the test."""
    path, output = failure
    text += f"\nThe repository's own {path} passes after the reference solution, and fails after this candidate."
    ask = Ask(text, data=f"That test's output ends:\n{output}", whole_prompt=True)
    return Contradiction("blind-spot", f"{text} It scores 1.", FIX, "given tests", ask=ask, likelihood="high")
