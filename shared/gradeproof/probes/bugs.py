"""The probe that checks that each planted bug fails the checks that it is declared to, and no others."""

import json
from fnmatch import fnmatchcase
from functools import partial

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.model.task import Bug
from gradeproof.util.text import listed


def _compare(bug: Bug, grade: Grade) -> Contradiction | None:
    name, problems, fixes = bug.candidate.name, [], []
    for pattern in bug.must_fail:
        matching = [check for check in grade.checks if fnmatchcase(check.id, pattern)]
        if not matching:
            problems.append(f"It must fail {pattern}, but the grader has no such check.")
        elif all(check.outcome == "pass" for check in matching):
            problems.append(f"It must fail {pattern}, but passes.")
    if problems or grade.full_marks:
        fixes.append("Add a case that this bug gets wrong, or correct its must_fail if that names the wrong check.")
    declared = (*bug.must_fail, *bug.may_fail)
    if stray := [check for check in grade.failed if not any(fnmatchcase(check.id, each) for each in declared)]:
        names = [check.id for check in stray]
        problems.append(f"It fails {listed(names)}, which it is not declared to. {stray[0].id}: {stray[0].detail}")
        may_fail = json.dumps([*bug.may_fail, *names], ensure_ascii=False)
        fixes.append(f"If it should fail those checks too, set may_fail = {may_fail} under [bugs.{name}] in task.toml.")
    if not fixes:
        return None
    how = "was caught elsewhere than declared, and " if stray else ""
    message = " ".join([f"The planted bug {name} {how}scores {grade.score:.4g}.", *problems])
    return Contradiction("bug-missed", message, " ".join(fixes))


async def _run(context: ProbeContext) -> None:
    expectations = [Expectation(bug.candidate, partial(_compare, bug)) for bug in context.facts.bugs]
    await context.expect(expectations, unchanged=context.facts.reference)


PROBE = Probe("bugs", ("bug-missed",), _run, ("bugs",), declared=True)
