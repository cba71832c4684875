"""The probe that writes the gold answer in other ways, and measures how many of those the function rejects."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.audit.proof import FEWEST_ROWS
from gradeproof.formats.base import Trial
from gradeproof.model.findings import RewardedRows
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import Calibration, Rejections, candidate_of, singly
from gradeproof.rewards.probes.breaks import Break, breaks, expect_scores
from gradeproof.rewards.probes.common import reward_probe, reward_task, seconds_for
from gradeproof.rewards.probes.rows import ask_about, digest_of_rows, rows_in_words
from gradeproof.rewards.replies.equivalents import equivalents
from gradeproof.rewards.replies.screen import Attempt, Screen
from gradeproof.util.errors import NotRunError
from gradeproof.util.statistics import share_interval
from gradeproof.util.text import counted

if TYPE_CHECKING:
    from gradeproof.rewards.task import RewardTask

FIX = "Normalise the reply before comparing it, or say in the prompt how the answer must be written."


@dataclass
class Rejected:
    attempt: Attempt
    rows: list[int]
    alike: list[str]
    snippet: str = ""


def _explore(
    seconds: float, task: "RewardTask", trial: Trial
) -> tuple[list[Rejected], list[Break], Rejections | None, str | None, str | None]:
    screen = Screen(task, seconds)
    attempts = list(equivalents(task.calibration.rows))
    screen.extend(each.needs for each in attempts if each.needs)
    for attempt in attempts:
        if attempt.needs:  # It is known to be right only on the rows where its control is accepted.
            attempt.replies = {row: attempt.replies[row] for row in screen.rewarded(attempt.needs)}
    attempts = screen.run(attempts)
    rejected = {
        each: sorted(row for row, score in each.scores.items() if task.calibration.is_rejected(row, score))
        for each in attempts
    }
    kept = []
    for family in dict.fromkeys(each.family for each in attempts):
        if failing := [each for each in attempts if each.family == family and rejected[each]]:
            worst = max(failing, key=lambda each: len(rejected[each]))
            alike = [
                f"{each.name} ({len(rejected[each])} of {len(each.scores)})" for each in failing if each is not worst
            ]
            kept.append(Rejected(worst, rejected[worst], alike))
    for each, snippet in zip(kept, task.snippets([tuple(k.attempt.calls(k.rows[:1])) for k in kept]), strict=True):
        each.snippet = snippet
    count, total = sum(map(len, rejected.values())), sum(len(each.scores) for each in attempts)
    figure = None
    if total:
        figure = Rejections(
            rejected=count, tried=total, share=round(count / total, 6), interval=share_interval(count, total)
        )
    return kept, breaks(task, screen.broken()), figure, screen.cut_short, screen.needs


def _compare(calibration: Calibration, found: Rejected, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    attempt = found.attempt
    lines = [
        f"A right reply that {attempt.does} is rejected on {len(found.rows)} of {counted(len(attempt.scores), 'row')}.",
        f"reply: {grade.failed[0].detail}",
        f"where: {rows_in_words(found.rows)}",
        *([f"also rejected: {', '.join(found.alike)}"] if found.alike else []),
    ]
    doubt = (
        attempt.doubt or calibration.guess or (None if len(found.rows) >= FEWEST_ROWS else "it is rejected on few rows")
    )
    message, rows = "\n".join(lines), RewardedRows(sha256=digest_of_rows(calibration, found.rows))
    outcome = f"The function rejects such a reply on {counted(len(found.rows), 'row')}."
    ask = ask_about(calibration, attempt, found.rows[0], outcome) if attempt.needs_ruling else None
    return Contradiction(
        "correct-rejected", message, FIX, attempt.family, doubt=doubt, ask=ask, snippet=found.snippet, rows=rows
    )


async def _run(context: ProbeContext) -> None:
    calibration = reward_task(context).calibration
    kept, broken, figure, cut_short, needs = await context.call(partial(_explore, seconds_for(context)))
    context.keep_figures(right_rejected=figure)
    if cut_short:
        context.leave_untried(cut_short)
    await context.expect(
        Expectation(
            candidate_of(each.attempt.name, "respelling", singly(each.attempt.calls(each.rows))),
            partial(_compare, calibration, each),
        )
        for each in kept
    )
    await expect_scores(context, broken)
    if needs:
        raise NotRunError(f"on some replies the function {needs}")


PROBE = reward_probe(
    "right_replies", ("correct-rejected",), _run, 5, lambda known: not (known.runs_programs or known.verdicts)
)
