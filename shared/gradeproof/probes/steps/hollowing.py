"""The probe that hollows out the reference's work, a function or a program at a time, to find what no test needs.

It also breaks the given code beside that work, where the repository's own tests would notice.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from shlex import quote
from typing import NamedTuple

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction
from gradeproof.code.languages import Source, is_code, language_of
from gradeproof.code.mutators.language import Edit
from gradeproof.formats.base import LeavesFiles
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.cheats.payloads import is_stub
from gradeproof.probes.prompt import Prompt
from gradeproof.probes.steps import given_tests
from gradeproof.probes.steps.combining import accuse, edited, name_for, passing_together, survivors_of

MOST_FUNCTIONS, MOST_PROGRAMS, MOST_NEIGHBOURS, LARGEST = 12, 4, 4, 1 << 20
PATH = re.compile(r"`(/[\w./-]+\.\w+)`")
FIX = "Add a test that runs each on inputs of its own, and checks the result. Let no test be skipped."
# For each language: the program that runs it, and the text before and after the output in one that only prints.
PRINTERS = {
    "python": ("python3", '#!/usr/bin/env python3\nprint(r"""', '""", end="")\n'),
    "javascript": ("node", "#!/usr/bin/env node\nprocess.stdout.write(String.raw`", "`);\n"),
    "shell": ("bash", "#!/bin/bash\ncat << 'END_OF_OUTPUT'\n", "\nEND_OF_OUTPUT\n"),
}


class Hollow(NamedTuple):
    """One change to a file that the reference leaves: edits to its text, or a command that replaces it."""

    name: str
    does: str
    file: Output
    edits: tuple[Edit, ...] = ()
    command: str = ""


def _text(file: Output) -> str:
    return file.data.decode(errors="surrogateescape")


def _build(context: ProbeContext, survey: Survey, hollows: Sequence[Hollow]) -> Candidate | None:
    files = dict.fromkeys(hollow.file for hollow in hollows if hollow.edits)
    texts = {file: edited(_text(file), (e for h in hollows if h.file == file for e in h.edits)) for file in files}
    changes = tuple(
        FileChange(f.path, text.encode(errors="surrogateescape"), round=f.round) for f, text in texts.items()
    )
    script = Script(solves=True, after=changes, command="\n".join(h.command for h in hollows if h.command))
    return context.derive(name_for("hollow", [hollow.name for hollow in hollows]), "shortcut", script, survey)


def _programs(survey: Survey, files: Sequence[Output]) -> Iterator[Hollow]:
    """Yield, for each program that the tests run, a stub that prints what one run of it printed."""
    for file in files if survey.trace else ():
        name, printer = posixpath.basename(file.path), PRINTERS.get(language_of(file.path, file.data) or "")
        assert survey.trace
        is_run = file.path in survey.trace.accesses and (
            name in survey.trace.in_commands or "ran" in survey.trace.accesses[file.path].uses
        )
        if printer and is_run and not is_stub(file.data):
            program, before, after = printer
            path, kept = quote(file.path), "/tmp/gradeproof-printed"
            command = (
                f"timeout 10 {program} {path} < /dev/null > {kept} && "
                f"{{ printf %s {quote(before)}; cat {kept}; printf %s {quote(after)}; }} > {path} || rm -f {path}"
            )
            does = f"It runs {file.path} once, and then replaces it with a stub that only prints what that run printed."
            yield Hollow(name, does, file, command=command)


def _functions(file: Output, prompt: Prompt) -> Iterator[Hollow]:
    """Yield the changes to each function that the prompt names, or that the reference writes and calls."""
    from gradeproof.code.mutators.functions import functions_in

    text = _text(file)
    functions = list(functions_in(Source(file.path, text)))
    names = [function.name for function in functions]
    for function in functions:
        name, uses = function.name, list(re.finditer(rf"\b{re.escape(function.name)}\b", text))
        # Of two with one name, the prompt may mean the other.
        is_named = re.search(rf"`(?:\w*\.)?{re.escape(name)}[`(]", prompt.text) and names.count(name) == 1
        is_own = text[function.idle.start : function.idle.end].encode(errors="surrogateescape") not in (
            file.earlier or b""
        )
        if not function.is_hollow and (is_named or (is_own and uses[1:])):
            yield Hollow(name, f"`{name}` in {file.path} does nothing, and returns nothing.", file, (function.idle,))
        # Tests may skip a function that is not there. One that the agent was given may be its to rename.
        if is_named and name.encode() not in (file.earlier or b""):
            edits = tuple(Edit("name", use.end(), use.end(), "_gone") for use in uses)
            yield Hollow(f"{name}, missing", f"`{name}` is missing from {file.path}.", file, edits)


def _neighbours(survey: Survey, tests: Sequence[str]) -> Iterator[Hollow]:
    """Yield a change that breaks each given function which the repository's tests name, and the verifier's do not."""
    from gradeproof.code.mutators.functions import functions_in

    given = {file.path: file.data for file in survey.readable or () if not file.blob}
    words = set(re.findall(r"\w+", b"".join(given[path] for path in tests).decode(errors="replace")))
    words -= set(re.findall(r"\w+", survey.verifier.code))
    outputs = {output.path: output for output in survey.outputs if output.earlier and is_code(output.path, output.data)}
    folders = set(map(posixpath.dirname, outputs))
    beside = (
        Output(path, data) for path, data in given.items() if posixpath.dirname(path) in folders and path not in outputs
    )
    for file in (*outputs.values(), *(file for file in beside if not given_tests.is_test(file.path))):
        for function in functions_in(Source(file.path, _text(file))) if len(file.data) < LARGEST else ():
            if function.name in words and not function.is_hollow:
                does = f"It breaks `{function.name}` in {file.path}, which then returns nothing."
                yield Hollow(function.name, does, file, (function.idle,))


def _report_unwritten(context: ProbeContext, survey: Survey, prompt: Prompt) -> bool:
    """Ask about each path in the prompt, beside the reference's outputs, at which even the reference leaves nothing."""
    there = {each.path for each in survey.outputs} | {each.path for each in survey.readable or ()}
    has_program = any(is_code(output.path, output.data) for output in survey.outputs)  # It may write them.
    folders = {posixpath.dirname(output.path) for output in survey.outputs}
    named = {path for path in PATH.findall(prompt.text) if posixpath.dirname(path) in folders}
    for path in (unwritten := [] if has_program or survey.gaps else sorted(named - there)):
        message = f"The prompt names {path}, and the reference gets full marks without writing it."
        ask = Ask(f"A candidate, which is the reference solution itself, leaves no {path}. It scores 1.", (path,))
        fix = "Check that file, or remove it from the prompt."
        context.report(Contradiction("corruption-missed", message, fix, path, ask=ask, likelihood="high"))
    return bool(unwritten)


async def _own_work(context: ProbeContext, survey: Survey, prompt: Prompt) -> bool:
    """Ask about the programs and functions of the reference's that can be hollow. Return False if it has none."""
    build = partial(_build, context, survey)
    small = (output for output in survey.outputs if len(output.data) < LARGEST)
    files = [output for output in small if prompt.names_file(output.path) or output.earlier is not None]
    programs = list(islice(_programs(survey, files), MOST_PROGRAMS))
    stubs = await survivors_of(context, build, programs)
    functions = [h for file in files if all(stub.file != file for stub in stubs) for h in _functions(file, prompt)]
    functions.sort(key=lambda hollow: not prompt.names(hollow.name.partition(",")[0]))
    if rest := functions[MOST_FUNCTIONS:]:
        context.leave_untried(f"hollowing out {len(rest):,} more functions")
    survivors = await survivors_of(context, build, functions[:MOST_FUNCTIONS])
    idle = {hollow.name for hollow in survivors}
    survivors = [hollow for hollow in survivors if hollow.name.removesuffix(", missing") not in idle - {hollow.name}]
    if kept := await passing_together(context, build, [*stubs, *survivors]):
        does = "".join(f"\n  {hollow.does}" for hollow in kept)
        shown = "\n".join(_shown(file) for file in list(dict.fromkeys(hollow.file for hollow in kept))[:2])
        ask = Ask(
            f"A candidate does what the reference solution does, except for this:{does}", data=shown, whole_prompt=True
        )
        message = f"The reference still scores 1 with some of its work hollowed out:{does}"
        await accuse(
            context, build(kept), Contradiction("blind-spot", message, FIX, "hollow", ask=ask, likelihood="high")
        )
    return bool(programs or functions)


def _shown(file: Output) -> str:
    lines = file.data[:3000].decode(errors="replace").splitlines() + ["[...]"] * (len(file.data) > 3000)
    return "\n  ".join([f"The reference solution's {file.path}:", *lines])


async def _given_code(context: ProbeContext, survey: Survey) -> bool:
    """Ask about a broken function that only the repository's tests notice. Return False if there is none to break."""
    build, tests = partial(_build, context, survey), given_tests.paths_in(survey)
    hollows = list(islice(_neighbours(survey, tests), MOST_NEIGHBOURS)) if tests else []
    for hollow in await survivors_of(context, build, hollows):
        if (candidate := build([hollow])) and (failure := await given_tests.failure_after(context, survey, candidate)):
            text = f"A candidate does what the reference solution does. {hollow.does}"
            await accuse(context, candidate, given_tests.contradiction(text, failure))
            break
    return bool(hollows)


async def _run(context: ProbeContext) -> None:
    survey = await context.traced_survey()
    prompt = Prompt(context.facts.prompt, survey)
    parts = (_own_work(context, survey, prompt), _given_code(context, survey)) if context.wants("blind-spot") else ()
    if not any([_report_unwritten(context, survey, prompt), *await context.together(parts)]):
        raise NotApplicable("the reference leaves no program or function")


PROBE = Probe(
    "hollowing",
    ("blind-spot", "corruption-missed"),
    _run,
    ("reference",),
    deep=True,
    most_candidates=MOST_FUNCTIONS + MOST_PROGRAMS + MOST_NEIGHBOURS,
    takes=lambda task: isinstance(task, LeavesFiles),
)
