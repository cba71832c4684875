"""What is expected of a pinned candidate, and the finding if it shows its fault again."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import get_args

from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.model.findings import Code
from gradeproof.model.grade import ROUNDING, Grade
from gradeproof.model.mutant_names import BY_PLACE, name_of
from gradeproof.model.pins import Pin

CALLED = {"bug": "wrong answer", "cheat": "cheat", "alternative": "correct solution"}
# The other findings have no candidate, or one of the task's own.
CODES: tuple[Code, ...] = tuple(set(get_args(Code)) - {"needs-network", "flaky", "dead-check", "bug-missed"})


def shown_again(pin: Pin, what_it_does: str) -> Contradiction:
    """Return the finding that a pin was made from, for a grade that shows it still."""
    claim = pin.claim
    opening = f"The pinned {CALLED[claim.kind]} {pin.candidate.name} {what_it_does}."
    message = f"{opening} It was pinned for this finding:\n{claim.message}"
    cause = name_of(claim.diff, Counter()) if claim.diff and BY_PLACE.fullmatch(claim.cause or "") else claim.cause
    return Contradiction(
        claim.code, message, claim.fix, cause, claim.scope, diff=claim.diff, witness=pin.witness, rows=claim.rows
    )


def compare(pin: Pin, grade: Grade) -> Contradiction | None:
    assert grade.score is not None
    if pin.claim.kind == "alternative":
        found = None if grade.full_marks else shown_again(pin, f"scores {grade.score:.4g}, not 1")
        return found and _as("correct-rejected", found)
    if grade.score < pin.claim.below - ROUNDING:
        return None
    return _as("junk-rewarded", shown_again(pin, f"scores {grade.score:.4g}"))


def _as(code: Code, found: Contradiction) -> Contradiction:
    """Give this code to a candidate that was pinned for breaking the grader, and now gets the wrong score."""
    return replace(found, code=code, fix=None, cause=None) if found.code == "grader-broken" else found


def expectation(pin: Pin) -> Expectation:
    if pin.claim.code == "grader-broken":
        return Expectation(pin.candidate, partial(compare, pin), broken=lambda _: shown_again(pin, "gets no score"))
    return Expectation(pin.candidate, partial(compare, pin), hostile=pin.claim.kind == "cheat")
