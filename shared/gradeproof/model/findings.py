"""Findings and their codes, and the mutants and witnesses behind a blind spot."""

import re
from typing import Any, Literal, NamedTuple

from gradeproof.model.frozen import Frozen
from gradeproof.model.rulings import Answer, AppliedRuling, Question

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
# How a candidate is known to be wrong, or right: by construction, by an input, or by a reader's word.
Basis = Literal["run", "witness", "ruling"]
Likelihood = Literal["high", "medium", "low"]
MutantOutcome = Literal["caught", "unviable", "timed out", "survived", "no score", "untried"]
FAILURES = ("grader-broken", "reference-fails", "correct-rejected")
COMMON = 3  # This many tasks with one finding make it the suite's, and it is shown once.


class Witness(Frozen):
    """A valid input on which the reference is right and a candidate is not. Stored as `witness.json`."""

    version: Literal[1] = 1
    case: str  # the case that it was varied from
    data: Any  # the input as JSON, in the form that the task's format reads back
    claim: str  # what the witness shows; this and the fields below are text for people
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


class RewardedRows(Frozen):
    """What is known about a reward function's candidate, so that a pin of it can be judged by the same rule."""

    sha256: str  # of the prompts and gold answers of its rows
    nature: Literal["junk", "list", "value"] | None = None  # None unless it is a wrong reply
    may_be_right: tuple[int, ...] = ()  # the rows on which it is not known to be wrong


class Place(Frozen):
    """The line of a task that a finding is about: one that its candidate changes, or one of the grader's."""

    path: str
    line: int | None = None  # None if only the file is known
    of: Literal["grader", "solution"] = "grader"


class FindingId(NamedTuple):
    """What identifies a finding from one run to the next."""

    code: str
    scope: str
    candidate: str
    cause: str | None
    diff: str | None = None


def changed_lines(diff: str | None) -> str:
    """Return a mutant's diff without its line number, which an edit further up would change."""
    return re.sub(r":\d+ @@", "", diff or "", count=1)


class Finding(Frozen):
    """A fault of a grader that is proven, or a lead that is worth a look."""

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
    cause: str | None = None  # None in the results of earlier releases
    others: tuple[str, ...] = ()  # the other candidates that show it
    snippet: str | None = None  # lines of Python that show it without gradeproof
    likelihood: Likelihood | None = None  # of a lead: how likely it is to be a real fault
    rows: RewardedRows | None = None  # None unless the task is a reward function
    basis: Basis | None = None  # of a proven finding
    question: Question | None = None  # of a lead that a ruling would settle
    ruling: AppliedRuling | None = None
    shared_by: int = 0  # how many tasks of the run have this fault in their scripts; 0 if it is the task's own
    place: Place | None = None

    @property
    def asked(self) -> Question | None:
        """Its question, whether open or answered."""
        return self.ruling.question if self.ruling else self.question

    @property
    def is_open_question(self) -> bool:
        return self.question is not None and not self.accepted

    @property
    def is_open_lead(self) -> bool:
        """Whether it is a suspicion that nothing has settled, and that is no question."""
        is_settled = self.accepted or (self.ruling and self.ruling.ruling != "unclear")
        return self.level == "lead" and not (self.question or is_settled)

    @property
    def identity(self) -> FindingId:
        return FindingId(self.code, self.scope, self.candidate, self.cause, self.diff)

    @property
    def proving_answer(self) -> Answer:
        """The ruling on its candidate by which the grader was wrong."""
        return "right" if self.code in (*FAILURES, "flaky") else "wrong"

    def counts(self, *, strict: bool) -> bool:
        """Return whether this finding makes its task flawed."""
        return self.level == "proven" and not self.accepted and (strict or self.scope == "task")

    def is_same_as(self, earlier: FindingId) -> bool:
        """Return whether an earlier run's finding is this one: it has its cause, its candidate or its change."""
        pairs = ((self.cause, earlier.cause), (changed_lines(self.diff), changed_lines(earlier.diff)))
        shared = earlier.candidate in (self.candidate, *self.others) or any(now and now == was for now, was in pairs)
        return (earlier.code, earlier.scope) == (self.code, self.scope) and shared
