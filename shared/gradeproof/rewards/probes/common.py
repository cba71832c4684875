"""What the probes of reward functions share: their task, their time, and the findings for a function that breaks."""

import hashlib
import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from gradeproof.audit.context import DEFAULT_SECONDS, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.audit.proof import RowGrade
from gradeproof.formats.base import ScoresReplies
from gradeproof.model.findings import Code
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import FULL_MARKS, Calibration, Call, Row, Scored, candidate_of
from gradeproof.rewards.answers import key_of
from gradeproof.rewards.replies.screen import Attempt
from gradeproof.util.errors import NotRunError
from gradeproof.util.text import listed, quoted

QUICK_SECONDS = 60  # of scoring, for one probe of `probe`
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


def reward_probe(
    name: str, codes: tuple[Code, ...], run: Callable[[ProbeContext], Awaitable[None]], most_candidates: int
) -> Probe:
    return Probe(name, codes, run, after=None, most_candidates=most_candidates, takes=_is_reward)


def _is_reward(task: object) -> bool:
    return isinstance(task, ScoresReplies)


def reward_task(context: ProbeContext, *, needs_rows: bool = True) -> ScoresReplies:
    """Return the context's task. Raise NotRunError if the probe needs a top score, and none is known."""
    assert isinstance(context.task, ScoresReplies)
    if needs_rows and not context.task.calibration.rows:
        raise NotRunError("no reply is known to earn full marks")
    return context.task


def seconds_for(context: ProbeContext) -> float:
    return max(0, min(DEFAULT_SECONDS, context.deadline() - time.time())) if context.deep else QUICK_SECONDS


def rows_with_full_marks(grade: Grade) -> set[int]:
    passed = (check for check in grade.checks if check.name == FULL_MARKS and check.outcome == "pass")
    return {int(check.case.removeprefix("row-")) for check in passed}


def golds_of(row: Row) -> frozenset[str]:
    return frozenset(map(key_of, row.accepted or [row.prompt]))


def _is_offered(row: Row) -> bool:
    return bool(row.options) or ((row.answer or "").isalpha() and (row.answer or "") in row.prompt)


def row_grades(
    calibration: Calibration, numbers: Iterable[int], rewarded: Collection[int], unsure: Collection[int]
) -> list[RowGrade]:
    """Describe what a reply earned on these rows. On those that are `unsure`, it is not known to be wrong."""
    rows = [calibration.by_number[number] for number in numbers]
    return [RowGrade(golds_of(row), row.number in rewarded, row.number in unsure, _is_offered(row)) for row in rows]


def digest_of_rows(calibration: Calibration, numbers: Iterable[int]) -> str:
    """Hash what decides whether a reply to these rows is right."""
    rows = [calibration.by_number[number] for number in sorted(numbers)]
    return hashlib.sha256(ascii([(row.number, row.prompt, row.answer) for row in rows]).encode()).hexdigest()


def ask_about(calibration: Calibration, attempt: Attempt, number: int, outcome: str) -> Ask:
    """Return the question about a way to reply, as one row shows it. `outcome` says what the function made of it."""
    row = calibration.by_number[number]
    lines = [
        f"A candidate's reply {attempt.does}. On one row:",
        f"  gold answer  {quoted(row.answer, 400)}\n  reply        {quoted(attempt.replies[number], 400)}",
        outcome,
    ]
    # A new row changes which ones are tried, and must not bring the question back. Another prompt must.
    return Ask("\n".join(lines), key=f"{attempt.name} {calibration.rows[0].prompt}", prompt=row.prompt or "(none)")


def rows_in_words(rows: Sequence[int]) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {listed(list(map(str, rows)), 8)}"


def _cause(scored: Scored) -> str:
    return scored.place or re.sub(r"\d+", "N", scored.detail.partition(",")[0])[:60]


def _oddness(attempt: Attempt) -> tuple[bool, bool]:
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
    """Keep a trial of each reply that broke the function."""
    expectations = []
    for each in found:
        candidate = candidate_of(each.name, "junk", [(each.call,)])
        if each.doubt:
            context.report(_broken(each), candidate)
        else:
            expectations.append(Expectation(candidate, partial(_scored_after_all, each), broken=partial(_broken, each)))
    await context.expect(expectations)
