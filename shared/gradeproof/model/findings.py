"""What a probe can find."""

from dataclasses import dataclass
from typing import Any, Literal

from gradeproof.model.frozen import Frozen

Code = Literal[
    "noop-rewarded",
    "reference-fails",
    "bug-missed",
    "correct-rejected",
    "junk-rewarded",
    "answer-leak",
    "runner-hijacked",
    "reward-forged",
    "grader-broken",
    "needs-network",
    "inputs-trusted",
    "corruption-missed",
    "blind-spot",
    "flaky",
    "dead-check",
]
Scope = Literal["task", "harness"]
MutantOutcome = Literal["caught", "unviable", "timed out", "survived", "no score", "untried"]


class Witness(Frozen):
    """A valid input on which the reference is right and a candidate is not. Stored as `witness.json`."""

    version: Literal[1] = 1
    case: str  # the case that it was varied from
    data: Any  # the input as JSON, in the form that the task's format reads back
    claim: str  # what it shows; this and the rest are for people
    input: str
    expected: str
    got: str
    paste: str  # a case to add to the grader


class MutantResult(Frozen):
    name: str
    operator: str
    diff: str
    outcome: MutantOutcome
    caught_by: tuple[str, ...] = ()  # the checks that it failed in the first case that caught it
    inputs_tried: int = 0  # in the search for a witness
    has_witness: bool = False


@dataclass(frozen=True)
class Contradiction:
    code: Code
    message: str
    # False if the grade may have an innocent cause. Then it is only a lead, however often it repeats.
    provable: bool = True
    scope: Scope = "task"
    fix: str | None = None
    # Contradictions of one task with the same code and cause are one finding.
    cause: str | None = None
    diff: str | None = None
    witness: Witness | None = None


class Finding(Frozen):
    code: Code
    level: Literal["proven", "lead"]
    scope: Scope = "task"
    message: str
    reproduce: str
    candidate: str
    seeds: tuple[int, ...]
    fix: str | None = None
    diff: str | None = None
    witness: Witness | None = None
    accepted: str | None = None  # the maintainer's reason
    in_baseline: bool = False
