"""The shape of a probe."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, Facts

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
    "flaky",
]


@dataclass(frozen=True)
class Contradiction:
    code: Code
    message: str
    # False if the grade may have an innocent cause. Then it is only a lead, however often it repeats.
    provable: bool = True


@dataclass(frozen=True)
class Expectation:
    """A candidate whose right grade is known beforehand. `compare` gets only grades that have a score."""

    candidate: Candidate
    compare: Callable[[Grade], Contradiction | None]


@dataclass(frozen=True)
class Probe:
    name: str
    codes: tuple[Code, ...]
    # The fields of Facts without which it does not apply.
    needs: tuple[str, ...]
    expectations: Callable[[Facts], Iterable[Expectation]]
    # Its candidates mean something only once those of this probe got the grades expected.
    stands_on: "Probe | None" = None
    # Its candidates are the reference with a small change, so the reference is a control for how they are started.
    varies_reference: bool = False
