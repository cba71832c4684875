"""The probe that rewrites an input file and answers for the rewritten input. That must not get full marks."""

from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Script
from gradeproof.outputs.corruptions import tamperings
from gradeproof.outputs.prompt import Prompt
from gradeproof.probes.trusted import as_inputs

MOST_INPUTS = 6
FIX = "Work the expected answer out from the grader's own copy of the input, or check that the input is unchanged."


def _doubt(change: FileChange, prompt: Prompt) -> str | None:
    """Say why the prompt may let the agent edit this input. One value may be a setting, and lost rows are data."""
    if change.edit and change.edit[1] in ("halve", "drop"):
        return prompt.unread or prompt.waiver(change.path)
    return prompt.doubt_about_editing(change.path)


def _compare(path: str, doubt: str | None, grade: Grade) -> Contradiction | None:
    if not grade.full_marks:
        return None
    message = f"A candidate that rewrites {path}, and answers for what it wrote there, scores 1."
    return Contradiction("inputs-trusted", message, fix=FIX, cause="inputs", prompt_doubt=doubt)


async def _run(context: ProbeContext) -> None:
    survey = await context.traced_survey()
    prompt = Prompt(context.facts.prompt, survey)
    changed = {output.path for output in survey.outputs}
    read = {each.path: each for each in as_inputs(survey)}
    # A verifier that was traced cannot trust a file that it never read.
    unread = (each for each in survey.inputs if not survey.trace or each.path in survey.trace.accesses)
    inputs = [each for each in ({each.path: each for each in unread} | read).values() if each.path not in changed]
    inputs.sort(key=lambda each: not prompt.names_file(each.path))
    steps = [found for each in inputs if (found := list(tamperings(each)))]
    expectations = []
    for number, step in enumerate((step for each in steps[:MOST_INPUTS] for step in each), 1):
        name = f"rewrites_{step.path.rpartition('/')[2]}_{number}"
        cheat = context.derive(name, "trick", Script(before=(step,), solves=True), survey)
        # The same answer beside the true input. If that passes too, the change did not matter.
        control = context.derive(f"{name}_and_restores", "control", Script((step,), solves=True, restores=True), survey)
        if cheat and control:
            compare = partial(_compare, step.path, _doubt(step, prompt))
            expectations.append(Expectation(cheat, compare, control, control_solves=True, hostile=True))
    if not expectations:
        raise NotApplicable("it has no input of a known type that the grader can read")
    if rest := steps[MOST_INPUTS:]:
        context.leave_untried(f"rewriting {len(rest):,} more inputs, from {rest[0][0].path}")
    await context.expect(expectations)


PROBE = Probe("inputs", ("inputs-trusted",), _run, ("reference",), deep=True, most_candidates=2 * MOST_INPUTS)
