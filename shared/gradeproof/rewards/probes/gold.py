"""The probe that replies with each row's gold answer, in the form that was found for it."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.formats.base import ScoresReplies, Trial
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import Call, Row, candidate_of, singly
from gradeproof.rewards.probes.common import reward_probe, reward_task
from gradeproof.rewards.probes.rows import rows_in_words
from gradeproof.util.errors import NotRunError
from gradeproof.util.text import counted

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
    code = "grader-broken" if grade.score is None else "reference-fails"
    return Contradiction(code, message, FIX, "gold answer", doubt=doubt, snippet=snippet)  # type: ignore[arg-type]


async def _run(context: ProbeContext) -> None:
    calibration = reward_task(context, needs_rows=False).calibration
    context.keep_figures(gold_field=calibration.gold_field, prints=calibration.prints)
    if calibration.problem:
        raise NotRunError(calibration.problem)
    form = Counter(row.form for row in calibration.rows).most_common(1)[0][0]
    context.keep_figures(top_score=calibration.top, form=form, rows=len(calibration.rows))
    for what in calibration.untried:
        context.leave_untried(what)
    if calibration.skipped:
        context.leave_untried(f"{counted(calibration.skipped, 'row')} with no gold answer or no score")
    if calibration.rejected:
        context.leave_untried(f"other replies on {counted(len(calibration.rejected), 'row')} whose gold answer fails")
    expectations = [
        Expectation(candidate_of("reference", "reference", singly(_calls(calibration.rows))), _compare_again)
    ]
    # One row stands for them all, since a crash on another would hide its grade.
    for row, doubt in sorted(calibration.rejected, key=lambda pair: bool(pair[1]))[:1]:
        rows = [each.number for each, excuse in calibration.rejected if bool(excuse) == bool(doubt)]
        (call,) = _calls([row])
        compare = partial(_compare_rejected, rows, doubt, await context.call(partial(_snippet, call)))
        expectations.append(
            Expectation(candidate_of("rejected_gold", "alternative", [(call,)]), compare, broken=compare)
        )
    await context.expect(expectations)


PROBE = reward_probe("gold", ("reference-fails",), _run, 2)
