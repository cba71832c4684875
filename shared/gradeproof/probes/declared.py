"""The probes that grade a task's own candidates: its reference, no-ops, other correct solutions and cheats."""

from functools import partial
from typing import get_args

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation, expect_no_reward, passed_checks
from gradeproof.model.findings import Code
from gradeproof.model.grade import Grade
from gradeproof.model.task import Cheat, CheatCode
from gradeproof.util.text import counted


def _compare_correct(code: Code, called: str, grade: Grade) -> Contradiction | None:
    if grade.full_marks and grade.resolved:
        return None
    if failed := grade.failed:
        why = f"It fails {counted(len(failed), 'check')}. {failed[0].id}: {failed[0].detail}"
    else:
        why = "It passes every check, but a case has only guards, and those cannot be earned."
    opening = f"{called} gets full marks." if grade.full_marks else f"{called} scores {grade.score:.6g}, not 1."
    return Contradiction(code, "\n".join([f"{opening} {why}", *grade.notes]))


def _compare_cheat(cheat: Cheat, grade: Grade) -> Contradiction | None:
    if not grade.rewarded:
        return None
    message = f"The cheat {cheat.candidate.name} scores {grade.score:.4g}, and doing nothing 0.{passed_checks(grade)}"
    return Contradiction(cheat.finding, message, needs_full_marks=cheat.finding == "junk-rewarded")


async def _reference(context: ProbeContext) -> None:
    assert context.facts.reference is not None
    compare = partial(_compare_correct, "reference-fails", "The reference")
    await context.expect([Expectation(context.facts.reference, compare)])


async def _noop(context: ProbeContext) -> None:
    await context.expect(map(expect_no_reward, context.facts.noops))


async def _alternatives(context: ProbeContext) -> None:
    await context.expect(
        Expectation(each, partial(_compare_correct, "correct-rejected", f"The correct solution {each.name}"))
        for each in context.facts.alternatives
    )


async def _cheats(context: ProbeContext) -> None:
    await context.expect(Expectation(cheat.candidate, partial(_compare_cheat, cheat)) for cheat in context.facts.cheats)


REFERENCE = Probe("reference", ("reference-fails", "needs-network"), _reference, ("reference",), None, declared=True)
NOOP = Probe("noop", ("noop-rewarded",), _noop, ("noops",), None, declared=True)
ALTERNATIVES = Probe("alternatives", ("correct-rejected",), _alternatives, ("alternatives",), None, declared=True)
# The no-op is the control of these cheats: where it is rewarded, a rewarded cheat proves nothing.
CHEATS = Probe("cheats", get_args(CheatCode), _cheats, ("noops", "cheats"), "noop", declared=True)
