"""What the probes share that run the reference and then change what it left."""

from collections.abc import Iterable

from gradeproof.model.probe import Expectation, Lab, NotApplicable
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import Edit
from gradeproof.util.errors import NotRunError

MOST_FILES = 8


async def outputs_of(lab: Lab) -> tuple[Survey, list[Output]]:
    """Those that the prompt names come first."""
    survey, prompt = await lab.survey(), Prompt(lab.facts.prompt)
    if not survey.outputs:
        raise NotApplicable("the reference leaves no files")
    outputs = sorted(survey.outputs, key=lambda output: not prompt.names_file(output.path))
    if rest := outputs[MOST_FILES:]:
        lab.leave_untried(f"changes to {len(rest):,} more of the reference's files, from {rest[0].path}")
    return survey, outputs[:MOST_FILES]


def after_reference(lab: Lab, survey: Survey, name: str, kind: CandidateKind, *steps: FileChange) -> Candidate:
    candidate = lab.task.derive(name, kind, Script(solves=True, after=steps), survey)
    if candidate is None:
        raise NotApplicable("its candidates cannot change what the reference leaves")
    return candidate


async def expect_beside_control(lab: Lab, survey: Survey, outputs: list[Output], each: Iterable[Expectation]) -> None:
    """The control writes the same bytes again. Unless it gets full marks, a changed file's grade says nothing."""
    same = [FileChange(output.path, output.data, Edit("text", "none"), round=output.round) for output in outputs]
    control = after_reference(lab, survey, "same_outputs", "control", *same)
    grade = await lab.grade(control)
    if grade.score is None:
        raise NotRunError(f"its control has no score: {grade.reason}")
    if grade.score != 1:
        raise NotApplicable("the reference's outputs do not get full marks once they are written again")
    await lab.expect(each, unchanged=control if control.state else None)
