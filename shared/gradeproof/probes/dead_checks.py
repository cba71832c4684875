"""Each check is failed by some candidate."""

from gradeproof.model.findings import Contradiction
from gradeproof.model.probe import Lab, Probe
from gradeproof.probes import reference
from gradeproof.util.text import counted, listed

FIX = "Plant a bug that the check should catch. If none can fail it, mend the check or remove it."


async def _run(lab: Lab) -> None:
    assert lab.facts.reference is not None
    failed = {check.id for grade in lab.grades for check in grade.failed}
    failed |= {check for mutant in lab.mutants for check in mutant.caught_by}
    if dead := [check.id for check in (await lab.grade(lab.facts.reference)).checks if check.id not in failed]:
        message = f"No candidate fails {counted(len(dead), 'check')}: {listed(dead, 12)}."
        lab.report(Contradiction("dead-check", message, provable=False, fix=FIX))


PROBE = Probe("dead_checks", ("dead-check",), ("reference",), _run, stands_on=reference.PROBE)
