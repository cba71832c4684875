"""The probe that scores a reward function's pinned replies, and judges them by the rules that proved them."""

from dataclasses import replace
from functools import partial

from gradeproof.audit import pin_expectations
from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.audit.proof import doubt_about_rows, is_surprising
from gradeproof.formats.base import ScoresReplies
from gradeproof.model.grade import Grade
from gradeproof.model.pins import Pin
from gradeproof.model.rewards import INERT, ORDERED, Calibration
from gradeproof.rewards.probes.common import reward_task
from gradeproof.rewards.probes.rows import digest_of_rows, row_grades, rows_in_words, rows_with_full_marks
from gradeproof.util.errors import NotRunError


def _compare(calibration: Calibration, pin: Pin, grade: Grade) -> Contradiction | None:
    claim, numbers = pin.claim, {int(check.case.removeprefix("row-")) for check in grade.checks}
    if any(check.name == INERT for check in grade.failed):
        return replace(pin_expectations.shown_again(pin, "is run as code"), code="runner-hijacked")
    if any(check.name == ORDERED for check in grade.failed):
        return pin_expectations.shown_again(pin, "outscores a right reply")
    if claim.rows is None:  # It only has to get a score.
        return None
    if claim.rows.sha256 != digest_of_rows(calibration, numbers):
        raise NotRunError(f"the rows of {pin.candidate.name} have changed; remove that pin, and pin a new run")
    if claim.rows.nature is None:
        return pin_expectations.compare(pin, grade)
    rewarded = rows_with_full_marks(grade)
    grades = row_grades(calibration, numbers, rewarded, claim.rows.may_be_right)
    if not is_surprising(grades, claim.rows.nature):
        return None
    found = pin_expectations.shown_again(pin, f"gets full marks on {rows_in_words(sorted(rewarded))}")
    return replace(found, doubt=doubt_about_rows(grades, claim.rows.nature, follows_gold=calibration.follows_gold))


async def _run(context: ProbeContext) -> None:
    calibration = reward_task(context, needs_rows=False).calibration
    expectations: list[Expectation] = []
    for pin in (pin for pin in context.given.pins if context.wants(pin.claim.code)):
        compare = partial(_compare, calibration, pin)
        if (grade := await context.grade(pin.candidate)).score is not None:
            compare(grade)  # A pin whose rows have changed stops the probe here.
        expectations.append(replace(pin_expectations.expectation(pin), compare=compare, hostile=False))
    await context.expect(expectations)


PROBE = Probe(
    "pinned_replies",
    pin_expectations.CODES,
    _run,
    after=None,
    given="pins",
    takes=lambda task: isinstance(task, ScoresReplies),
)
