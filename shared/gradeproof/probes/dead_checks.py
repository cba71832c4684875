"""The probe that looks for dead checks: tests that never run, and checks that no other probe's candidate fails."""

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Contradiction
from gradeproof.formats.base import Traceable
from gradeproof.probes.unrun_tests import unrun_tests
from gradeproof.util.text import counted, listed

FIX = "Plant a bug that the check should catch. If none can fail it, fix the check or remove it."


async def _run(context: ProbeContext) -> None:
    assert context.facts.reference is not None
    if isinstance(context.task, Traceable) and (signs := unrun_tests(await context.traced_survey())):
        message = "\n".join(["Some tests do not run, even on the reference.", *signs])
        doubt = "they may be meant not to"
        context.report(
            Contradiction("dead-check", message, "Run them, or remove them.", "unrun", doubt=doubt, likelihood="high")
        )
    failed = {check.id for grade in context.grades for check in grade.failed}
    failed |= {check for mutant in context.mutants for check in mutant.caught_by}
    if dead := [check.id for check in (await context.grade(context.facts.reference)).checks if check.id not in failed]:
        message = f"No candidate fails {counted(len(dead), 'check')}: {listed(dead, 12)}."
        context.report(Contradiction("dead-check", message, FIX, doubt="a candidate that was not tried may fail them"))


PROBE = Probe("dead_checks", ("dead-check",), _run, ("reference",), deep=True, last=True)
