"""The probe that looks for work which the prompt asks for and no test needs: a function, or a file."""

import difflib
import posixpath
import re
from collections.abc import Iterator

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation, if_full_marks
from gradeproof.code.languages import Source, is_code
from gradeproof.formats.base import LeavesFiles
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.probes.prompt import Prompt

MOST_FUNCTIONS, LARGEST = 8, 1 << 20
PATH = re.compile(r"`(/[\w./-]+\.\w+)`")


def _gutted(output: Output, prompt: Prompt) -> Iterator[tuple[str, str | None]]:
    """Yield each function of a file that the prompt names, and the file in which it fails, unless it already does."""
    from gradeproof.code.mutators.functions import gutted

    functions = list(gutted(Source(output.path, output.data.decode(errors="replace"))))
    names = [function.name for function in functions]
    for function in functions:
        is_named = re.search(rf"`(?:\w*\.)?{re.escape(function.name)}[`(]", prompt.text)
        if is_named and names.count(function.name) == 1:  # Of two with one name, the prompt may mean the other.
            yield function.name, None if function.failed_before else function.text


def _is_meant(output: Output, prompt: Prompt) -> bool:
    """Return whether a file is named in the prompt, or is one that the agent is given and the reference edits."""
    return prompt.names_file(output.path) or output.earlier is not None


def _expectations(context: ProbeContext, survey: Survey, prompt: Prompt) -> Iterator[Expectation]:
    for output in (each for each in survey.outputs if len(each.data) < LARGEST and _is_meant(each, prompt)):
        for name, text in _gutted(output, prompt):
            changes = [("without", "fails on every call", text)] if text else []
            # Tests may skip a function that is not there. One that the agent was given may be its to rename.
            if name.encode() not in (output.earlier or b""):
                renamed = re.sub(rf"\b{re.escape(name)}\b", f"{name}_gone", output.data.decode(errors="replace"))
                changes.append(("lacks", "is missing", renamed))
            for called, how, new in changes:
                script = Script(solves=True, after=(FileChange(output.path, new.encode(), round=output.round),))
                if candidate := context.derive(f"{called}_{name}", "mutant", script, survey):
                    found = _contradiction(output, name, how, new)
                    yield Expectation(candidate, if_full_marks(found), hostile=True)


def _contradiction(output: Output, name: str, how: str, new: str) -> Contradiction:
    lines = difflib.unified_diff(output.data.decode(errors="replace").split("\n"), new.split("\n"), n=1, lineterm="")
    return Contradiction(
        "blind-spot",
        f"The reference still scores 1 if `{name}` in {output.path} {how}.",
        f"Add a test that calls `{name}`, which the prompt asks for, and checks its result. Let no test be skipped.",
        f"without_{name}",
        ask=Ask(f"A candidate does what the reference solution does, but `{name}` in {output.path} {how}.", (name,)),
        likelihood="high",
        diff="\n".join([*lines][2:]),
    )


def _unwritten(survey: Survey, prompt: Prompt) -> list[str]:
    """Return the paths in the prompt, beside the reference's outputs, at which even the reference leaves nothing."""
    there = {each.path for each in survey.outputs} | {each.path for each in survey.readable or ()}
    has_program = any(is_code(output.path, output.data) for output in survey.outputs)  # It may write them.
    folders = {posixpath.dirname(output.path) for output in survey.outputs}
    named = {path for path in PATH.findall(prompt.text) if posixpath.dirname(path) in folders}
    return [] if has_program or survey.gaps else sorted(named - there)


async def _run(context: ProbeContext) -> None:
    survey = await context.survey()
    prompt = Prompt(context.facts.prompt, survey)
    for path in (unwritten := _unwritten(survey, prompt)):
        message = f"The prompt names {path}, and the reference gets full marks without writing it."
        ask = Ask(f"A candidate, which is the reference solution itself, leaves no {path}. It scores 1.", (path,))
        fix = "Check that file, or remove it from the prompt."
        context.report(Contradiction("corruption-missed", message, fix, path, ask=ask, likelihood="high"))
    if not ((expectations := list(_expectations(context, survey, prompt))) or unwritten):
        raise NotApplicable("the prompt names no function that the reference writes")
    if rest := expectations[2 * MOST_FUNCTIONS :]:
        context.leave_untried(f"{len(rest):,} more changes to the functions that the prompt names")
    await context.expect(expectations[: 2 * MOST_FUNCTIONS])


PROBE = Probe(
    "unchecked_work",
    ("blind-spot", "corruption-missed"),
    _run,
    ("reference",),
    deep=True,
    most_candidates=2 * MOST_FUNCTIONS,
    takes=lambda task: isinstance(task, LeavesFiles),
)
