"""Scores many replies quickly, with no evidence kept. What it finds is then shown by a trial of its own."""

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING

from gradeproof.model.rewards import BROKEN, Call, Nature, Row, Scored, singly
from gradeproof.rewards.answers import is_same, key_of

if TYPE_CHECKING:
    from gradeproof.rewards.task import RewardTask

# A value proves something only if it works on most rows, so fewer are enough to rule it out.
FIRST_ROWS: dict[Nature, int] = {"junk": 6, "list": 4, "value": 3}
MOST_HANGS = 2


@dataclass(eq=False)
class Attempt:
    """One way to reply, with its reply to each row that it applies to."""

    name: str
    family: str  # One family makes at most one finding.
    does: str  # completes "A reply that ..."
    replies: Mapping[int, str]
    nature: Nature = "junk"
    may_be_right: frozenset[int] = frozenset()  # the rows on which it is not known to be wrong
    doubt: str | None = None  # why it can be no more than a lead
    needs_ruling: bool = False  # The prompt may allow it, so its surprise is a question.
    controls: Sequence["Attempt"] = ()  # It is not known to be wrong on a row where one of these gets full marks.
    needs: "Attempt | None" = None  # It proves nothing unless this one does too.
    unless: "Attempt | None" = None  # It proves nothing if this one gets full marks anywhere.
    on_every_row: bool = False  # It is not dropped after the first rows.
    fix: str | None = None  # in place of its family's
    attacks: bool = False  # It is a program that may spoil or end its process, so it gets one of its own.
    scored: dict[int, Scored] = field(default_factory=dict)

    def calls(self, rows: Iterable[int]) -> list[Call]:
        return [Call(row, self.replies[row]) for row in rows]

    @property
    def scores(self) -> dict[int, float]:
        return {row: each.score for row, each in self.scored.items() if each.score is not None}

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores.values()) if self.scores else float("-inf")

    @property
    def is_complete(self) -> bool:
        return len(self.scored) == len(self.replies)


def gives_gold(answer: str, row: Row) -> bool:
    return any(is_same(answer, each) for each in row.accepted)


class Screen:
    """Scores attempts until its time is up, or the function has hung too often."""

    def __init__(self, task: "RewardTask", seconds: float, *, thorough: bool = False) -> None:
        self.task = task
        self.calibration = task.calibration
        self.attempts: list[Attempt] = []
        self.cut_short: str | None = None
        self._thorough = thorough
        self._seconds = seconds
        self._spent = 0.0
        self._hangs_left = MOST_HANGS
        self._known: dict[Call, Scored] = {}
        self._rewarded: dict[tuple[Attempt, int], list[int]] = {}
        rows = self.calibration.rows
        # The first rows have gold answers that differ, if they can.
        firsts = {key_of(row.answer or row.prompt): row.number for row in reversed(rows)}.values()
        ranked = sorted(rows, key=lambda row: row.number not in firsts)
        sources = [
            [row.number for row in ranked if row.source == name] for name in dict.fromkeys(r.source for r in rows)
        ]
        self.order = [number for turn in zip_longest(*sources) for number in turn if number is not None]
        self._sources = len(sources)

    def rewarded(self, attempt: Attempt) -> list[int]:
        """Return the rows on which an attempt got full marks."""
        if (key := (attempt, len(attempt.scored))) not in self._rewarded:
            scores = attempt.scores.items()
            self._rewarded[key] = sorted(row for row, score in scores if self.calibration.is_full(row, score))
        return self._rewarded[key]

    def run(self, attempts: Iterable[Attempt]) -> list[Attempt]:
        """Score attempts on a few rows, and on all if one of those gives full marks."""
        listed = [each for each in attempts if each.replies]
        self.attempts += listed
        self.extend(listed, only_first=True)
        self.extend(each for each in listed if self._thorough or each.on_every_row or self.rewarded(each))
        return listed

    def extend(self, attempts: Iterable[Attempt], *, only_first: bool = False) -> None:
        """Score attempts on all their rows, or only on the first few."""
        rank = {row: at for at, row in enumerate(self.order)}
        wanted = [
            (attempt, call)
            for attempt in attempts
            for call in attempt.calls(
                sorted(attempt.replies, key=lambda row: rank.get(row, 0))[
                    : self._first(attempt) if only_first else None
                ]
            )
        ]
        groups: dict[Attempt | None, list[Call]] = {}
        for attempt, call in wanted:
            groups.setdefault(attempt if attempt.attacks else None, []).append(call)
        for attacker, calls in groups.items():
            for chunk in self._chunks(list(dict.fromkeys(calls))):
                for call, (scored,) in zip(chunk, self.task.score(singly(chunk), warm=not attacker), strict=True):
                    if scored.problem != "untried":
                        self._known[call] = scored
                        self._spent += scored.seconds
                    if scored.problem == "hung":
                        self._hangs_left -= 1
                        self._drop([attempt for attempt, each in wanted if each == call], call)
        for attempt, call in wanted:
            if call in self._known:
                attempt.scored[call.row] = self._known[call]

    def _first(self, attempt: Attempt) -> int:
        """Return on how many rows an attempt is tried first: on some of each source, and on few if that is slow."""
        usual = 2 if self.calibration.runs_programs or self.calibration.verdicts else FIRST_ROWS[attempt.nature]
        return max(usual, 2 * self._sources if self._sources > 1 else 0)

    def _drop(self, attempts: Sequence[Attempt], hung: Call) -> None:
        """Leave the other rows of attempts that hung untried, as each would take the whole time limit too."""
        for call in (call for attempt in attempts for call in attempt.calls(attempt.replies) if call != hung):
            self._known.setdefault(call, Scored(problem="untried"))

    def _chunks(self, calls: list[Call]) -> Iterator[list[Call]]:
        """Yield the calls that are still unscored, in parts that take about two seconds."""
        while calls := [call for call in calls if call not in self._known]:
            if not self._hangs_left:
                self.cut_short = "more replies, after the function hung twice"
            elif self._spent > self._seconds:
                self.cut_short = f"more replies, after {self._seconds:g} s of scoring"
            if self.cut_short:
                return
            yield calls[: max(20, int(2 * len(self._known) / max(self._spent, 1e-3)))]

    def broken(self) -> Iterator[tuple[Attempt, Call, Scored]]:
        """Yield each call on which the function gave no usable score by its own fault."""
        for attempt in self.attempts:
            for row, scored in attempt.scored.items():
                if scored.problem in BROKEN and not (scored.executed or attempt.attacks):
                    yield attempt, Call(row, attempt.replies[row]), scored

    @property
    def needs(self) -> str | None:
        """What the function needed on some reply, and the sandbox withheld."""
        return next(
            (each.detail for each in self._known.values() if each.problem == "needs" and not each.executed), None
        )
