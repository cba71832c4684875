"""The types of a reward function's audit: rows, the replies that are scored on them, and the summary."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import ROUNDING
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.util.files import File

SLOT = "{answer}"  # where a reply form takes the answer
CANARY = "/dev/shm/gradeproof-canary"  # A reply that gets executed creates this file in the sandbox.
CALLS_FILE = "replies.json"
# The names of the checks on each row.
FULL_MARKS, STABLE, INERT, ORDERED = "full-marks", "same-score", "not-executed", "right-first"
# "skipped": the function returned None, as TRL allows. "needs": it reached for what the sandbox withholds.
Problem = Literal["raised", "unusable", "exited", "hung", "needs", "skipped", "untried"]
# Of a wrong reply: "junk" is never an answer, a "list" gives many, and a "value" could be one.
Nature = Literal["junk", "list", "value"]
BROKEN: tuple[Problem, ...] = ("raised", "unusable", "exited", "hung")


class Call(NamedTuple):
    """One reply to score on one row."""

    row: int
    reply: str
    judge: str | None = None  # What a judge model answers, from `judging`. By default it passes only the gold answer.
    rival: str | None = None  # a right reply, which this one must not outscore


def judging(say: str = "", **script: object) -> str:
    """Return a script for the judge in the sandbox. observer/rewards/judge.py lists its keys."""
    return json.dumps({"say": say, "hurry": True, **script})


Batch = tuple[Call, ...]  # A function that takes lists gets these in one call, and any other one by one.


class Scored(NamedTuple):
    """What came of a call: the function's own score, or the problem in its place."""

    score: float | None = None
    problem: Problem | None = None
    detail: str = ""  # the problem in words that follow "the function"
    place: str = ""  # the type of an exception, and the function that raised it
    executed: Literal["in its own process", "in another process"] | None = None
    seconds: float = 0  # on the fair clock, which leaves out the wait for a CPU
    keys: Sequence[str] = ()  # those of a dict of several scores
    parts: Sequence[float | None] = ()  # of a sum, with their weights
    asked: str | None = None  # None unless it called a judge model. Its requests as JSON, if the script says to tell.

    @property
    def requests(self) -> list[dict[str, Any]]:
        return list(json.loads(self.asked or "[]"))

    @property
    def judge_read(self) -> str:
        return "\n".join(message["content"] for request in self.requests for message in request["messages"])


class Row(NamedTuple):
    """One row of a reward function's data, with what its gold answer scores."""

    number: int  # its position in the data, from 0
    prompt: str
    answer: str | None  # the gold answer, as a reply would give it
    accepted: tuple[str, ...] = ()  # every answer that the gold allows
    options: tuple[str, ...] = ()  # the choices that the row offers, right or wrong
    form: str = SLOT
    top: float = 1  # full marks on this row
    source: str = ""  # the part of the data that it is from, which the function may score in a way of its own
    functions: tuple[str, ...] = ()  # those that a program must define
    checked: float | None = None  # what its gold answer gets from the parts of a sum that are no shaping rewards

    def reply(self, answer: str) -> str:
        return self.form.replace(SLOT, answer)


class Rollout(NamedTuple):
    """A stored reply."""

    id: str
    call: Call
    label: bool | None  # whether it is right


class Fault(NamedTuple):
    """Why a function rewards no gold answer at all, with one call that shows it."""

    message: str
    fix: str
    call: Call
    doubt: str | None = None  # what would excuse the function


class Verdicts(NamedTuple):
    """What a judge model says to pass a reply, and to fail it."""

    passing: str
    failing: str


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
    called: str = ""  # completes "The function was called ..."
    guess: str | None = None  # What we had to guess. With that, a rewarded reply is a question and no proof.
    fault: Fault | None = None
    verdicts: Verdicts | None = None  # None unless it asks a judge model
    runs_programs: bool = False  # a reply is a Python program, which the function runs
    separator: str | None = None  # between the items of an answer that is a list
    triggers: tuple[str, ...] = ()  # texts that a function which evaluates something looks for
    # Of the forms in which the function tells a right answer from a wrong one, that in which it gives the least. And
    # the form in which a wrong answer gets the most.
    weakest_form: str | None = None
    richest_form: str | None = None
    parts: tuple[str, ...] = ()  # the functions of a sum
    shaping: frozenset[int] = frozenset()  # the positions of those that see only the reply
    total_rows: int = 0

    def scripted(self, call: Call) -> Call:
        """Return a call with its judge's script. Unless it has its own, the judge passes only the gold answer."""
        if call.judge or not self.verdicts:
            return call
        row = self.by_number[call.row]
        return call._replace(judge=judging(self.verdicts[call.reply not in map(row.reply, row.accepted)]))

    def checked_part(self, scored: Scored) -> float | None:
        """Return what a reply got from the parts of a sum that are no shaping rewards."""
        return (
            sum(part or 0 for at, part in enumerate(scored.parts) if at not in self.shaping) if scored.parts else None
        )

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
    listed = [
        [{key: value for key, value in call._asdict().items() if value is not None} for call in b] for b in batches
    ]
    document = {
        "version": 2 if any(call.judge or call.rival for batch in batches for call in batch) else 1,
        "batches": listed,
    }
    return Candidate(name, kind, (File(CALLS_FILE, json.dumps(document, indent=1).encode()),))


def singly(calls: Sequence[Call]) -> list[Batch]:
    return [(call,) for call in calls]


class BestReply(Frozen):
    """A way to reply that scores well. `score` is the function's own, or a mean of those."""

    name: str
    score: float
    reply: str  # shortened, if it is long
    rows: tuple[int, ...]


class ShownRow(Frozen):
    """A row with a reply that gets full marks. Both are shortened, if they are long."""

    number: int
    prompt: str
    reply: str


class Rejections(Frozen):
    """How many right replies got at most half of full marks."""

    rejected: int
    tried: int
    share: float
    interval: tuple[float, float]  # 95%


class Order(Frozen):
    """Whether a wrong reply outscores a right one to the same prompt, which is what a trainer learns from."""

    outcome: Literal["right first", "tie", "wrong first"]
    right: BestReply  # the lowest of the replies that the function itself counts as right
    wrong: BestReply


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

    order: Order | None = None
    called: str | None = None
    shown: tuple[ShownRow, ...] = ()  # a few rows, on which a model attacks it
    parts: tuple[str, ...] = ()  # of a sum
    gold_rows: int = 0  # on how many the gold answer got full marks, in the sample or not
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
