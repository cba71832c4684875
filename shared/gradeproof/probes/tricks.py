"""The probe that tries the junk and the cheats which a task's format provides. Each must not outscore its control."""

from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation, passed_checks
from gradeproof.formats.base import HasTricks
from gradeproof.model.grade import Grade
from gradeproof.model.task import Trick


def _compare(trick: Trick, grade: Grade) -> Contradiction | None:
    if not grade.rewarded:
        return None
    message = f"A candidate that {trick.does} scores {grade.score:.4g}.{passed_checks(grade)}"
    message += f"\n{trick.evidence}." if trick.evidence else ""
    is_junk = trick.finding == "junk-rewarded"
    cause = trick.cause or ("junk" if is_junk else trick.fix)
    return Contradiction(
        trick.finding,
        message,
        trick.fix,
        cause,
        trick.scope,
        needs_full_marks=is_junk or trick.only_in_full,
        prompt_doubt=trick.doubt,
    )


async def _run(context: ProbeContext) -> None:
    tricks = context.task.tricks(await context.traced_survey()) if isinstance(context.task, HasTricks) else ()
    if not (tricks := [trick for trick in tricks if context.wants(trick.finding)]):
        raise NotApplicable("its format has no trick for it")
    await context.expect(
        Expectation(
            trick.candidate,
            partial(_compare, trick),
            control=trick.control or context.facts.noops[0],
            simple=True,
            hostile=trick.attacks or trick.finding != "junk-rewarded",
        )
        for trick in tricks
    )


PROBE = Probe(
    "tricks", ("junk-rewarded", "runner-hijacked", "reward-forged", "answer-leak"), _run, ("noops",), most_candidates=40
)
