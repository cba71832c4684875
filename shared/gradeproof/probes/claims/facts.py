"""Establishes the facts about a claim: its quote, its grade, and what its check or its input shows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from gradeproof.formats.base import Inspectable, ScoresReplies, Task, Trial
from gradeproof.formats.claims import evidence_file
from gradeproof.model.claims import INPUT_FILE, Claim, ClaimResult, is_quote
from gradeproof.model.end_state import CheckRun, EndState
from gradeproof.model.findings import Witness
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import Row
from gradeproof.model.task import Candidate
from gradeproof.probes.blind_spots.jobs import try_input
from gradeproof.probes.steps.end_state import Call, inspected, state_difference
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File, Files, digest
from gradeproof.util.text import has_word, listed

SHORT_OUTPUT, MOST_OUTPUTS = 2000, 4


class Observed(NamedTuple):
    """What the sandbox showed of a candidate, besides its grade."""

    difference: tuple[str, ...] = ()  # of its end state from the reference's
    ending: object = None  # equal for two candidates that differ from the reference in the same way
    outputs: Files = ()  # the short text files that it leaves, of those that differ or that the prompt names
    after_candidate: tuple[CheckRun, ...] = ()  # its check, twice
    witness: Witness | None = None
    row: Row | None = None
    unshown: str | None = None  # why a wrong claim's check or input does not show that it is wrong


async def observed(call: Call, task: Task, candidate: Candidate, check: bytes | None = None) -> Observed:
    """Compare a candidate's end state with the reference's, and run a check twice after each."""
    if not isinstance(task, Inspectable):
        return Observed()
    checks, reference = [check] if check else [], task.facts.reference
    references = [await inspected(call, reference, checks, run=run) for run in (1, 2)] if reference else []
    own = [await inspected(call, candidate, checks, run=run) for run in ((1, 2) if check else (1,))]
    difference, ending = await state_difference(
        call, task.facts.noops[0], own[0].state, [run.state for run in references]
    )
    good, bad = (tuple(check for run in runs for check in run.checks) for runs in (references, own))
    unshown = None
    if check and not reference:
        unshown = "the task has no reference after which the check could pass"
    elif failed := next((run for run in good if not run.passed), None):
        unshown = f"the check does not pass after the reference: {_outcome(failed)}"
    elif other := next((run for run in bad if run.passed or run.status is None), None):
        unshown = f"the check does not fail after the candidate: {_outcome(other)}"
    return Observed(difference, ending, _short_outputs(own[0].state, difference, task), bad, unshown=unshown)


def _short_outputs(state: EndState, difference: Sequence[str], task: Task) -> Files:
    texts = {p: entry.text for p, entry in state.paths.items() if entry and entry.text and "/.git/" not in p}
    differing = [path for path in texts if any(line.startswith(f"{path}: ") for line in difference)]
    named = [path for path in texts if has_word(task.facts.prompt, path.rpartition("/")[2])]
    short = (File(path, texts[path]) for path in dict.fromkeys(differing + named) if len(texts[path]) <= SHORT_OUTPUT)
    return tuple(short)[:MOST_OUTPUTS]


def _outcome(run: CheckRun) -> str:
    ending = "it ran out of time" if run.status is None else f"it exited with {run.status}"
    return f"{ending}\n{run.output}".strip()


async def _refuted(call: Call, task: Task, claim: Claim) -> Observed:
    if not task.facts.reference:
        return Observed(unshown="the task has no reference that could be right on the input")
    for run in (1, 2):
        name = f"claim {run} {digest(claim.candidate.files)} {digest(claim.files)}"
        result = await call(partial(try_input, claim.candidate, claim.settings.case, claim.input), name)
        if not result.holds:
            return Observed(unshown=f"its input shows nothing: {result.reason}")
    return Observed(witness=result.seen)


def _row(number: int, task: ScoresReplies, trial: Trial) -> Row | None:
    return task.row(number, trial)


async def examined(
    call: Call, task: Task, claim: Claim, grades: Sequence[Grade], others: Sequence[Claim] = ()
) -> tuple[ClaimResult, Observed]:
    """Return whether a claim holds, given its grade on each seed. `others` are the task's other claims."""
    settings, worst = claim.settings, min(grades, key=lambda grade: -1 if grade.score is None else grade.score)
    try:
        if settings.row is not None and isinstance(task, ScoresReplies):
            seen = Observed(row=await call(partial(_row, settings.row), f"row {settings.row}"))
        elif settings.claimed == "wrong" and evidence_file(task) == INPUT_FILE:
            seen = await _refuted(call, task, claim)
        else:
            seen = await observed(call, task, claim.candidate, claim.check)
    except HarnessError as error:
        seen = Observed(unshown=f"it could not be examined: {error}")
    is_quoted = is_quote(settings.requirement, seen.row.prompt if seen.row else task.facts.prompt)
    reason, enforces = None, False
    if worst.ambiguity or worst.fault in ("harness", "not-run"):
        reason = f"it has no score: {worst.ambiguity or worst.reason}"
    elif settings.claimed == "right":
        reason = "the grader gives it full marks" if worst.full_marks else None
    elif not is_quoted:
        reason = "its requirement is not a verbatim quote from the prompt"
    elif not worst.full_marks:
        reason = "the grader gives it no score" if worst.score is None else f"the grader gives it {worst.score:.4g}"
        also = [] if seen.unshown or worst.score is None else await _also_broken(call, task, claim, others)
        reason += f", and {seen.unshown}" if seen.unshown else f", but it also breaks {listed(also, 3)}" if also else ""
        enforces = not (seen.unshown or also or worst.score is None)
    else:
        reason = seen.unshown
    fields = settings.model_dump(include={"claimed", "requirement", "why"})
    result = ClaimResult(name=claim.candidate.name, score=worst.score, holds=not reason, reason=reason, **fields)
    return result.model_copy(update={"enforces": enforces}), seen


async def _also_broken(call: Call, task: Task, claim: Claim, others: Sequence[Claim]) -> list[str]:
    """Return the other requirements whose checks pass after the reference, and fail after this candidate."""
    own, reference = claim.settings.requirement, task.facts.reference
    checks = {
        other.check: quote
        for other in others
        if other.check and not (is_quote(quote := other.settings.requirement, own) or is_quote(own, quote))
    }
    if not (checks and reference):
        return []
    good, bad = [(await inspected(call, candidate, list(checks))).checks for candidate in (reference, claim.candidate)]
    pairs = zip(checks.values(), good, bad, strict=True)
    return list(dict.fromkeys(f'"{quote}"' for quote, before, after in pairs if before.passed and not after.passed))
