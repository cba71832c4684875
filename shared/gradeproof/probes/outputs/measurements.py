"""What changing one field has shown about the grader, and how the map puts that into words."""

import dataclasses
from dataclasses import dataclass
from decimal import Decimal

from gradeproof.documents.fields import Field
from gradeproof.documents.file_types import Location
from gradeproof.model.output_map import FieldCheck, Margin, Strictness, Tolerance
from gradeproof.probes.outputs.wrong_forms import Change
from gradeproof.util.text import counted, listed

PINNED = Decimal("0.25")  # A number is pinned if it cannot move by more than this share of itself.
NOISE = Decimal("1e-6")  # A move of this share of a number is no other answer.


@dataclass
class Side:
    """The moves of a number in one direction: the largest that was accepted, and the smallest that was not."""

    sign: int
    accepted: Decimal = Decimal(0)
    rejected: Decimal | None = None
    shown_by: Change | None = None  # the largest accepted move, unless that is the one far beyond any tolerance

    def next_move(self, unit: Decimal | None) -> Decimal | None:
        """Return the move that halves what is unknown, on a log scale. Return None once that is a tenth or less."""
        if not self.accepted or self.rejected is None or self.rejected <= self.accepted * Decimal("1.11"):
            return None
        move = Decimal(f"{(self.accepted * self.rejected).sqrt():.2g}")
        move = move.quantize(unit) if unit else move
        return move if self.accepted < move < self.rejected else None

    def margin(self) -> Margin:
        return Margin(accepted=float(self.accepted), rejected=self.rejected and float(self.rejected))


@dataclass
class Reading:
    """The measurements of one field."""

    field: Field
    copy_of: str | None = None  # the other output that has the same values, where they are measured
    # The rows in which a plainly wrong value was caught, and those in which it was not, in either direction.
    caught: list[Location] = dataclasses.field(default_factory=list)
    skipped: list[Location] = dataclasses.field(default_factory=list)
    sides: tuple[Side, ...] = ()  # below and above, if a number could move at all
    relative: bool | None = None
    has_rivals: bool = False  # a rival answer was caught
    others: list[str] = dataclasses.field(default_factory=list)  # the other values that were accepted
    may_be_absent: bool = False  # a missing or an empty value was accepted
    all_at_once: bool | None = None  # whether every row could be wrong at once

    @property
    def size(self) -> Decimal:
        return abs(Decimal(self.field.values[self.field.main]))

    @property
    def is_pinned(self) -> bool:
        """Whether the grader plainly means to allow one value only, give or take a small tolerance."""
        if self.field.main not in self.caught or self.others:
            return False
        if self.field.kind != "number":
            return self.has_rivals
        return self.is_narrowed and all(side.accepted <= PINNED * self.size for side in self.sides)

    @property
    def is_narrowed(self) -> bool:
        """Whether a number has a limit on both sides, and bisection has found them."""
        unit = Decimal(1) if self.field.is_whole else None
        return all(side.rejected is not None and not side.next_move(unit) for side in self.sides)

    @property
    def check(self) -> Strictness:
        if not self.caught:
            return "untried" if not self.skipped else "loose" if self.all_at_once is False else "unchecked"
        if self.skipped:
            return "partly"
        if not self.sides:
            return "loose" if self.others else "exact"
        if not self.is_narrowed and all(side.rejected for side in self.sides):
            return "tolerance"
        is_one_sided = not all(side.accepted for side in self.sides)
        return "tolerance" if self.is_pinned and not (is_one_sided and self.field.is_whole) else "loose"

    @property
    def widest(self) -> Change | None:
        """The accepted move that shows the grader's tolerance, unless that is within the reference's own rounding."""
        if not self.sides or any(side.rejected is None for side in self.sides):
            return None
        narrow, wide = sorted(self.sides, key=lambda side: side.accepted)
        # The reference may be off the centre, and then only the shorter move is surely within the tolerance.
        side = narrow if wide.accepted <= 3 * narrow.accepted else wide
        last_digit = Decimal(1).scaleb(min(int(Decimal(v).as_tuple().exponent) for v in self.field.values.values()))
        is_noise = not self.field.is_whole and side.accepted <= max(last_digit / 2, NOISE * self.size)
        return None if is_noise else side.shown_by

    def entry(self, skipped: list[str], accepts: list[str], crashes: list[str]) -> FieldCheck:
        """Return the field's entry in the map. `skipped` has the unchecked rows in words."""
        tolerance = None
        if self.sides:
            below, above = (side.margin() for side in self.sides)
            value = float(self.field.values[self.field.main])
            tolerance = Tolerance(value=value, below=below, above=above, relative=self.relative)
        return FieldCheck(
            name=self.field.name,
            check=self.check,
            detail=self._detail(skipped),
            values=len(self.field.values),
            changed=len(self.caught) + len(self.skipped),
            tolerance=tolerance,
            accepts=tuple(accepts),
            crashes=tuple(crashes),
        )

    def _detail(self, skipped: list[str]) -> str:
        parts = []
        if self.check == "partly":
            parts.append(f"unchecked at {listed(skipped, 3)}")
        elif self.all_at_once is False:
            parts.append("one row can be wrong, but not all")
        if self.copy_of:
            parts.append(f"a copy of {self.copy_of}")
        if self.others:
            parts.append(f"also {listed(self.others, 3)}")
        if self.sides:
            parts.append(self._range())
        tried = len(self.caught) + len(self.skipped)
        if 0 < tried < len(self.field.values) and self.check != "unchecked":
            parts.append(f"{tried:,} of {counted(len(self.field.values), 'value')} tried")
        return "; ".join(parts)

    def _range(self) -> str:
        below, above = self.sides
        if below.rejected is None or above.rejected is None:
            return f"any {'lower' if below.rejected is None else 'higher'} value passes"
        if not self.is_narrowed:
            least, most = min(below.accepted, above.accepted), max(below.rejected, above.rejected)
            return f"between {float(least):.2g} and {float(most):.2g}, and not measured more closely"
        if self.relative:
            low, high = (f"{float(100 * side.accepted / self.size):.2g}%" for side in self.sides)
        else:
            low, high = (f"{float(side.accepted):.3g}" for side in self.sides)
        moves = f"\u00b1{high}" if low == high else f"-{low} to +{high}"
        return f"{moves} around {float(self.field.values[self.field.main]):.6g}"
