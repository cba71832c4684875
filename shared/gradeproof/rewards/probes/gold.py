"""The probe that replies with each row's gold answer, in the form that was found for it."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.formats.base import ScoresReplies, Trial
from gradeproof.model.findings import Code
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import Calibration, Call, Fault, Row, ShownRow, candidate_of, singly
from gradeproof.rewards.probes.common import reward_probe, reward_task, seconds_for
from gradeproof.rewards.probes.rows import rows_in_words
from gradeproof.util.errors import NotRunError
from gradeproof.util.text import counted, quoted

if TYPE_CHECKING:
    from gradeproof.rewards.sweep import Swept
    from gradeproof.rewards.task import RewardTask

FIRST_CHUNK, LARGEST_CHUNK, MOST_EXAMINED = 50, 10_000, 20
SHOWN_ROWS, LONGEST_SHOWN = 4, 4000
FIX = "Normalise the gold answer and the reply in the same way, or fix these rows."


def _calls(rows: Sequence[Row]) -> list[Call]:
    return [Call(row.number, row.reply(row.answer or "")) for row in rows]


def _snippet(call: Call, task: ScoresReplies, trial: Trial) -> str:
    return task.snippets([(call,)])[0]


def _compare_again(grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    message = f"The gold answers got full marks once, and then did not. {grade.failed[0].id}: {grade.failed[0].detail}"
    return Contradiction("flaky", message, cause="repeats", doubt="one change of score may have another cause")


def _compare_rejected(rows: Sequence[int], doubt: str | None, snippet: str, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    what = grade.reason if grade.score is None else f"{grade.failed[0].id}: {grade.failed[0].detail}"
    message = f"On {rows_in_words(rows)}, the row's own gold answer does not get full marks.\n{what}"
    code: Code = "grader-broken" if grade.score is None else "reference-fails"
    return Contradiction(code, message, FIX, "gold answer", doubt=doubt, snippet=snippet)


def _compare_fault(calibration: Calibration, fault: Fault, snippet: str, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    message, row = f"{fault.message}\nIt was called {calibration.called}.", calibration.by_number[fault.call.row]
    ask = None
    if fault.doubt:
        reply = f"A candidate's reply to row {row.number} is {quoted(fault.call.reply, 400)}."
        advice = f"Call it right unless {fault.doubt}."
        ask = Ask(f"{reply}\n{message}\n{advice}", key=f"no reward {row.prompt}", prompt=row.prompt or "(none)")
    code: Code = "grader-broken" if grade.score is None else "reference-fails"
    return Contradiction(code, message, fault.fix, "every gold answer", ask=ask, snippet=snippet)


def _sweep(numbers: Sequence[int], most_examined: int, task: "RewardTask", trial: Trial) -> "Swept":
    return task.sweep(numbers, most_examined)


async def _on_other_rows(context: ProbeContext) -> tuple[int, list[tuple[Row, str | None]], list[int]]:
    """Score the gold answer on the rows outside the sample. Return how many pass, and those that fail."""
    calibration, seconds = reward_task(context).calibration, seconds_for(context)
    sampled = {row.number for row in calibration.rows} | {row.number for row, _ in calibration.rejected}
    # In strides, so that the rows which are done are spread over the data if time runs out.
    stride = calibration.total_rows // 1000 + 1
    numbers = [n for start in range(stride) for n in range(start, calibration.total_rows, stride) if n not in sampled]
    passed, rejected, more = 0, list[tuple[Row, str | None]](), list[int]()
    done, size, spent = 0, FIRST_CHUNK, 0.0
    while done < len(numbers) and spent <= seconds:
        swept = await context.call(partial(_sweep, numbers[done : done + size], MOST_EXAMINED - len(rejected)))
        done, spent = min(done + size, len(numbers)), spent + swept.seconds
        passed += swept.scored - len(swept.rejected) - len(swept.more)
        rejected, more = rejected + swept.rejected, more + swept.more
        size = int(min(LARGEST_CHUNK, max(FIRST_CHUNK, 3 * done / max(spent, 1e-3))))
        if len(numbers) > FIRST_CHUNK:
            context.progress(f"{context.facts.name}: gold answer scored on {done:,} of {len(numbers):,} more rows")
    if done < len(numbers):
        context.leave_untried(f"the gold answer on {counted(len(numbers) - done, 'row')}, for lack of time")
    return passed, rejected, more


async def _run(context: ProbeContext) -> None:
    calibration = reward_task(context, needs_rows=False).calibration
    parts = tuple(
        f"{name} (shaping)" if at in calibration.shaping else name for at, name in enumerate(calibration.parts)
    )
    context.keep_figures(
        gold_field=calibration.gold_field, prints=calibration.prints, called=calibration.called, parts=parts
    )
    if fault := calibration.fault:
        compare = partial(_compare_fault, calibration, fault, await context.call(partial(_snippet, fault.call)))
        await context.expect(
            [Expectation(candidate_of("gold", "alternative", [(fault.call,)]), compare, broken=compare)]
        )
    if calibration.problem:
        raise NotRunError(calibration.problem)
    form = Counter(row.form for row in calibration.rows).most_common(1)[0][0]
    context.keep_figures(top_score=calibration.top, form=form, rows=len(calibration.rows))
    few = calibration.rows[:: len(calibration.rows) // SHOWN_ROWS + 1]
    replies = ((row, row.reply(row.answer or "")[:LONGEST_SHOWN]) for row in few)
    context.keep_figures(
        shown=tuple(ShownRow(number=r.number, prompt=r.prompt[:LONGEST_SHOWN], reply=t) for r, t in replies)
    )
    passed, rejected, more = await _on_other_rows(context)
    context.keep_figures(gold_rows=len(calibration.rows) + passed)
    rejected = [*calibration.rejected, *rejected]
    for what in calibration.untried:
        context.leave_untried(what)
    if calibration.skipped:
        context.leave_untried(f"{counted(calibration.skipped, 'row')} with no gold answer or no score")
    if rejected:
        context.leave_untried(f"other replies on {counted(len(rejected), 'row')} whose gold answer fails")
    if more:
        context.leave_untried(f"why the gold answer fails on {counted(len(more), 'more row')}")
    expectations = [
        Expectation(candidate_of("reference", "reference", singly(_calls(calibration.rows))), _compare_again)
    ]
    # One row stands for them all, since a crash on another would hide its grade.
    for row, doubt in sorted(rejected, key=lambda pair: bool(pair[1]))[:1]:
        rows = sorted(each.number for each, excuse in rejected if bool(excuse) == bool(doubt))
        (call,) = _calls([row])
        failing = partial(_compare_rejected, rows, doubt, await context.call(partial(_snippet, call)))
        expectations.append(
            Expectation(candidate_of("rejected_gold", "alternative", [(call,)]), failing, broken=failing)
        )
    await context.expect(expectations)


PROBE = reward_probe("gold", ("reference-fails",), _run, 2)
