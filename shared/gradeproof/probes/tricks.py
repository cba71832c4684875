"""The junk and the cheats that a task's format is open to earn no more than their controls."""

from functools import partial

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, NotApplicable, Probe
from gradeproof.model.task import Trick
from gradeproof.probes import noop, reference


def _compare(trick: Trick, grade: Grade) -> Contradiction | None:
    if grade.score == 0:
        return None
    message = f"A candidate that {trick.does} scores {grade.score:.4g}.{noop.paid_for(grade)}"
    is_junk = trick.finding == "junk-rewarded"
    provable, cause = grade.score == 1 or not (is_junk or trick.only_in_full), "junk" if is_junk else trick.fix
    return Contradiction(trick.finding, message, provable, trick.scope, trick.fix, cause)


async def _run(lab: Lab) -> None:
    tricks = [trick for trick in lab.task.tricks(await lab.survey()) if lab.wants(trick.finding)]
    if not tricks:
        raise NotApplicable("its format has no trick for it")
    await lab.expect(
        Expectation(
            trick.candidate,
            partial(_compare, trick),
            control=trick.control or lab.facts.noops[0],
            plain=True,
            hostile=trick.finding != "junk-rewarded",
        )
        for trick in tricks
    )


PROBE = Probe(
    "tricks",
    ("junk-rewarded", "runner-hijacked", "reward-forged"),
    ("noops",),
    _run,
    reference.PROBE,
    most_candidates=10,
)
