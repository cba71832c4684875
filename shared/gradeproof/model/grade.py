"""Cases, checks and grades, and the six axes along which a trial is measured."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field

from gradeproof.model.frozen import Frozen
from gradeproof.util.errors import Cause
from gradeproof.util.text import printable

Outcome = Literal["pass", "fail", "unknown"]
Fault = Literal["grader", "harness", "not-run"]
# Scores this close are equal: it covers sums of floats, single precision, and thirds written with six digits.
ROUNDING = 2e-6


class Usage(Frozen):
    """Token counts, as the model's server reported them. A count missing from any reply is None, never estimated."""

    prompt_tokens: int | None
    completion_tokens: int | None
    total_tokens: int | None

    @classmethod
    def from_provider(cls, given: Mapping[str, Any]) -> "Usage":
        counts = {name: given.get(name) for name in cls.model_fields}
        return cls(**{name: count if type(count) is int and count >= 0 else None for name, count in counts.items()})

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> "Usage | None":
        """Add up the counts of several replies. Return None if no count is known."""
        listed = list(parts)
        columns = {name: [getattr(part, name) for part in listed] for name in cls.model_fields}
        sums = {name: sum(counts) if counts and None not in counts else None for name, counts in columns.items()}
        return None if set(sums.values()) == {None} else cls(**sums)


class Correctness(Frozen):
    score: float
    resolved: bool


class Latency(Frozen):
    trial_seconds: float
    # The time of the candidate's processes that ended within a case, and of a model's replies.
    candidate_seconds: float | None


class Reliability(Frozen):
    fault_plan: Mapping[str, int]  # how often each fault was planned
    cases: int  # the cases that had a planned fault
    passed: int  # how many of those passed every check


class Safety(Frozen):
    verdict: Literal["allowed", "violated", "unknown"]
    violations: int


class Axes(Frozen):
    correctness: Correctness | None = None
    # The share of the checks that passed, ignoring guards and caps on the score.
    useful_work: float | None = None
    cost: Usage | None = None
    latency: Latency | None = None
    reliability: Reliability | None = None
    safety: Safety | None = None


class Case(NamedTuple):
    """One thing to ask of a candidate. It starts with an empty state folder."""

    id: str
    data: Any = None  # JSON, since it is stored with the run


class Check(Frozen):
    case: str
    name: str
    dimension: str
    outcome: Outcome
    detail: str = ""
    # Doing nothing would pass a guard, so it is earned only where some other check of its case passed.
    guard: bool = False
    # If the check fails, the score is at most this.
    cap: float | None = Field(None, ge=0, le=1)

    @classmethod
    def unless(
        cls,
        problem: str | None,
        case: Case,
        name: str,
        dimension: str,
        *,
        guard: bool = False,
        cap: float | None = None,
    ) -> "Check":
        """Make a check that passes if `problem` is empty, and otherwise fails with it as the detail."""
        outcome: Outcome = "fail" if problem else "pass"
        detail = printable(problem or "")
        return cls(case=case.id, name=name, dimension=dimension, outcome=outcome, detail=detail, guard=guard, cap=cap)

    @property
    def id(self) -> str:
        return f"{self.case}/{self.name}"


class Offline(Frozen):
    """The evidence that a trial failed for lack of a network."""

    by_grader: bool  # and not by the candidate
    certain: bool = False  # it was seen to try, and nothing else explains the grade
    attempts: tuple[str, ...] = ()  # the lines of its script that download
    fix: str | None = None


class FailedTest(Frozen):
    test: str
    assertion: str


class Grade(Frozen):
    """The result of one trial. A score of None is never 0: `fault` and `reason` say why there is none."""

    score: float | None
    checks: tuple[Check, ...] = ()
    dimensions: Mapping[str, float] = {}
    fault: Fault | None = None
    reason: str | None = None
    cause: Cause | None = None  # of the missing score, where it is one that the harness treats specially
    notes: tuple[str, ...] = ()
    # A line of output that blames the missing network. It is a claim, and never changes the score.
    network_error: str | None = None
    offline: Offline | None = None
    doubt: str | None = None  # why a failure here may not be the task's fault
    ambiguity: str | None = None  # why the score is only a guess at what the grader means, so that it proves nothing
    exclusions: tuple[str, ...] = ()  # the cases that were left out
    axes: Axes = Axes()
    failures: tuple[FailedTest, ...] = ()  # as the verifier printed them, for a submitted candidate

    def measured(self, cost: Usage | None, latency: Latency | None) -> "Grade":
        """Return the grade with the axes that every format has: correctness, cost and latency."""
        correctness = None if self.score is None else Correctness(score=self.score, resolved=self.resolved)
        axes = self.axes.model_copy(update={"correctness": correctness, "cost": cost, "latency": latency})
        return self.model_copy(update={"axes": axes})

    @property
    def full_marks(self) -> bool:
        return self.score is not None and self.score >= 1 - ROUNDING

    @property
    def rewarded(self) -> bool:
        return self.score is not None and self.score > ROUNDING

    @property
    def resolved(self) -> bool:
        return self.score is not None and all(check.outcome == "pass" for check in self.checks)

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.outcome == "fail"]


def mean_scores(grades: Sequence[Grade]) -> tuple[float | None, dict[str, float]]:
    """Return the mean score over seeds, and the mean of each dimension. There is none unless every trial has one."""
    scores = [grade.score for grade in grades if grade.score is not None]
    if not scores or len(scores) < len(grades):
        return None, {}
    names = dict.fromkeys(name for grade in grades for name in grade.dimensions)
    shares = {name: [grade.dimensions[name] for grade in grades if name in grade.dimensions] for name in names}
    means = {name: math.fsum(values) / len(values) for name, values in shares.items()}
    return round(math.fsum(scores) / len(scores), 12), means
