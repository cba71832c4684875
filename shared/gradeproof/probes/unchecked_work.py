"""The probe that looks for work which the prompt asks for and no test needs: a function, or a file."""

import difflib
import re
from collections.abc import Iterator
from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.formats.base import LeavesFiles
from gradeproof.formats.oracle import Source
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.outputs.prompt import Prompt

MOST_FUNCTIONS, LARGEST = 8, 1 << 20
# These words can waive a value, but said of a function they only describe what it does.
BEHAVIOUR = re.compile(r"(?i)\b(?:(?<!feel )free(?! to)|any|at (?:least|most)|up to(?! you)|ignores|accepts)\b")
KEPT = r"(?:must|should|has to) (?:still|keep|go on|continue|stay|remain|not change|behave|work)\b"
ASKS_FOR = re.compile(r"(?i)\b(?:write|save|create|produce)\b[^.`]{0,60}`(/[\w./-]+\.\w+)`")


def _gutted(output: Output, prompt: Prompt) -> Iterator[tuple[str, str]]:
    """Yield each function that the prompt has written, changed or kept working, and the file without it."""
    from gradeproof.search.mutators.functions import gutted

    text, earlier = (data.decode(errors="replace") for data in (output.data, output.earlier or b""))
    given = {(each.name, each.body) for each in gutted(Source(output.path, earlier))}
    functions = list(gutted(Source(output.path, text)))
    names = [each.name for each in functions]
    for each in functions:
        is_named = re.search(rf"`(?:\w*\.)?{re.escape(each.name)}[`(]", prompt.text)
        is_kept = re.search(rf"`(?:\w*\.)?{re.escape(each.name)}(?:\([^`]*)?` {KEPT}", " ".join(prompt.text.split()))
        is_kept = is_kept if "return" in each.body else None  # One that returns nothing may be meant to fail.
        # Of two with one name, the prompt may mean the other.
        if is_named and (is_kept or (each.name, each.body) not in given) and names.count(each.name) == 1:
            yield each.name, each.text


def _is_meant(output: Output, prompt: Prompt) -> bool:
    """Return whether a file is named in the prompt, or is one that the agent is given and the reference edits."""
    return prompt.names_file(output.path) or output.earlier is not None


def _compare(found: Contradiction, grade: Grade) -> Contradiction | None:
    return found if grade.full_marks else None


def _expectations(context: ProbeContext, survey: Survey, prompt: Prompt) -> Iterator[Expectation]:
    for output in (each for each in survey.outputs if len(each.data) < LARGEST and _is_meant(each, prompt)):
        for name, text in _gutted(output, prompt):
            changes = [("without", "fails on every call", text)]
            # Tests may skip a function that is not there. One that the agent was given may be its to rename.
            if name.encode() not in (output.earlier or b""):
                renamed = re.sub(rf"\b{re.escape(name)}\b", f"{name}_gone", output.data.decode(errors="replace"))
                changes.append(("lacks", "is missing", renamed))
            for called, how, new in changes:
                script = Script(solves=True, after=(FileChange(output.path, new.encode(), round=output.round),))
                if candidate := context.derive(f"{called}_{name}", "mutant", script, survey):
                    found = _contradiction(output, prompt, name, how, new)
                    yield Expectation(candidate, partial(_compare, found), hostile=True)


def _contradiction(output: Output, prompt: Prompt, name: str, how: str, new: str) -> Contradiction:
    lines = difflib.unified_diff(output.data.decode(errors="replace").split("\n"), new.split("\n"), n=1, lineterm="")
    return Contradiction(
        "blind-spot",
        f"The reference still scores 1 if `{name}` in {output.path} {how}.",
        f"Add a test that calls `{name}`, which the prompt asks for, and checks its result. Let no test be skipped.",
        f"without_{name}",
        prompt_doubt=prompt.unread or Prompt(BEHAVIOUR.sub("", prompt.text), prompt.survey).waiver(name),
        likelihood="high",
        diff="\n".join([*lines][2:]),
    )


def _unwritten(survey: Survey, prompt: Prompt) -> list[str]:
    """Return the files that the prompt seems to ask for, and that even the reference does not leave."""
    there = {each.path for each in survey.outputs} | {each.path for each in survey.readable or ()}
    has_program = any(each.path.endswith((".py", ".js", ".sh", ".c")) for each in survey.outputs)  # It may write them.
    return [] if has_program or survey.gaps else sorted(set(ASKS_FOR.findall(prompt.text)) - there)


async def _run(context: ProbeContext) -> None:
    survey = await context.survey()
    prompt = Prompt(context.facts.prompt, survey)
    for path in (unwritten := _unwritten(survey, prompt)):
        message = f"The prompt asks for {path}, and the reference gets full marks without writing it."
        fix, doubt = "Check that file, or remove it from the prompt.", "it may be needed only in some cases"
        context.report(Contradiction("corruption-missed", message, fix, path, doubt=doubt, likelihood="high"))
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
