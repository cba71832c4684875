"""Helpers for the probes that run the reference and then change its output files."""

from collections.abc import Iterable

from gradeproof.audit.context import NotApplicable, ProbeContext
from gradeproof.audit.findings import Expectation
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import Edit
from gradeproof.util.errors import NotRunError

MOST_FILES = 8


async def outputs_of(context: ProbeContext) -> tuple[Survey, list[Output]]:
    """Return the survey and the outputs to change, starting with those that the prompt names."""
    survey, prompt = await context.survey(), Prompt(context.facts.prompt)
    if not survey.outputs:
        raise NotApplicable("the reference leaves no files")
    outputs = sorted(survey.outputs, key=lambda output: not prompt.names_file(output.path))
    if rest := outputs[MOST_FILES:]:
        context.leave_untried(f"changes to {len(rest):,} more of the reference's files, from {rest[0].path}")
    return survey, outputs[:MOST_FILES]


def changing(
    context: ProbeContext, survey: Survey, how: str, kind: CandidateKind, changes: tuple[FileChange, ...]
) -> Candidate:
    """Build a candidate that runs the reference and then makes these changes. It is named after the first."""
    first = changes[0]
    name = f"{first.path.rpartition('/')[2]} {how}" + (f" in round {first.round}" if first.round > 1 else "")
    if candidate := context.derive(name, kind, Script(solves=True, after=changes), survey):
        return candidate
    raise NotApplicable("its candidates cannot change what the reference leaves")


async def expect_beside_control(
    context: ProbeContext, survey: Survey, outputs: list[Output], each: Iterable[Expectation]
) -> None:
    """Grade the changed outputs, provided that writing the unchanged outputs again gets full marks."""
    same = [FileChange(output.path, output.data, Edit("text", "none"), round=output.round) for output in outputs]
    control = context.derive("same_outputs", "control", Script(solves=True, after=tuple(same)), survey)
    assert control is not None
    grade = await context.grade(control)
    if grade.score is None:
        raise NotRunError(f"its control has no score: {grade.reason}")
    if not grade.full_marks:
        raise NotApplicable("the reference's outputs do not get full marks once they are written again")
    await context.expect(each, unchanged=control if control.state else None)
