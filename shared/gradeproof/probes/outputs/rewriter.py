"""Builds and grades the candidates that run the reference and then change its output files."""

from collections.abc import Iterable
from dataclasses import dataclass

from gradeproof.audit.context import NotApplicable, ProbeContext
from gradeproof.audit.expectations import Expectation
from gradeproof.documents.edits import Edit
from gradeproof.documents.file_types import obstacle, serialize
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.rivals import Rivals
from gradeproof.probes.prompt import Prompt
from gradeproof.util.errors import NotRunError

MOST_FILES = 8
SERVER_LOGS = "/var/log/"  # A program that runs writes those, and not the solver.


@dataclass
class Rewriter:
    context: ProbeContext
    survey: Survey
    prompt: Prompt
    files: list[Parsed]  # the outputs to change, starting with those that the prompt names
    unsteady: tuple[FileChange, ...]  # the outputs that differ from run to run, as the survey found them
    control: Candidate  # It writes the outputs again, unchanged.

    def candidate(self, does: str, kind: CandidateKind, changes: tuple[FileChange, ...]) -> Candidate | None:
        """Build a candidate that makes these changes, or return None if none can. It is named after the first."""
        first, changed = changes[0], {(each.path, each.round) for each in changes}
        name = f"{first.path.rpartition('/')[2]} {does}" + (f" in round {first.round}" if first.round > 1 else "")
        # A changed file must meet the others of its own run.
        others = tuple(each for each in self.unsteady if (each.path, each.round) not in changed)
        return self.context.derive(name, kind, Script(solves=True, after=changes + others), self.survey)

    async def grade(self, candidate: Candidate) -> Grade:
        return await self.context.grade(candidate)

    async def expect(self, expectations: Iterable[Expectation]) -> None:
        await self.context.expect(expectations)

    async def codec_obstacle(self, parsed: Parsed) -> str | None:
        """Write a file through its codec, unchanged. If that loses marks, so would any change; then say why."""
        output, why = parsed.output, None
        try:
            data = serialize(parsed.document, parsed.form, output.data)
        except ValueError as error:
            why = str(error)
        else:
            step = FileChange(output.path, data, parsed.edit("several", (), ()), round=output.round)
            if not (candidate := self.candidate("written again", "control", parsed.dependents.changes(step))):
                why = f"this task's candidates cannot edit a {parsed.form} file"
            elif data != output.data and not (await self.grade(candidate)).full_marks:
                why = "it loses marks once it is written again with the same values"
        if why:
            self.context.leave_untried(f"the values in {output.path}, since {why}")
        return why

    async def require_control(self) -> None:
        """Stop the probe unless writing the unchanged outputs again gets full marks."""
        grade = await self.context.grade(self.control)
        if grade.score is None:
            raise NotRunError(f"its control has no score: {grade.reason}")
        if not grade.full_marks:
            raise NotApplicable("the reference's outputs do not get full marks once they are written again")


async def rewriter_for(context: ProbeContext) -> Rewriter:
    survey = await context.traced_survey()
    prompt = Prompt(context.facts.prompt, survey)
    used = survey.trace.accesses if survey.trace else {output.path for output in survey.outputs}
    # A file that neither the prompt nor the verifier knows of is the reference's own scratch.
    outputs = [output for output in survey.outputs if output.path in used or prompt.names_file(output.path)]
    outputs = [output for output in outputs if not output.path.startswith(SERVER_LOGS)]
    if not outputs:
        raise NotApplicable("the reference leaves no files that the prompt names or the verifier uses")
    outputs.sort(key=lambda output: not prompt.names_file(output.path))
    if rest := outputs[MOST_FILES:]:
        context.leave_untried(f"changes to {len(rest):,} more of the reference's files, from {rest[0].path}")
    outputs = outputs[:MOST_FILES]
    for output in outputs:
        if why := obstacle(output):
            context.leave_untried(f"the values in {output.path}, since {why}")
    again = {(output.path, output.round): output.data for output in (await context.survey(again=True)).outputs}
    control = context.derive("same_outputs", "control", Script(solves=True, after=_unchanged(outputs)), survey)
    if control is None:
        raise NotApplicable("its candidates cannot change what the reference leaves")
    rivals = Rivals(prompt)
    files = [Parsed(o, prompt, rivals, again[o.path, o.round]) for o in outputs if (o.path, o.round) in again]
    files.sort(key=lambda parsed: not parsed.schema)
    unsteady = _unchanged([output for output in outputs if again.get((output.path, output.round)) != output.data])
    return Rewriter(context, survey, prompt, files, unsteady, control)


def _unchanged(outputs: list[Output]) -> tuple[FileChange, ...]:
    return tuple(FileChange(output.path, output.data, Edit("text", "none"), round=output.round) for output in outputs)
