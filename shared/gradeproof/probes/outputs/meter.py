"""Measures how strictly a grader checks each field, by trying changes to it within a budget."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from gradeproof.audit.context import DEFAULT_SECONDS
from gradeproof.documents.edits import apply
from gradeproof.documents.fields import Field
from gradeproof.documents.file_types import Location, change_for
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange
from gradeproof.model.task import Candidate
from gradeproof.probes.outputs.measurements import Reading, Side
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.rewriter import Rewriter
from gradeproof.probes.outputs.wrong_forms import FORMS, Change, change, plainly_wrong, rivals_of
from gradeproof.util.errors import OutOfTime

# The default budget is the largest of these counts that fits in DEFAULT_SECONDS of trials.
BUDGETS = (400, 200, 100, 50, 25)
# The same for a verifier that starts a test runner.
SLOW_BUDGETS, SLOW_SECONDS = (50, 25, 12), 75
# Each candidate is stored, so a change to a large file counts once for each of these.
BYTES_PER_CHANGE = 512 << 10
SMALLEST_MOVE = -9  # as a power of ten of the value. A number that cannot move that far is checked exactly.
Readings = dict[Parsed, dict[Field, Reading]]


def budget_for(trial_seconds: float, allowed_seconds: float | None, is_slow: bool) -> int:
    """Return how many changes to try: as many as fit in `--budget`, or in proportion to one above the default."""
    seconds = DEFAULT_SECONDS if allowed_seconds is None else allowed_seconds
    counts, most = (SLOW_BUDGETS, SLOW_SECONDS) if is_slow else (BUDGETS, DEFAULT_SECONDS)
    fitting = next((count for count in counts if count * trial_seconds <= min(seconds, most)), counts[-1])
    return int(fitting * min(100, max(1, seconds / DEFAULT_SECONDS)))


class Attempt(NamedTuple):
    parsed: Parsed
    change: Change
    candidate: Candidate
    grade: Grade

    @property
    def is_graded(self) -> bool:
        """Whether the trial shows anything about the grader. One that the machine spoiled does not."""
        return self.grade.fault in (None, "grader")


@dataclass
class Meter:
    rewriter: Rewriter
    budget: int = BUDGETS[0]
    spent: int = 0
    refused: int = 0  # the changes that came past the budget
    attempts: list[Attempt] = field(default_factory=list)
    _candidates: dict[object, Candidate] = field(default_factory=dict)

    def in_order(self) -> list[Attempt]:
        """Return the attempts in an order that does not depend on when their trials ended."""
        files, forms = self.rewriter.files, list(FORMS)
        return sorted(
            self.attempts, key=lambda a: (files.index(a.parsed), forms.index(a.change.form), a.candidate.name)
        )

    async def accepts(self, parsed: Parsed, wrong: Change, step: FileChange | None = None) -> bool | None:
        """Return whether a change keeps full marks, or None if it cannot be made or the trial shows nothing."""
        if self.spent >= self.budget:
            self.refused += 1
            return None
        if not (step := step or (wrong.edit and change_for(parsed.output, wrong.edit))):
            return None
        key = step.path, step.round, step.data, wrong.alone
        if is_new := key not in self._candidates:
            is_own = step.path == parsed.path
            changes = parsed.dependents.changes(step, alone=wrong.alone) if is_own else (step,)
            if not (candidate := self.rewriter.candidate(wrong.does, "corruption", changes)):
                return None
            self._candidates[key] = candidate
            self.spent += 1 + len(step.data or b"") // BYTES_PER_CHANGE
        try:
            grade = await self.rewriter.grade(self._candidates[key])
        except OutOfTime:
            self.refused += 1
            self.spent -= is_new
            return None
        if is_new:
            self.attempts.append(Attempt(parsed, wrong, self._candidates[key], grade))
        return grade.full_marks if grade.fault in (None, "grader") else None

    async def read(self, parsed: Parsed, reading: Reading) -> None:
        """Find out whether a field is checked at all, and whether exactly."""
        own, at = reading.field, reading.field.main
        if reading.copy_of:
            accepted = await self.accepts(parsed, alone(plainly_wrong(parsed, own, at)))
            if accepted is not None:
                (reading.skipped if accepted else reading.caught).append(at)
            return
        await (self._read_number(parsed, reading) if own.kind == "number" else self.read_row(parsed, reading, at))
        if reading.skipped and len(own.values) > 1:
            reading.all_at_once = await self.accepts(parsed, plainly_wrong(parsed, own, own.pattern))
        if reading.caught and own.kind == "text":
            for rival in rivals_of(parsed, own, at)[:1]:
                accepted = await self.accepts(parsed, change(parsed, "rival", own, at, "set", rival))
                reading.has_rivals = accepted is False
                reading.others += [rival] if accepted else []

    async def read_row(self, parsed: Parsed, reading: Reading, at: Location) -> None:
        """Make one value plainly wrong and, if that passes, wrong the other way too."""
        own = reading.field
        accepted = await self.accepts(parsed, plainly_wrong(parsed, own, at))
        if accepted and own.kind != "boolean":
            accepted = await self.accepts(parsed, change(parsed, "opposite", own, at, "opposite"))
            if accepted is False and own.kind == "text":
                reading.others.append("nonsense of the same form")
        if accepted is not None:
            (reading.skipped if accepted else reading.caught).append(at)

    async def _read_number(self, parsed: Parsed, reading: Reading) -> None:
        own, at = reading.field, reading.field.main
        value = Decimal(own.values[at])
        smallest = Decimal(1).scaleb((value.adjusted() if value else 0) + SMALLEST_MOVE)
        last_digit = Decimal(1).scaleb(min(int(Decimal(each).as_tuple().exponent) for each in own.values.values()))
        unit = Decimal(1) if own.is_whole else max(smallest, min(last_digit, Decimal("0.1")))
        sides = Side(-1), Side(1)
        if None in [await self._move(parsed, reading, side, unit) for side in sides]:
            return
        if any(side.accepted for side in sides):
            for how in ("number", "opposite"):
                far = Decimal(apply(own.values[at], how)) - value
                wrong = plainly_wrong(parsed, own, at) if how == "number" else change(parsed, "opposite", own, at, how)
                if (accepted := await self.accepts(parsed, wrong)) is None:
                    return
                if not accepted and sides[far > 0].rejected is None:
                    sides[far > 0].rejected = abs(far)
        if not own.is_whole and unit > smallest:
            for side in (side for side in sides if not side.accepted):
                await self._move(parsed, reading, side, smallest)
        if all(side.rejected is None for side in sides):
            reading.skipped.append(at)
            return
        reading.caught.append(at)
        reading.sides = sides if any(side.accepted for side in sides) else ()

    async def _move(self, parsed: Parsed, reading: Reading, side: Side, by: Decimal) -> bool | None:
        wrong = change(parsed, "near", reading.field, reading.field.main, "shift", f"{side.sign * by:+f}")
        if accepted := await self.accepts(parsed, wrong):
            side.accepted, side.shown_by = by, wrong
        elif accepted is False:
            side.rejected = by
        return accepted

    async def bisect(self, parsed: Parsed, reading: Reading) -> None:
        """Narrow down a number's tolerance, and see on another row whether it is relative."""
        own, (below, above) = reading.field, reading.sides
        if below.rejected is None or above.rejected is None:
            return
        guesses: list[Decimal] = []  # The limit that was found on one side is the likeliest on the other.
        for side in (above, below):
            for move in guesses:
                if side.accepted < move < (side.rejected or 0) and not (own.is_whole and move % 1):
                    await self._move(parsed, reading, side, move)
            while move := side.next_move(Decimal(1) if own.is_whole else None) or Decimal(0):
                if await self._move(parsed, reading, side, move) is None:
                    return
            guesses = [side.accepted, side.rejected or Decimal(0)]
        await self._compare_rows(parsed, reading, above)

    async def _compare_rows(self, parsed: Parsed, reading: Reading, side: Side) -> None:
        own, size = reading.field, reading.size
        sizes = {at: abs(Decimal(value)) for at, value in own.values.items() if float(value)}
        if not (size and side.accepted and reading.is_pinned) or own.is_whole:
            return
        at = max(sizes, key=lambda each: abs((sizes[each] / size).ln()))
        if abs((ratio := sizes[at] / size).ln()) > Decimal("0.5"):
            # This move is between what an absolute and a relative tolerance would allow there.
            wrong = change(parsed, "near", own, at, "shift", f"{Decimal(f'{side.accepted * ratio.sqrt():.3g}'):+f}")
            if (accepted := await self.accepts(parsed, wrong)) is not None:
                reading.relative = accepted == (ratio > 1)


def alone(wrong: Change) -> Change:
    return wrong._replace(does=f"{wrong.does}, in this file only", alone=True)


def other_rows(reading: Reading, offset: int) -> Iterator[Location]:
    """Yield a field's other rows: the last, the middle one, and then ever more closely spaced ones.

    The fields of one table get different offsets, so that together they cover more rows.
    """
    places = list(reading.field.values)
    count, seen = len(places), {reading.field.main}
    spread = (((2 * n + 1) * count >> depth) + offset for depth in range(1, 8) for n in range(1 << depth - 1))
    for index in (count - 1, *spread, 0):
        if (at := places[index % count]) not in seen:
            seen.add(at)
            yield at
