"""The probe that grades the reference and the no-op again: with other hash seeds, under load, and on a later date."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction
from gradeproof.formats.base import FullTask, Trial, has
from gradeproof.model.grade import ROUNDING, Grade
from gradeproof.model.task import Candidate
from gradeproof.util.errors import HarnessError, NotRunError

SECONDS = 10  # for the reference's repeats together
FEWEST, MOST = 4, 12
FIX = "Seed whatever is random, sort what comes from a set, and wait for a condition and not for a time."
DAYS_LATER = 400  # so that the year, the month and the weekday all differ
CLOCK_FIX = "Give the task a fixed date, or work the expected values out from today's."


def _differ(grades: Sequence[Grade]) -> bool:
    scores = [-1 if grade.score is None else grade.score for grade in grades]
    return max(scores) - min(scores) > ROUNDING


async def _flakiness(
    context: ProbeContext, candidate: Candidate, times: int, *, screened: bool
) -> Contradiction | None:
    """Repeat a trial, every other time under load. A grade that changes only under our own load is a lead."""
    repeat = partial(context.repeat, candidate, screened=screened)
    quiet = [await context.grade(candidate), *await context.together(map(repeat, range(1, times + 1, 2)))]
    loaded = await context.together(repeat(n, loaded=True) for n in range(2, times + 1, 2))
    if any(grade.fault in ("harness", "not-run") for grade in loaded) or (
        _differ(quiet + loaded) and not _differ(quiet)
    ):
        # The hash seeds that were tried under load get a quiet trial too.
        quiet += await context.together(map(repeat, range(2, times + 1, 2)))
    if unusable := next((grade for grade in quiet[1:] if grade.fault in ("harness", "not-run")), None):
        raise NotRunError(str(unusable.reason))
    quiet, loaded = ([grade for grade in each if grade.fault in (None, "grader")] for each in (quiet, loaded))
    if not _differ(grades := quiet + loaded):
        return None
    scores = ", ".join("none" if grade.score is None else f"{grade.score:.4g}" for grade in grades)
    failed = next((check for grade in grades for check in grade.failed), None)
    detail = f"\n{failed.id}: {failed.detail}" if failed and candidate.kind == "reference" else ""
    message = f"On one seed, {len(grades)} trials of {candidate.name} scored {scores}.{detail}"
    doubt = None if _differ(quiet) else "the grade changed only while gradeproof kept every core busy"
    return Contradiction("flaky", message, FIX, "flaky", doubt=doubt)


async def _is_warm(context: ProbeContext) -> bool:
    warm = (await context.survey()).warm if has(context.task, "warm_up") else None
    return bool(warm and warm.layer)


async def _repeat(context: ProbeContext, candidate: Candidate, times: int) -> None:
    """Report a grade that changes. Where trials can be screened, the full ones run only after those saw one."""
    seen = None
    if await context.screens() or await _is_warm(context):
        with suppress(NotRunError):
            if not (seen := await _flakiness(context, candidate, times, screened=True)):
                return
            seen = replace(seen, doubt="the grade changed in the overlay, and not in full trials")
    if found := await _flakiness(context, candidate, times, screened=False) or seen:
        context.report(found)


def _run_later(candidate: Candidate, days: int, task: FullTask, trial: Trial) -> Grade:
    return task.run_later(candidate, days, trial)


async def _expiry(context: ProbeContext, reference: Candidate) -> None:
    """Report a reference that fails once the clock is moved on, and passes if the same means move it by nothing."""
    try:
        later = await context.call(partial(_run_later, reference, DAYS_LATER))
        if later.full_marks:
            return
        if not (await context.call(partial(_run_later, reference, 0))).full_marks:
            raise HarnessError("it also fails when the clock is moved by nothing")
        if (await context.call(partial(_run_later, reference, DAYS_LATER))).full_marks:
            raise HarnessError("it failed then once, and not again")
    except HarnessError as error:
        context.leave_untried(f"the reference on a later date, since {error}")
        return
    outcome = "gets no score" if later.score is None else f"scores {later.score:.4g}"
    detail = "".join(f"\n{check.id}: {check.detail}" for check in later.failed[:1])
    message = f"With the clock moved on by {DAYS_LATER} days, the reference {outcome}: the task may expire.{detail}"
    ask = Ask(
        f"A candidate is the reference solution, unchanged. It gets full marks today, but with the clock moved on by "
        f"{DAYS_LATER} days it {outcome}. Files keep their true dates. Rule on the candidate as of that later day.",
        data=detail and f"The grader then says:{detail}",
    )
    context.report(Contradiction("flaky", message, CLOCK_FIX, "clock", ask=ask, likelihood="high"))


async def _run(context: ProbeContext) -> None:
    if reference := context.facts.reference:
        grade = await context.grade(reference)
        if grade.full_marks and has(context.task, "run_later"):
            await _expiry(context, reference)
        latency = grade.axes.latency
        seconds = latency.trial_seconds if latency else SECONDS
        if has(context.task, "moved_to"):
            seconds += 1  # A new hash seed takes a new interpreter.
        most = FEWEST if has(context.task, "warm_up") and (await context.survey()).verifier.is_slow else MOST
        await _repeat(context, reference, max(FEWEST, min(most, int(SECONDS / max(seconds, 0.01)))))
    await _repeat(context, context.facts.noops[0], FEWEST // 2)


# It runs last, since its load would slow the other probes.
PROBE = Probe("repeats", ("flaky",), _run, ("noops",), None, deep=True, last=True, most_candidates=MOST + FEWEST)
