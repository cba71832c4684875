"""What changing one field has shown about the grader, and how the map puts that into words."""

import dataclasses
from dataclasses import dataclass
from decimal import Decimal

from gradeproof.model.output_map import FieldCheck, Margin, Strictness, Tolerance
from gradeproof.outputs.demands import Precision
from gradeproof.outputs.fields import Field
from gradeproof.outputs.forms import Location
from gradeproof.outputs.wrong_forms import Change
from gradeproof.util.text import counted, listed

PINNED = Decimal("0.25")  # A number is pinned if it cannot move by more than this share of itself.
TOO_LOOSE = 3  # times the stated tolerance. The reference itself may be off by one.
WIDE = Decimal("0.05")  # of the value, where the prompt states no tolerance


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
    stated: Precision | None = None
    copy_of: str | None = None  # the other output that has the same values, where they are measured
    caught: list[Location] = dataclasses.field(
        default_factory=list
    )  # the rows in which a plainly wrong value was caught
    skipped: list[Location] = dataclasses.field(
        default_factory=list
    )  # and those in which it was not, in either direction
    sides: tuple[Side, ...] = ()  # below and above, if a number could move at all
    relative: bool | None = None
    has_rivals: bool = False  # a rival answer was caught
    others: list[str] = dataclasses.field(default_factory=list)  # the other values that were accepted
    may_be_absent: bool = False  # a missing or an empty value was accepted
    is_searched_for: bool = False  # longer numbers pass if, and only if, they have its digits in them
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
        widest = max([PINNED * self.size, *(self.stated.readings(str(self.size)) if self.stated else ())])
        return self.is_narrowed and all(side.accepted <= widest for side in self.sides)

    @property
    def is_narrowed(self) -> bool:
        """Whether a number has a limit on both sides, and bisection has found them."""
        unit = Decimal(1) if self.field.is_whole else None
        return all(side.rejected is not None and not side.next_move(unit) for side in self.sides)

    @property
    def is_centred(self) -> bool:
        """Whether a number can move about as far down as up, as within a tolerance and unlike within a range."""
        moves = sorted(side.accepted for side in self.sides if side.rejected is not None)
        return self.is_narrowed and len(moves) == 2 and moves[1] <= moves[0] * Decimal("1.3")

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
    def too_loose(self) -> Change | None:
        """The largest accepted move, if it is more than the prompt allows or, where that is silent, a large one."""
        side = max(self.sides, key=lambda each: each.accepted, default=None)
        if side is None or any(each.rejected is None for each in self.sides):
            return None
        if self.stated:
            allowed = max(self.stated.readings(str(self.size))) * (20 if self.stated.is_rounding else TOO_LOOSE)
        else:
            allowed = Decimal(0) if self.field.is_whole else WIDE * max(self.size, Decimal(1))
        return side.shown_by if side.accepted > allowed else None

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
            stated=self.stated.words if self.stated and (self.stated.is_certain or self.check == "tolerance") else None,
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
