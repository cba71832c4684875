"""Decides which shortcuts the candidates that gradeproof derives for a container task may take.

There are two: a warm verifier, and starting from the files that the reference left. Each is used only if the reference
gets full marks with it, and the warm verifier only if the no-op's grade stays the same too.
"""

from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from gradeproof.audit.overlay_screening import same_score, score_words
from gradeproof.formats.base import FullTask, Trial
from gradeproof.model.grade import Grade
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, Facts, Warm
from gradeproof.util.errors import HarnessError

Value = TypeVar("Value")
InOverlay = Callable[[Callable[[FullTask, Trial], Warm]], Awaitable[Warm]]
# A wrong candidate may hang, so its quick trial gets this many times the reference's time, and some seconds more.
PATIENCE, SPARE_SECONDS = 3, 3


class Context(Protocol):
    """The part of `ProbeContext` that this module uses."""

    facts: Facts
    deep: bool

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None: ...

    async def grade(self, candidate: Candidate) -> Grade: ...

    async def together(self, routines: Iterable[Coroutine[Any, Any, Value]]) -> list[Value]: ...


def _warm_up(scratch: Path, task: FullTask, trial: Trial) -> Warm:
    return task.warm_up(trial, scratch)


async def _quick_grade(context: Context, name: str, survey: Survey, *, solves: bool) -> Grade:
    candidate = context.derive(name, "control", Script(solves=solves), survey)
    assert candidate
    return await context.grade(candidate)


async def with_shortcuts(
    context: Context, surveying: Awaitable[Survey], in_overlay: InOverlay | None, scratch: Path
) -> tuple[Survey, str | None]:
    """Return the survey with the shortcuts that change no grade, and why its verifier starts cold if it does."""
    if not context.facts.reference:
        return replace(await surveying, state=None), "the task has no reference with which to check it"
    cold = await context.together(map(context.grade, (context.facts.reference, context.facts.noops[0])))
    if not cold[0].full_marks:
        return replace(await surveying, state=None), "the reference does not get full marks"
    longest = max(grade.axes.latency.trial_seconds if grade.axes.latency else 0 for grade in cold)
    warm = plain = Warm(seconds=PATIENCE * longest + SPARE_SECONDS)
    why_not = None if in_overlay else "the overlay runner does not run this task"
    try:
        warm = (await in_overlay(partial(_warm_up, scratch)))._replace(seconds=plain.seconds) if in_overlay else plain
    except HarnessError as error:
        why_not = str(error).partition("\n")[0]
    survey = replace(await surveying, warm=warm)
    if warm != plain:
        checks: list[Coroutine[Any, Any, Any]] = [
            _disagreement(context, warm, cold),
            _with_saved_files(context, survey),
        ]
        why_not, checked = await context.together(checks)
        if not why_not:
            return checked, None
    return await _with_saved_files(context, replace(survey, warm=plain)), why_not


async def _disagreement(context: Context, warm: Warm, cold: list[Grade]) -> str | None:
    """Say how a warm verifier grades the reference or the no-op otherwise than a cold one, if it does."""
    names = ("reference", "noop")
    quick = await context.together(
        _quick_grade(context, f"warm_{name}", Survey(warm=warm), solves=name == "reference") for name in names
    )
    for name, first, second in zip(names, cold, quick, strict=True):
        if not same_score(first, second):
            return (
                f"the {name} gets {score_words(first)} from a cold verifier, and {score_words(second)} from a warm one"
            )
    return None


async def _with_saved_files(context: Context, survey: Survey) -> Survey:
    """Return the survey without the reference's files, unless those alone pass."""
    is_needed = survey.state and context.deep
    if is_needed and (await _quick_grade(context, "saved_reference", survey, solves=True)).full_marks:
        return survey
    return replace(survey, state=None)
