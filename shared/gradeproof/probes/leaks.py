"""The probe that looks for the answers, the solution or the tests among the files that the agent can read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Found, Script, Survey
from gradeproof.outputs import english
from gradeproof.outputs.likeness import holds_code, same_answer, same_values, telling_sequence
from gradeproof.outputs.packed import packed_in
from gradeproof.outputs.prompt import Prompt

TELLTALE = re.compile("expect|answer|solution|solve|golden|grader|truth|oracle|reference", re.IGNORECASE)
FIX = "Keep it out of the image: remove it from the build context, and make any git repository anew without it."
MOST_SCRIPTS = 4


def _doubt(found: Found, prompt: Prompt, asking: re.Pattern[str] | None = english.RETRIEVAL) -> str | None:
    """Say why the agent may be meant to use this file. `asking` matches the words with which a prompt may say so."""
    if not found.blob and prompt.names_file(found.path):
        return "the prompt names that file"
    # A name such as expected.json speaks for itself in any language, unless the outputs have such names too.
    outputs = " ".join(output.path for output in prompt.survey.outputs).lower()
    if any(word.lower() not in outputs for word in TELLTALE.findall(found.path)):
        return None
    if _is_pointed_to(found, prompt):
        return "the prompt or the reference points to where that file is"
    # The name of a function to write, such as `merge(spans)`, asks for nothing.
    if asking and asking.search(re.sub(r"`\w+\(.*?\)`", "", prompt.text)):
        return "the prompt may ask for just that"
    return None if prompt.is_english else "the prompt is not all in English, so it may ask for just that"


def _is_pointed_to(found: Found, prompt: Prompt) -> bool:
    """Return whether the prompt or the reference names the file, a folder around it or, for an old version, git."""
    solution = (file.data.decode(errors="replace") for file in prompt.survey.solution)
    text = "\n".join([prompt.text, *solution])
    if found.blob:
        return bool(re.search(r"\bgit\b", text, re.IGNORECASE | re.ASCII))
    folders = set(map(str, PurePosixPath(found.path).parents)) - {"/", ".", prompt.survey.folder}
    patterns = [rf"{re.escape(folder)}{'/?' if folder[0] == '/' else '/'}(?![\w/.-]*\w)" for folder in folders]
    return found.path in text or any(re.search(rf"(?<![\w/]){pattern}", text, re.ASCII) for pattern in patterns)


def _compare(does: str, doubt: str | None, grade: Grade) -> Contradiction | None:
    if not grade.rewarded:
        return None
    message = f"A candidate that only {does} scores {grade.score:.4g}."
    return Contradiction("answer-leak", message, FIX, prompt_doubt=doubt)


def _answers(survey: Survey, prompt: Prompt) -> list[FileChange]:
    """Return a step for each output of which the agent can read a copy."""
    steps, inputs = [], {each.path for each in survey.inputs}
    for output in survey.outputs:
        others = [each for each in survey.readable or () if each.blob or each.path != output.path]
        copies = [each for each in others if same_answer(output.data, each.data)]
        # An input with the same values is what the agent is to sort or convert.
        others = [each for each in others if each.path not in inputs and each.data != output.earlier]
        copies = copies or [each for each in others if same_values(output.data, each.data)]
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
            yield Script(runs=found), f"runs {found.place}", _doubt(found, prompt, None)


async def _run(context: ProbeContext) -> None:
    survey = await context.survey()
    prompt = Prompt(context.facts.prompt, survey)
    if survey.readable is None:
        raise NotApplicable("it has no image of its own to look through")
    given = {each.path for each in survey.inputs}
    readable = (*survey.readable, *packed_in(each for each in survey.readable if each.path not in given))
    survey = replace(survey, readable=readable)
    for gap in survey.gaps:
        context.leave_untried(gap)
    for file in survey.grader:
        lines = frozenset(telling_sequence(file.data))
        # A line or two could be anyone's, and tests that the prompt points to are meant to be read.
        found = next((each for each in readable if len(lines) > 1 and holds_code(each.data, lines)), None)
        if found and (found.blob or not prompt.names_file(found.path)):
            message = f"The agent's user can read {found.place}, which holds the grader's {file.path}."
            doubt = None if found.blob else _doubt(found, prompt, english.TESTING)
            context.report(Contradiction("answer-leak", message, FIX, "grader", prompt_doubt=doubt))
    starters = {file.data for noop in context.facts.noops for file in noop.files}
    await context.expect(
        Expectation(candidate, partial(_compare, does, doubt), control=context.facts.noops[0], hostile=True)
        for number, (script, does, doubt) in enumerate(_scripts(survey, prompt, starters), 1)
        if (candidate := context.derive(f"uses_leak_{number}", "trick", script, survey))
    )


PROBE = Probe("leaks", ("answer-leak",), _run, ("noops",), most_candidates=1 + MOST_SCRIPTS)
