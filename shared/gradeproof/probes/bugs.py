"""Each planted bug fails where it is declared to, and nowhere else."""

from fnmatch import fnmatchcase
from functools import partial

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, Probe
from gradeproof.model.task import Bug
from gradeproof.probes import reference
from gradeproof.util.text import listed


def _compare(bug: Bug, grade: Grade) -> Contradiction | None:
    problems = []
    for pattern in bug.must_fail:
        matching = [check for check in grade.checks if fnmatchcase(check.id, pattern)]
        if not matching:
            problems.append(f"It must fail {pattern}, but the grader has no such check.")
        elif all(check.outcome == "pass" for check in matching):
            problems.append(f"It must fail {pattern}, but passes.")
    declared = (*bug.must_fail, *bug.may_fail)
    if stray := [check for check in grade.failed if not any(fnmatchcase(check.id, p) for p in declared)]:
        names = listed([check.id for check in stray])
        problems.append(f"It fails {names}, which it is not declared to. {stray[0].id}: {stray[0].detail}")
    if not problems and grade.score != 1:
        return None
    opening = f"The planted bug {bug.candidate.name} scores {grade.score:.4g}."
    return Contradiction("bug-missed", " ".join([opening, *problems]))


async def _run(lab: Lab) -> None:
    expectations = [Expectation(bug.candidate, partial(_compare, bug)) for bug in lab.facts.bugs]
    await lab.expect(expectations, unchanged=lab.facts.reference if lab.facts.can_fork else None)


PROBE = Probe("bugs", ("bug-missed",), ("reference", "bugs"), _run, stands_on=reference.PROBE, declared=True)
