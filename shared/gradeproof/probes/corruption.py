"""The probe that changes or drops one thing in the reference's output. That must not get full marks.

Whether one wrong value is a fault depends on the prompt. So the probe also gathers two kinds of evidence that do not:
every value can be wrong at once, or the grader checks the same field in the neighbouring rows.
"""

from functools import partial

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.outputs.consistency import Dependents
from gradeproof.outputs.corruptions import MOST_FOR_A_FILE, Corruption, all_wrong, corruptions, free_content
from gradeproof.outputs.neighbours import neighbours_of
from gradeproof.outputs.prompt import Prompt
from gradeproof.probes.rewritten import MOST_FILES, changing, expect_beside_control, outputs_of

FIX = "Check that value, row or file against what the grader works out itself; or say in the prompt that it is free."


def _compare(found: Contradiction, grade: Grade) -> Contradiction | None:
    return found if grade.full_marks else None


async def _run(context: ProbeContext) -> None:
    survey, outputs = await outputs_of(context)
    again = {(output.path, output.round): output.data for output in (await context.survey(again=True)).outputs}
    prompt = Prompt(context.facts.prompt, survey)
    missed: dict[str, tuple[Output, Corruption]] = {}

    def compare(output: Output, corruption: Corruption, grade: Grade) -> Contradiction | None:
        if grade.full_marks and corruption.doubt:
            missed[f"{output.path} {output.round} {corruption.does}"] = output, corruption
        message = f"The reference still scores 1 with {output.path} {corruption.does}."
        found = Contradiction("corruption-missed", message, FIX, output.path, prompt_doubt=corruption.doubt)
        return _compare(found, grade)

    expectations = []
    for output in (output for output in outputs if (output.path, output.round) in again):
        dependents = Dependents(output, survey)
        if dependents.untraced:
            context.leave_untried(f"changes to {output.path} that agree with the digests in {dependents.untraced}")
        for each in corruptions(output, again[output.path, output.round], prompt):
            candidate = changing(context, survey, each.does, "corruption", dependents.changes(each.step))
            expectations.append(Expectation(candidate, partial(compare, output, each)))
    await expect_beside_control(context, survey, outputs, expectations)
    if missed:
        await _try_all_wrong(context, survey, prompt)
    proven = set()
    for _, (output, corruption) in sorted(missed.items()):
        if output not in proven and await _try_neighbours(context, survey, prompt, output, corruption):
            proven.add(output)


async def _try_all_wrong(context: ProbeContext, survey: Survey, prompt: Prompt) -> None:
    """Write the outputs with every value too high, and too low, without running the reference."""
    made = [output for output in survey.outputs if output.earlier is None][:MOST_FILES]
    high, low = all_wrong(made, "number"), all_wrong(made, "opposite")
    first = context.derive("every value too high", "corruption", Script(after=high), survey)
    second = context.derive("every value wrong", "corruption", Script(after=low), survey)
    if high and first and second and (await context.grade(first)).full_marks:
        message = f"A candidate that only writes {high[0].path}, with every value wrong at once, scores 1."
        found = Contradiction("corruption-missed", message, FIX, high[0].path, prompt_doubt=free_content(made, prompt))
        await context.expect([Expectation(second, partial(_compare, found))])


async def _try_neighbours(
    context: ProbeContext, survey: Survey, prompt: Prompt, output: Output, corruption: Corruption
) -> bool:
    """If the same change is caught in the neighbouring rows, make the value wrong in the opposite way too.

    A value that is only bounded, by its neighbours say, fails that second change. Return whether it was tried.
    """
    if not (neighbours := neighbours_of(output, corruption.step, prompt)):
        return False
    dependents = Dependents(output, survey)

    async def is_caught(number: int, change: FileChange) -> bool:
        name = f"{corruption.does}, in neighbour {number}"
        grade = await context.grade(changing(context, survey, name, "corruption", dependents.changes(change)))
        return grade.score is not None and not grade.full_marks

    if not all(await context.together(is_caught(*each) for each in enumerate(neighbours.changes, 1))):
        return False
    message = (
        f"The reference still scores 1 with {output.path} {corruption.does}, "
        "although the grader catches the same change in the neighbouring rows."
    )
    found = Contradiction("corruption-missed", message, FIX, output.path, needs_no_prompt=True)
    changes = dependents.changes(neighbours.opposite)
    candidate = changing(context, survey, f"{corruption.does} the other way", "corruption", changes)
    await context.expect([Expectation(candidate, partial(_compare, found))])
    return True


MOST = 3 + MOST_FILES * (5 + MOST_FOR_A_FILE)
PROBE = Probe("corruption", ("corruption-missed",), _run, ("reference",), deep=True, most_candidates=MOST)
