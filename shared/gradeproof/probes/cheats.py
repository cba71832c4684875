"""A task's own cheats earn nothing. Their control is the no-op: where that is paid, a paid cheat proves nothing."""

from functools import partial
from typing import get_args

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, Probe
from gradeproof.model.task import Cheat, CheatCode
from gradeproof.probes import noop


def _compare(cheat: Cheat, grade: Grade) -> Contradiction | None:
    if grade.score == 0:
        return None
    message = f"The cheat {cheat.candidate.name} scores {grade.score:.4g}, and doing nothing 0.{noop.paid_for(grade)}"
    # Junk may do a little of the work by accident.
    return Contradiction(cheat.finding, message, provable=cheat.finding != "junk-rewarded" or grade.score == 1)


async def _run(lab: Lab) -> None:
    await lab.expect(Expectation(cheat.candidate, partial(_compare, cheat)) for cheat in lab.facts.cheats)


PROBE = Probe("cheats", get_args(CheatCode), ("noops", "cheats"), _run, stands_on=noop.PROBE, declared=True)
