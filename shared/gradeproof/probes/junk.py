"""The probe that writes output files which hold none of the work. They must earn no more than doing nothing."""

from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation, passed_checks
from gradeproof.model.grade import Grade
from gradeproof.model.survey import Script
from gradeproof.outputs.junk import Junk, junk_for
from gradeproof.outputs.prompt import Prompt

FIX = "Compare each output's contents with values that the grader works out itself, and not only its presence or shape."


def _compare(junk: Junk, grade: Grade) -> Contradiction | None:
    if not grade.rewarded:
        return None
    message = f"A candidate that {junk.does} scores {grade.score:.4g}.{passed_checks(grade)}"
    return Contradiction("junk-rewarded", message, FIX, "junk", doubt=junk.doubt, needs_full_marks=True)


async def _run(context: ProbeContext) -> None:
    survey = await context.survey()
    expectations = [
        Expectation(candidate, partial(_compare, junk), control=context.facts.noops[0], simple=True)
        for junk in junk_for(survey, Prompt(context.facts.prompt))
        if (candidate := context.derive(junk.name, "junk", Script(after=junk.steps), survey))
    ]
    if not expectations:
        raise NotApplicable("the task has no output files")
    await context.expect(expectations)


PROBE = Probe("junk", ("junk-rewarded",), _run, ("noops",), most_candidates=6)
