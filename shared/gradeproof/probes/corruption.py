"""The reference's output, with one thing changed or dropped, does not get full marks."""

from functools import partial

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, Probe
from gradeproof.outputs.corruptions import MOST_FOR_A_FILE, Corruption, corruptions
from gradeproof.outputs.prompt import Prompt
from gradeproof.probes import reference
from gradeproof.probes.rewritten import MOST_FILES, after_reference, expect_beside_control, outputs_of

FIX = "Check that value, row or file against what the grader works out itself; or say in the prompt that it is free."


def _compare(corruption: Corruption, grade: Grade) -> Contradiction | None:
    if grade.score != 1:
        return None
    step = corruption.step
    message = f"The reference still scores 1 with {step.path} {corruption.does}."
    message += f" That may be harmless: {corruption.doubt}." if corruption.doubt else ""
    return Contradiction("corruption-missed", message, not corruption.doubt, fix=FIX, cause=step.path)


async def _run(lab: Lab) -> None:
    survey, outputs = await outputs_of(lab)
    again = {(output.path, output.round): output.data for output in (await lab.survey(again=True)).outputs}
    prompt, expectations = Prompt(lab.facts.prompt), []
    for output in (output for output in outputs if (output.path, output.round) in again):
        for each in corruptions(output, again[output.path, output.round], prompt):
            name = f"{output.path.rpartition('/')[2]} {each.does}" + f" in round {output.round}" * (output.round > 1)
            candidate = after_reference(lab, survey, name, "corruption", each.step)
            expectations.append(Expectation(candidate, partial(_compare, each)))
    await expect_beside_control(lab, survey, outputs, expectations)


PROBE = Probe(
    "corruption",
    ("corruption-missed",),
    ("reference",),
    _run,
    stands_on=reference.PROBE,
    most_candidates=1 + MOST_FILES * (2 + MOST_FOR_A_FILE),
)
