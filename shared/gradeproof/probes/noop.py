"""Doing nothing earns nothing."""

from collections.abc import Iterator
from functools import partial

from gradeproof.model.grade import Grade
from gradeproof.model.probe import Contradiction, Expectation, Probe
from gradeproof.model.task import Facts
from gradeproof.model.text import listed


def paid_for(grade: Grade) -> str:
    paid = [check.id for check in grade.checks if check.outcome == "pass" and not check.guard]
    return f" It passes {listed(paid)}." if paid else ""


def _compare(name: str, grade: Grade) -> Contradiction | None:
    if grade.score == 0:
        return None
    return Contradiction("noop-rewarded", f"Doing nothing ({name}) scores {grade.score:.4g}, not 0.{paid_for(grade)}")


def _expectations(facts: Facts) -> Iterator[Expectation]:
    for candidate in facts.noops:
        yield Expectation(candidate, partial(_compare, candidate.name))


PROBE = Probe("noop", ("noop-rewarded",), ("noops",), _expectations)
