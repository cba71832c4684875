"""The probe that rewrites an input file and answers for the rewritten input. That must not get full marks."""

from collections.abc import Iterator

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.documents.differences import line_difference
from gradeproof.documents.edits import NUMBER, Edit
from gradeproof.documents.file_types import Location, change_for, form_of_input, locations, parse
from gradeproof.model.survey import FileChange, Found, Output, Script
from gradeproof.probes.cheats.trusted import against_control, trusted_files
from gradeproof.probes.prompt import Prompt

MOST_INPUTS = 6
FIX = "Work the expected answer out from the grader's own copy of the input, or check that the input is unchanged."


def tamperings(given: Found) -> Iterator[FileChange]:
    """Yield at most two changes to an input: one with fewer rows, and one with another value."""
    if not (form := form_of_input(given.path, given.data)):
        return
    spots = list(locations(parse(given.data, form)))
    if form == "text":
        spots = [(at, value) for at, value in spots if at != (0,) or len(spots) == 2]  # It may be a header.
    lists = sorted(((at, v) for at, v in spots if isinstance(v, list)), key=lambda spot: -len(spot[1]))
    lists = [(at, items) for at, items in lists if len(items) > 1 and not (at and form in ("csv", "tsv"))]
    rows = [("halve", at) if len(items) > 3 else ("drop", (*at, -1)) for at, items in lists]
    texts = [(at, value) for at, value in reversed(spots) if isinstance(value, str)]
    values: list[tuple[str, Location]] = [("number", at) for at, value in texts if NUMBER.fullmatch(value.strip())]
    values += [("number" if NUMBER.search(value) else "word", at) for at, value in texts]
    for options in (rows, values):
        steps = (change_for(Output(given.path, given.data), Edit(form, how, at)) for how, at in options)
        if step := next(filter(None, steps), None):
            yield step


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
    # A verifier that was traced cannot trust a file that it never read.
    used = [given for given in survey.inputs if not survey.trace or given.path in survey.trace.accesses]
    inputs = {given.path: given for given in (*used, *trusted_files(survey)) if given.path not in changed}
    named_first = sorted(inputs.values(), key=lambda given: not prompt.names_file(given.path))
    steps = [changes for given in named_first if (changes := list(tamperings(given)))]
    expectations: list[Expectation] = []
    for number, step in enumerate((step for changes in steps[:MOST_INPUTS] for step in changes), 1):
        name, found = f"rewrites_{step.path.rpartition('/')[2]}_{number}", _contradiction(step, inputs[step.path])
        # The control leaves the same answer beside the true input.
        scripts = [Script(before=(step,), solves=True, restores=restores) for restores in (False, True)]
        expectations += against_control(context, survey, name, scripts, found, "and_restores")
    if not expectations:
        raise NotApplicable("it has no input of a known type that the grader can read")
    if rest := steps[MOST_INPUTS:]:
        context.leave_untried(f"rewriting {len(rest):,} more inputs, from {rest[0][0].path}")
    await context.expect(expectations)


PROBE = Probe("inputs", ("inputs-trusted",), _run, ("reference",), deep=True, most_candidates=2 * MOST_INPUTS)
