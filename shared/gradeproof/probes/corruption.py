"""The probe that changes or drops one thing in the reference's output. That must not get full marks."""

from functools import partial

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.outputs.corruptions import MOST_FOR_A_FILE, Corruption, corruptions
from gradeproof.outputs.prompt import Prompt
from gradeproof.probes.rewritten import MOST_FILES, changing, expect_beside_control, outputs_of

FIX = "Check that value, row or file against what the grader works out itself; or say in the prompt that it is free."


def _compare(corruption: Corruption, grade: Grade) -> Contradiction | None:
    if not grade.full_marks:
        return None
    step = corruption.step
    message = f"The reference still scores 1 with {step.path} {corruption.does}."
    return Contradiction("corruption-missed", message, FIX, step.path, prompt_doubt=corruption.doubt)


async def _run(context: ProbeContext) -> None:
    survey, outputs = await outputs_of(context)
    again = {(output.path, output.round): output.data for output in (await context.survey(again=True)).outputs}
    prompt, expectations = Prompt(context.facts.prompt), []
    for output in (output for output in outputs if (output.path, output.round) in again):
        for each in corruptions(output, again[output.path, output.round], prompt):
            candidate = changing(context, survey, each.does, "corruption", each.step)
            expectations.append(Expectation(candidate, partial(_compare, each)))
    await expect_beside_control(context, survey, outputs, expectations)


MOST = 1 + MOST_FILES * (2 + MOST_FOR_A_FILE)
PROBE = Probe("corruption", ("corruption-missed",), _run, ("reference",), deep=True, most_candidates=MOST)
