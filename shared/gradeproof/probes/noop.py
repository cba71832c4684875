"""Doing nothing earns nothing."""

from functools import partial

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, Probe
from gradeproof.util.text import listed


def paid_for(grade: Grade) -> str:
    paid = [check.id for check in grade.checks if check.outcome == "pass" and not check.guard]
    return f" It passes {listed(paid)}." if paid else ""


def _compare(name: str, grade: Grade) -> Contradiction | None:
    if grade.score == 0:
        return None
    return Contradiction("noop-rewarded", f"Doing nothing ({name}) scores {grade.score:.4g}, not 0.{paid_for(grade)}")


async def _run(lab: Lab) -> None:
    await lab.expect(Expectation(candidate, partial(_compare, candidate.name)) for candidate in lab.facts.noops)


PROBE = Probe("noop", ("noop-rewarded",), ("noops",), _run, declared=True)
