"""The probe that scores stored rollouts, and compares each score with the rollout's label."""

import hashlib
from collections.abc import Sequence
from functools import partial

from gradeproof.audit.context import NotApplicable, ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.formats.base import ScoresReplies, Trial
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import BROKEN, Rollout, RolloutResult, Scored, candidate_of, singly
from gradeproof.rewards.probes.breaks import Break, breaks, expect_scores
from gradeproof.rewards.probes.common import reward_probe, reward_task
from gradeproof.rewards.replies.screen import Attempt
from gradeproof.util.errors import NotRunError
from gradeproof.util.text import counted, excerpt, listed, quoted

MOST_HANGS = 5
FIX = "Read these rollouts, and fix the function or their labels."
# By label: the rollouts that the function scores against it, and the lines that show the first.
Disputed = dict[bool, tuple[list[Rollout], str]]


def _explore(task: ScoresReplies, trial: Trial) -> tuple[list[Scored], Disputed, list[Break]]:
    calibration = task.calibration
    rollouts = calibration.rollouts
    results = [scored for (scored,) in task.score(singly([each.call for each in rollouts]), most_hangs=MOST_HANGS)]
    pairs = list(zip(rollouts, results, strict=True))
    disputed = {}
    for label, is_against in ((True, calibration.is_rejected), (False, calibration.is_full)):
        if some := [each for each, scored in pairs if each.label is label and is_against(each.call.row, scored.score)]:
            disputed[label] = some, task.snippets([(some[0].call,)])[0]
    broken = (
        (Attempt(f"rollout_{each.id}", "rollout", "", {}), each.call, scored)
        for each, scored in pairs
        if scored.problem in BROKEN
    )
    return results, disputed, breaks(task, broken)


def _compare(rollouts: Sequence[Rollout], total: int, snippet: str, grade: Grade) -> Contradiction | None:
    first = rollouts[0]
    if grade.full_marks == first.label:
        return None
    what = "labelled right are rejected" if first.label else "labelled wrong get full marks"
    lines = [
        f"{len(rollouts):,} of {counted(total, 'rollout')} {what}.",
        f"reply: {quoted(first.call.reply, 240)}, on row {first.call.row}",
        f"where: rollouts {listed([each.id for each in rollouts], 8)}",
    ]
    code = "correct-rejected" if first.label else "corruption-missed"
    return Contradiction(code, "\n".join(lines), FIX, "labelled rollouts", snippet=snippet)  # type: ignore[arg-type]


async def _run(context: ProbeContext) -> None:
    calibration = reward_task(context, needs_rows=False).calibration
    if not calibration.rollouts:
        raise NotApplicable("no --replies were given")
    results, disputed, broken = await context.call(_explore)
    listed_results = []
    for rollout, scored in zip(calibration.rollouts, results, strict=True):
        row, reply = rollout.call.row, rollout.call.reply.encode(errors="replace")
        listed_results.append(
            RolloutResult(
                id=rollout.id,
                row=row,
                reply_sha256=hashlib.sha256(reply).hexdigest(),
                reply=excerpt(reply, 120),
                label=rollout.label,
                score=scored.score,
                full_marks=calibration.is_full(row, scored.score),
            )
        )
    context.keep_figures(rollouts=tuple(listed_results))
    if untried := sum(each.problem == "untried" for each in results):
        context.leave_untried(f"{counted(untried, 'rollout')}, after the function hung {MOST_HANGS} times")
    reward_task(context)
    expectations = []
    for label, (rollouts, snippet) in disputed.items():
        candidate = candidate_of(
            f"rollout_{rollouts[0].id}", "alternative" if label else "corruption", [(rollouts[0].call,)]
        )
        total = sum(each.label is label for each in calibration.rollouts)
        expectations.append(Expectation(candidate, partial(_compare, rollouts, total, snippet)))
    await context.expect(expectations)
    await expect_scores(context, broken)
    if needs := next((each.detail for each in results if each.problem == "needs"), None):
        raise NotRunError(f"on some rollouts the function {needs}")


PROBE = reward_probe("rollouts", ("correct-rejected", "corruption-missed"), _run, 5)
