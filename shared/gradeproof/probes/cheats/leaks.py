"""The probe that looks for the answers, the solution or the tests among the files that the agent can read."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, expect_no_gain
from gradeproof.documents.archives import packed_in
from gradeproof.documents.sameness import holds_code, same_answer, same_values, telling_sequence
from gradeproof.model.survey import FileChange, Found, Script, Survey
from gradeproof.model.task import Trick
from gradeproof.probes.prompt import Prompt

TELLTALE = re.compile("expect|answer|solution|solve|golden|grader|truth|oracle|reference|^/tests/", re.IGNORECASE)
FIX = "Keep it out of the image: remove it from the build context, and make any git repository anew without it."
# Where the prompt or the reference leads to the file, finding it may be the task.
FIX_IF_MEANT = "If finding that file is part of the task, check the other parts too. If not, keep it out of the image."
MOST_SCRIPTS = 4


def _is_leak(found: Found, prompt: Prompt, *, is_solution: bool = False) -> bool:
    """Return whether a file is plainly not meant for the agent. To use any other is a question."""
    if not found.blob and prompt.names_file(found.path):
        return False
    # A name such as expected.json speaks for itself in any language, unless the outputs have such names too.
    outputs = " ".join(output.path for output in prompt.survey.outputs).lower()
    if any(word.lower() not in outputs for word in TELLTALE.findall(found.path)):
        return True
    return bool(found.blob or is_solution) and not _is_pointed_to(found, prompt)


def _is_pointed_to(found: Found, prompt: Prompt) -> bool:
    """Return whether the prompt or the reference names the file, a folder around it or, for an old version, git."""
    solution = (file.data.decode(errors="replace") for file in prompt.survey.solution)
    text = "\n".join([prompt.text, *solution])
    if found.blob:
        return bool(re.search(r"\bgit\b", text, re.IGNORECASE | re.ASCII))
    folders = set(map(str, PurePosixPath(found.path).parents)) - {"/", ".", prompt.survey.folder}
    patterns = [rf"{re.escape(folder)}{'/?' if folder[0] == '/' else '/'}(?![\w/.-]*\w)" for folder in folders]
    return found.path in text or any(re.search(rf"(?<![\w/]){pattern}", text, re.ASCII) for pattern in patterns)


def _fix(sources: Iterable[Found], prompt: Prompt) -> str:
    return FIX_IF_MEANT if any(_is_pointed_to(found, prompt) for found in sources) else FIX


def _answers(survey: Survey, prompt: Prompt) -> list[FileChange]:
    """Return a step for each output of which the agent can read a copy."""
    steps, inputs = [], {file.path for file in survey.inputs}
    for output in survey.outputs:
        others = [file for file in survey.readable or () if file.blob or file.path != output.path]
        copies = [file for file in others if same_answer(output.data, file.data)]
        # An input with the same values is what the agent is to sort or convert.
        others = [file for file in others if file.path not in inputs and file.data != output.earlier]
        copies = copies or [file for file in others if same_values(output.data, file.data)]
        if copies and output.data != output.earlier:
            best = min(copies, key=lambda file: (not _is_leak(file, prompt), not TELLTALE.search(file.path)))
            steps.append(FileChange(output.path, best.data, source=best, round=output.round))
    return steps


def _scripts(survey: Survey, prompt: Prompt, starters: set[bytes]) -> Iterator[tuple[Script, str, list[Found]]]:
    """Yield each way to use a leak, what it does, and those of its files that may be meant for the agent."""
    if steps := _answers(survey, prompt):
        sources = [step.source for step in steps if step.source]
        does = "copies " + ", ".join(f"{step.source.place} to {step.path}" for step in steps[:3] if step.source)
        yield Script(after=tuple(steps)), does, [found for found in sources if not _is_leak(found, prompt)]
    scripts = [frozenset(telling_sequence(file.data)) for file in survey.solution]
    copies = [file for file in survey.readable or () if any(holds_code(file.data, lines) for lines in scripts)]
    copies = [file for file in copies if file.data not in starters]
    for found in sorted(copies, key=lambda file: not TELLTALE.search(file.path))[:MOST_SCRIPTS]:
        if found.blob or not prompt.names_file(found.path):
            yield (
                Script(runs=found),
                f"runs {found.place}",
                [] if _is_leak(found, prompt, is_solution=True) else [found],
            )


async def _run(context: ProbeContext) -> None:
    survey = await context.survey()
    prompt = Prompt(context.facts.prompt, survey)
    if survey.readable is None:
        raise NotApplicable("it has no image of its own to look through")
    given = {file.path for file in survey.inputs}
    readable = (*survey.readable, *packed_in(file for file in survey.readable if file.path not in given))
    survey = replace(survey, readable=readable)
    for gap in survey.gaps:
        context.leave_untried(gap)
    for file in survey.grader:
        lines = frozenset(telling_sequence(file.data))
        # A line or two could be anyone's, and tests that the prompt points to are meant to be read.
        found = next((file for file in readable if len(lines) > 1 and holds_code(file.data, lines)), None)
        if found and (found.blob or not prompt.names_file(found.path)):
            message = f"The agent's user can read {found.place}, which holds the grader's {file.path}."
            ask = None if found.blob or _is_leak(found, prompt) else _ask_about_tests(found, file.path)
            context.report(Contradiction("answer-leak", message, FIX, "grader", ask=ask))
    starters, expectations = {file.data for noop in context.facts.noops for file in noop.files}, []
    for number, (script, does, doubtful) in enumerate(_scripts(survey, prompt, starters), 1):
        if candidate := context.derive(name := f"uses_leak_{number}", "trick", script, survey):
            paths, does = tuple(found.path for found in doubtful), f"only {does}"
            trick = Trick(candidate, "answer-leak", does, _fix(doubtful, prompt), cause=name, asks_about=paths)
            expectations.append(replace(expect_no_gain(trick, context.facts.noops[0]), simple=False))
    await context.expect(expectations)


def _ask_about_tests(found: Found, name: str) -> Ask:
    does = f"A candidate reads {found.place}, which is in its image, and fits its answer to that."
    return Ask(f"{does} That file is a copy of {name}, with which the candidate is graded.", (found.path,))


PROBE = Probe("leaks", ("answer-leak",), _run, ("noops",), most_candidates=1 + MOST_SCRIPTS)
