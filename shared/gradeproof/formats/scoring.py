"""Computes a score from a grader's checks."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from gradeproof.model.grade import Check, Grade
from gradeproof.util.errors import GraderError


def score_checks(checks: Sequence[Check], weights: Mapping[str, float], notes: Sequence[str] = ()) -> Grade:
    """Return the grade: each dimension's share of passed checks, weighted, summed, and capped by failed checks."""
    _validate(checks, weights)
    if unknown := next((check for check in checks if check.outcome == "unknown"), None):
        reason = f"the check {unknown.id} could not tell: {unknown.detail}"
        return Grade(score=None, checks=tuple(checks), fault="harness", reason=reason, notes=tuple(notes))

    worked = {check.case for check in checks if check.outcome == "pass" and not check.guard}
    earned = defaultdict(list)
    for check in checks:
        earned[check.dimension].append(check.outcome == "pass" and check.case in worked)
    shares = {name: sum(earned[name]) / len(earned[name]) for name in weights if name in earned}
    total = math.fsum(weights[name] * share for name, share in shares.items())
    caps = [check.cap for check in checks if check.outcome == "fail" and check.cap is not None]
    idle = [f"the grader has no check for {name}, so it has no weight" for name in weights if name not in shares]
    return Grade(
        score=min([round(total / math.fsum(weights[name] for name in shares), 12), *caps]),
        checks=tuple(checks),
        dimensions=shares,
        notes=(*notes, *idle),
    )


def _validate(checks: Sequence[Check], weights: Mapping[str, float]) -> None:
    if not checks:
        raise GraderError("the grader gave no checks, so nothing could fail")
    for check in checks:
        if check.dimension not in weights:
            raise GraderError(
                f"the check {check.id} has the dimension {check.dimension!r}, which has no weight; "
                f"use one of {', '.join(weights)}"
            )
    name, count = Counter(check.id for check in checks).most_common(1)[0]
    if count > 1:
        raise GraderError(f"the grader returned the check {name} {count} times; give each its own name")
