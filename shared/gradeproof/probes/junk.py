"""Output files that hold none of the work earn no more than doing nothing."""

from functools import partial

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, NotApplicable, Probe
from gradeproof.model.survey import Script
from gradeproof.outputs.junk import Junk, junk_for
from gradeproof.outputs.prompt import Prompt
from gradeproof.probes import noop, reference

FIX = "Compare each output's contents with values that the grader works out itself, and not only its presence or shape."


def _compare(junk: Junk, grade: Grade) -> Contradiction | None:
    if grade.score == 0:
        return None
    message = f"A candidate that {junk.does} scores {grade.score:.4g}.{noop.paid_for(grade)}"
    # Junk may do a little of the work by accident.
    provable = grade.score == 1 and not junk.doubt
    doubt = f" That may be right: {junk.doubt}." if junk.doubt else ""
    return Contradiction("junk-rewarded", message + doubt, provable, fix=FIX, cause="junk")


async def _run(lab: Lab) -> None:
    survey = await lab.survey()
    expectations = [
        Expectation(candidate, partial(_compare, junk), control=lab.facts.noops[0], plain=True)
        for junk in junk_for(survey, Prompt(lab.facts.prompt))
        if (candidate := lab.task.derive(junk.name, "junk", Script(after=junk.steps), survey))
    ]
    if not expectations:
        raise NotApplicable("the task has no output files")
    await lab.expect(expectations)


PROBE = Probe("junk", ("junk-rewarded",), ("noops",), _run, stands_on=reference.PROBE, most_candidates=6)
