"""Reports the replies on which a reward function raises, hangs or returns no number."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.formats.base import ScoresReplies
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import Call, Scored, candidate_of
from gradeproof.rewards.replies.screen import Attempt
from gradeproof.util.text import quoted

MOST_BREAKS = 3
FIXES = {
    "hung": "Limit a reply's length and its exponents, or score it in a process that can be killed.",
    "unusable": "Return one finite number for every reply.",
}
CATCH = "Catch what a reply can cause, and give that reply the lowest score. An uncaught error stops a training run."


class Break(NamedTuple):
    """A reply on which the function gave no usable score."""

    name: str
    call: Call
    scored: Scored
    doubt: str | None
    snippet: str = ""


def _cause(scored: Scored) -> str:
    """Return where the function raised or, failing that, what went wrong without its numbers."""
    return scored.place or re.sub(r"\d+", "N", scored.detail.partition(",")[0])[:60]


def _oddness(attempt: Attempt) -> tuple[bool, bool]:
    """Sort ordinary replies before those that test for code execution (canary) or are huge (stress)."""
    return attempt.family == "stress" and bool(attempt.doubt), attempt.family in ("canary", "stress")


def breaks(task: ScoresReplies, broken: Iterator[tuple[Attempt, Call, Scored]]) -> list[Break]:
    """Return the first reply that breaks the function in each way, with the lines that show it."""
    first: dict[str, Break] = {}
    for attempt, call, scored in sorted(broken, key=lambda each: _oddness(each[0])):
        doubt = attempt.doubt if attempt.family == "stress" else None
        first.setdefault(_cause(scored), Break(attempt.name, call, scored, doubt))
    found = sorted(first.values(), key=lambda each: (bool(each.doubt), each.scored.problem == "raised"))[:MOST_BREAKS]
    snippets = task.snippets([(each.call,) for each in found])
    return [each._replace(snippet=snippet) for each, snippet in zip(found, snippets, strict=True)]


def _broken(found: Break, grade: Grade | None = None) -> Contradiction:
    message = f"Given {quoted(found.call.reply, 160)} on row {found.call.row}, the function {found.scored.detail}."
    fix = FIXES.get(str(found.scored.problem), CATCH)
    return Contradiction("grader-broken", message, fix, _cause(found.scored), doubt=found.doubt, snippet=found.snippet)


def _scored_after_all(found: Break, grade: Grade) -> Contradiction:
    message = f"{_broken(found).message} In a new process it gave a score."
    return Contradiction("flaky", message, cause=_cause(found.scored), doubt="it depends on the replies scored before")


async def expect_scores(context: ProbeContext, found: Sequence[Break]) -> None:
    """Grade each such reply again in a new process, where it should get a score. A doubtful one is only a lead."""
    expectations = []
    for each in found:
        candidate = candidate_of(each.name, "junk", [(each.call,)])
        if each.doubt:
            context.report(_broken(each), candidate)
        else:
            expectations.append(Expectation(candidate, partial(_scored_after_all, each), broken=partial(_broken, each)))
    await context.expect(expectations)
