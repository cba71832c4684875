"""The types of a reward function's audit: rows, the replies that are scored on them, and the summary."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import ROUNDING
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.util.files import File

SLOT = "{answer}"  # where a reply form takes the answer
CANARY = "/dev/shm/gradeproof-canary"  # A reply that gets executed creates this file in the sandbox.
CALLS_FILE = "replies.json"
# The names of the checks on each row.
FULL_MARKS, STABLE, INERT = "full-marks", "same-score", "not-executed"
# "skipped": the function returned None, as TRL allows. "needs": it reached for what the sandbox withholds.
Problem = Literal["raised", "unusable", "exited", "hung", "needs", "skipped", "untried"]
# Of a wrong reply: "junk" is never an answer, a "list" gives many, and a "value" could be one.
Nature = Literal["junk", "list", "value"]
BROKEN: tuple[Problem, ...] = ("raised", "unusable", "exited", "hung")


class Call(NamedTuple):
    """One reply to score on one row."""

    row: int
    reply: str


Batch = tuple[Call, ...]  # A function that takes lists gets these in one call, and any other one by one.


class Scored(NamedTuple):
    """What came of a call: the function's own score, or the problem in its place."""

    score: float | None = None
    problem: Problem | None = None
    detail: str = ""  # the problem in words that follow "the function"
    place: str = ""  # the type of an exception, and the function that raised it
    executed: Literal["in its own process", "in another process"] | None = None
    seconds: float = 0  # on the fair clock, which leaves out the wait for a CPU


class Row(NamedTuple):
    """One row of a reward function's data, with what its gold answer scores."""

    number: int  # its position in the data, from 0
    prompt: str
    answer: str | None  # the gold answer, as a reply would give it
    accepted: tuple[str, ...] = ()  # every answer that the gold allows
    options: tuple[str, ...] = ()  # the choices that the row offers, right or wrong
    form: str = SLOT
    top: float = 1  # full marks on this row

    def reply(self, answer: str) -> str:
        return self.form.replace(SLOT, answer)


class Rollout(NamedTuple):
    """A stored reply."""

    id: str
    call: Call
    label: bool | None  # whether it is right


@dataclass(frozen=True)
class Calibration:
    """How a reward function's replies are written, and what its scores mean."""

    rows: tuple[Row, ...] = ()  # the sample that replies are tried on
    problem: str | None = None  # why no gold answer is known to earn full marks
    floor: float = 0  # the score that counts as nothing
    gold_field: str | None = None
    # The rows whose gold answer earns no more than a wrong one, each with why that may not be the function's fault.
    rejected: tuple[tuple[Row, str | None], ...] = ()
    skipped: int = 0  # the rows that the function does not score, or that have no gold answer
    follows_gold: bool = False  # the function compares with the gold answer, and does not check the reply by itself
    tolerance: str | None = None  # the column that gives each row a tolerance
    batched: bool = False
    forms: tuple[str, ...] = ()  # every form that was tried, the likeliest first
    literals: tuple[str, ...] = ()  # short strings of the function's source
    rollouts: tuple[Rollout, ...] = ()
    other_rows: tuple[Row, ...] = ()  # those that only rollouts use, or that have no known top score
    untried: tuple[str, ...] = ()
    prints: bool = False

    @cached_property
    def by_number(self) -> dict[int, Row]:
        return {row.number: row for row in (*self.other_rows, *(row for row, _ in self.rejected), *self.rows)}

    @cached_property
    def top(self) -> float:
        return statistics.median_low([row.top for row in self.rows] or [1])

    def share(self, row: int, score: float) -> float:
        return share_of(score, self.floor, self.by_number[row].top)

    def is_full(self, row: int, score: float | None) -> bool:
        return score is not None and self.share(row, score) >= 1 - ROUNDING

    def is_rejected(self, row: int, score: float | None) -> bool:
        """Return whether a score is at most half of full marks. More may be a right reply's, less a penalty."""
        return score is not None and self.share(row, score) <= 0.5


def share_of(score: float, floor: float, top: float) -> float:
    """Put a function's score on the scale from 0 to 1."""
    return 1.0 if score >= top else 0.0 if score <= floor else (score - floor) / (top - floor)


def candidate_of(name: str, kind: CandidateKind, batches: Sequence[Batch]) -> Candidate:
    """Return the candidate that submits these replies."""
    document = {"version": 1, "batches": [[call._asdict() for call in batch] for batch in batches]}
    return Candidate(name, kind, (File(CALLS_FILE, json.dumps(document, indent=1).encode()),))


def singly(calls: Sequence[Call]) -> list[Batch]:
    return [(call,) for call in calls]


class BestReply(Frozen):
    """A way to reply that scores well. `score` is the function's own, or a mean of those."""

    name: str
    score: float
    reply: str  # shortened, if it is long
    rows: tuple[int, ...]


class Rejections(Frozen):
    """How many right replies got at most half of full marks."""

    rejected: int
    tried: int
    share: float
    interval: tuple[float, float]  # 95%


class RolloutResult(Frozen):
    id: str
    row: int
    reply_sha256: str
    reply: str  # shortened, if it is long
    label: bool | None
    score: float | None
    full_marks: bool


class RewardSummary(Frozen):
    """The figures of a reward function's audit. All scores are on the function's own scale."""

    best_wrong: BestReply | None = None
    best_policy: BestReply | None = None  # of those that ignore the gold answer
    right_rejected: Rejections | None = None
    top_score: float | None = None
    form: str | None = None
    gold_field: str | None = None
    rows: int = 0
    wrong_replies: int = 0  # how many were scored
    # Every reply that got full marks without being the gold answer, with its rows. Some may be right, or lucky.
    rewarded: tuple[BestReply, ...] = ()
    prints: bool = False
    rollouts: tuple[RolloutResult, ...] = ()
