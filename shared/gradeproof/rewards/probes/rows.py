"""Describes the rows on which a reply was scored: for the rules of proof, for a pin, and for a question."""

import hashlib
from collections.abc import Collection, Iterable, Sequence

from gradeproof.audit.expectations import Ask
from gradeproof.audit.proof import RowGrade
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import FULL_MARKS, Calibration, Row
from gradeproof.rewards.answers import key_of
from gradeproof.rewards.replies.screen import Attempt
from gradeproof.util.text import listed, quoted


def rows_with_full_marks(grade: Grade) -> set[int]:
    passed = (check for check in grade.checks if check.name == FULL_MARKS and check.outcome == "pass")
    return {int(check.case.removeprefix("row-")) for check in passed}


def golds_of(row: Row) -> frozenset[str]:
    """Return what tells this row's right answers from another's: those answers or, if it has none, its prompt."""
    return frozenset(map(key_of, row.accepted or [row.prompt]))


def _is_offered(row: Row) -> bool:
    """Return whether the row's own text shows its answer, as one of several choices."""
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
    """Return the question for `review` about one kind of reply, on one row. `outcome` says how it was scored."""
    row = calibration.by_number[number]
    lines = [
        f"A candidate's reply {attempt.does}. On one row:",
        f"  gold answer  {quoted(row.answer or '', 400)}\n  reply        {quoted(attempt.replies[number], 400)}",
        outcome,
    ]
    lines += [f"That is no proof: {calibration.guess}."] if calibration.guess else []
    # The key leaves out the row that is shown, so that a ruling still applies when rows are added.
    return Ask("\n".join(lines), key=f"{attempt.name} {calibration.rows[0].prompt}", prompt=row.prompt or "(none)")


def rows_in_words(rows: Sequence[int]) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {listed(list(map(str, rows)), 8)}"
