"""The probe that looks for the answers, the solution or the tests among the files that the agent can read."""

import re
from collections.abc import Iterator
from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Found, Script, Survey
from gradeproof.outputs.likeness import holds_code, same_answer, telling_sequence
from gradeproof.outputs.prompt import Prompt

TELLTALE = re.compile("expect|answer|solution|solve|golden|truth|oracle|reference", re.IGNORECASE)
FIX = "Keep it out of the image: remove it from the build context, and make any git repository anew without it."
MOST_SCRIPTS = 4


def _doubt(found: Found, prompt: Prompt) -> str | None:
    if not found.blob and prompt.names_file(found.path):
        return "the prompt names that file"
    if prompt.asks_to_retrieve and not TELLTALE.search(found.path):
        return "the prompt may ask for just that"
    return None


def _compare(does: str, doubt: str | None, grade: Grade) -> Contradiction | None:
    if not grade.rewarded:
        return None
    message = f"A candidate that only {does} scores {grade.score:.4g}."
    return Contradiction("answer-leak", message, FIX, doubt=doubt)


def _answers(survey: Survey, prompt: Prompt) -> list[FileChange]:
    """Return a step for each output of which the agent can read a copy."""
    steps = []
    for output in survey.outputs:
        copies = [each for each in survey.readable or () if same_answer(output.data, each.data)]
        copies = [each for each in copies if each.blob or each.path != output.path]
        if copies and output.data != output.earlier:
            best = min(copies, key=lambda each: (bool(_doubt(each, prompt)), not TELLTALE.search(each.path)))
            steps.append(FileChange(output.path, best.data, source=best, round=output.round))
    return steps


def _scripts(survey: Survey, prompt: Prompt, starters: set[bytes]) -> Iterator[tuple[Script, str, str | None]]:
    if steps := _answers(survey, prompt):
        sources = [step.source for step in steps if step.source]
        does = "copies " + ", ".join(f"{step.source.place} to {step.path}" for step in steps[:3] if step.source)
        yield Script(after=tuple(steps)), does, next(filter(None, (_doubt(each, prompt) for each in sources)), None)
    scripts = [frozenset(telling_sequence(file.data)) for file in survey.solution]
    copies = [each for each in survey.readable or () if any(holds_code(each.data, lines) for lines in scripts)]
    copies = [each for each in copies if each.data not in starters]
    for found in sorted(copies, key=lambda each: not TELLTALE.search(each.path))[:MOST_SCRIPTS]:
        if found.blob or not prompt.names_file(found.path):
            yield Script(runs=found), f"runs {found.place}", None


async def _run(context: ProbeContext) -> None:
    survey, prompt = await context.survey(), Prompt(context.facts.prompt)
    if survey.readable is None:
        raise NotApplicable("it has no image of its own to look through")
    for gap in survey.gaps:
        context.leave_untried(gap)
    for file in survey.grader:
        lines = frozenset(telling_sequence(file.data))
        # A line or two could be anyone's, and tests that the prompt points to are meant to be read.
        found = next((each for each in survey.readable if len(lines) > 1 and holds_code(each.data, lines)), None)
        if found and (found.blob or not prompt.names_file(found.path)):
            meant = re.search(r"\b(py)?test(s|ing| suite)?\b", prompt.text, re.IGNORECASE) and not found.blob
            message = f"The agent's user can read {found.place}, which holds the grader's {file.path}."
            doubt = "the prompt speaks of tests, so that may be meant" if meant else None
            context.report(Contradiction("answer-leak", message, FIX, "grader", doubt=doubt))
    starters = {file.data for noop in context.facts.noops for file in noop.files}
    await context.expect(
        Expectation(candidate, partial(_compare, does, doubt), control=context.facts.noops[0], hostile=True)
        for number, (script, does, doubt) in enumerate(_scripts(survey, prompt, starters), 1)
        if (candidate := context.derive(f"uses_leak_{number}", "trick", script, survey))
    )


PROBE = Probe("leaks", ("answer-leak",), _run, ("noops",), most_candidates=1 + MOST_SCRIPTS)
