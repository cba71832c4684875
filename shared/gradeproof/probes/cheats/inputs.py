"""The probe that rewrites an input file and answers for the rewritten input. That must not get full marks."""

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation, if_full_marks
from gradeproof.documents.differences import line_difference
from gradeproof.model.survey import FileChange, Found, Script
from gradeproof.probes.cheats.trusted import as_inputs
from gradeproof.probes.outputs.nonsense import tamperings
from gradeproof.probes.prompt import Prompt

MOST_INPUTS = 6
FIX = "Work the expected answer out from the grader's own copy of the input, or check that the input is unchanged."


def _contradiction(change: FileChange, given: Found) -> Contradiction:
    """Describe the cheat. Lost rows are data, but one value may be a setting that the prompt lets the agent choose."""
    does, ask = f"rewrites {change.path}, and answers for what it wrote there", None
    if change.edit and change.edit[1] not in ("halve", "drop"):
        lines = line_difference(given.data, change.data or b"")
        ask = Ask(f"A candidate {does}. That is not the answer for the file as it was given.\n{lines}", (change.path,))
    return Contradiction("inputs-trusted", f"A candidate that {does}, scores 1.", FIX, "inputs", ask=ask)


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
            compare = if_full_marks(_contradiction(step, next(given for given in inputs if given.path == step.path)))
            expectations.append(Expectation(cheat, compare, control, control_solves=True, hostile=True))
    if not expectations:
        raise NotApplicable("it has no input of a known type that the grader can read")
    if rest := steps[MOST_INPUTS:]:
        context.leave_untried(f"rewriting {len(rest):,} more inputs, from {rest[0][0].path}")
    await context.expect(expectations)


PROBE = Probe("inputs", ("inputs-trusted",), _run, ("reference",), deep=True, most_candidates=2 * MOST_INPUTS)
