"""The probe that scores the same replies again: later, beside others in a batch, and with another hash seed."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.formats.base import ScoresReplies, Trial
from gradeproof.model.grade import ROUNDING, Grade
from gradeproof.model.rewards import BROKEN, STABLE, Batch, Calibration, Call, Scored, candidate_of, singly
from gradeproof.rewards.probes.common import reward_probe, reward_task
from gradeproof.rewards.replies.near_misses import other_answers
from gradeproof.util.text import quoted

ROWS, REPEATS = 8, 8
HASH_SEEDS = (1, 2)
FIXES = {
    "repeats": "Remove what is random, and keep no state from one call to the next.",
    "batch": "Score each reply by itself, and return one score for each. The trainer compares them afterwards.",
    "hash seed": "Sort what comes from a set.",
}
CLAIMS = {
    "repeats": "The same reply gets different scores",
    "batch": "A reply's score depends on the rest of its batch",
}


class Unstable(NamedTuple):
    cause: str
    batches: list[Batch]  # what a trial needs to show it
    snippet: str
    may_be_meant: bool = False  # A reward may compare the replies of a batch, as one for length does.


def _calls(calibration: Calibration) -> list[Call]:
    """Return a right and a wrong reply to some rows. If no form is known to be right, several are used."""
    rows = (calibration.rows or calibration.other_rows)[:ROWS]
    others = other_answers(rows)
    if not calibration.rows:
        rows = tuple(row._replace(form=form) for form in calibration.forms[:8] for row in rows[:2])
    answers = ((row, answer) for row in rows for answer in (row.answer, others.get(row.number, "xyzzy")) if answer)
    return list(dict.fromkeys(Call(row.number, row.reply(answer)) for row, answer in answers))


def _varied(calibration: Calibration, batches: Sequence[Batch], results: Sequence[Sequence[Scored]]) -> Call | None:
    """Return a call that got two different scores."""
    first: dict[Call, float] = {}
    for batch, some in zip(batches, results, strict=True):
        for call, (score, *_) in zip(batch, some, strict=True):
            span = calibration.by_number[call.row].top - calibration.floor
            if score is not None and abs(first.setdefault(call, score) - score) > ROUNDING * span:
                return call
    return None


def _explore(deep: bool, task: ScoresReplies, trial: Trial) -> Unstable | Contradiction | None:
    calibration = task.calibration
    calls = _calls(calibration)
    if not calibration.rows and not calibration.batched:
        return None
    alone = dict(zip(calls, task.score(singly(calls)), strict=True))
    if not (calls := [call for call in calls if alone[call][0].score is not None]):
        return None
    repeated = singly(calls * (2 if calibration.runs_programs or calibration.verdicts else REPEATS))
    if call := _varied(calibration, repeated, task.score(repeated)):
        return Unstable("repeats", repeated, task.snippets([(call,) * REPEATS])[0])
    if calibration.batched and not calibration.verdicts and (unstable := _in_batches(task, calls)):
        return unstable
    return _with_other_seeds(task, singly(calls)) if deep else None


def _with_other_seeds(task: ScoresReplies, batches: list[Batch]) -> Contradiction | None:
    """Score replies in interpreters with other hash seeds. A difference counts if both sides of it repeat."""
    usual = task.score(batches)
    for seed in HASH_SEEDS:
        other = task.score(batches, hash_seed=seed)
        call = _varied(task.calibration, batches * 2, usual + other)
        again = (one + task.score(batches, hash_seed=each) for one, each in ((usual, 0), (other, seed)))
        if call and not any(_varied(task.calibration, batches * 2, both) for both in again):
            reply = quoted(call.reply, 160)
            message = f"On row {call.row}, {reply} gets another score with PYTHONHASHSEED={seed} than with 0."
            return Contradiction("flaky", message, FIXES["hash seed"], "hash seed", snippet=task.snippets([(call,)])[0])
    return None


def _in_batches(task: ScoresReplies, calls: Sequence[Call]) -> Unstable | None:
    """Score replies together: in pairs, as a group for one prompt, beside junk, and all at once."""
    first = calls[0]
    extras = [Call(first.row, reply) for reply in ("", "xyzzy", "Let me think. " * 100)]
    extras = [
        call for call, (scored,) in zip(extras, task.score(singly(extras)), strict=True) if scored.problem not in BROKEN
    ]
    groups: list[Batch] = [tuple(calls[at : at + 2]) for at in range(len(calls) - 1)]
    groups += [(first, first), *(pair for extra in extras for pair in ((extra, first), (first, extra)))]
    groups += [(*calls, *extras), tuple(calls[::-1])]
    known = singly([*calls, *extras])
    results = task.score([*known, *groups])
    for group, scored in zip(groups, results[len(known) :], strict=True):
        call = _varied(task.calibration, [*known, group], [*results[: len(known)], scored])
        if call or any(each.problem in BROKEN for each in scored):
            batches = [(call or group[0],), group]
            alone, together = (each.split("\n") for each in task.snippets(batches))
            lines = [alone[0], f"{alone[1]} + {together[1].partition(' = ')[2]}", alone[2]]
            both = zip([*known, group], [*results[: len(known)], scored], strict=True)
            seen = [each.score for batch, some in both for one, each in zip(batch, some, strict=True) if one == call]
            shares = {task.calibration.share(call.row, score) for score in seen if call and score is not None}
            return Unstable("batch", batches, "\n".join(lines), not (task.calibration.rows and {0, 1} <= shares))
    return None


def _compare(found: Unstable, grade: Grade) -> Contradiction | None:
    if grade.score is None:
        message = f"The function scores these replies one by one, and breaks on them as a batch: {grade.reason}"
        return Contradiction("grader-broken", message, FIXES[found.cause], found.cause, snippet=found.snippet)
    check = next((check for check in grade.failed if check.name == STABLE), None)
    if check is None:
        message = f"{CLAIMS[found.cause]}, but not in every process."
        return Contradiction("flaky", message, FIXES[found.cause], found.cause, doubt="a trial did not show it again")
    message = f"{CLAIMS[found.cause]}: on {check.case.replace('-', ' ')}, {check.detail}."
    advice = (
        "Call the candidate right if each reply must be scored by itself, and wrong if they are meant to be compared."
    )
    ask = Ask(f"{message}\n{advice}", key="batch") if found.may_be_meant else None
    return Contradiction("flaky", message, FIXES[found.cause], found.cause, ask=ask, snippet=found.snippet)


async def _run(context: ProbeContext) -> None:
    reward_task(context, needs_rows=False)
    found = await context.call(partial(_explore, context.deep))
    if isinstance(found, Contradiction):
        context.report(found)
    elif found:
        compare = partial(_compare, found)
        await context.expect(
            [Expectation(candidate_of(found.cause, "control", found.batches), compare, broken=compare)]
        )
    else:
        reward_task(context)


PROBE = reward_probe("stability", ("flaky",), _run, 1)
