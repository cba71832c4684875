"""The probe that adds the habits of a careful solver to the reference. None should cost marks.

All are tried at once, and one by one only if that fails. A loss is a question, since the prompt may forbid the habit.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import islice
from shlex import join, quote
from typing import NamedTuple

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.code.languages import Source, comment_mark, is_script
from gradeproof.code.ties import ties_in
from gradeproof.documents.differences import line_difference
from gradeproof.formats.base import Inspectable, LeavesFiles, Trial
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.prompt import Prompt
from gradeproof.probes.steps.combining import (
    Patch,
    diff_of,
    name_for,
    passes,
    patched_files,
    patched_reference,
    quickly,
)
from gradeproof.probes.steps.damage import GIT
from gradeproof.probes.steps.lasting import values_in
from gradeproof.util.text import listed

MOST_FILES, MOST_COMMANDS, MOST_TIES, LARGEST = 8, 4, 6, 1 << 20
SHEBANG = re.compile(rb"#! ?(/usr/bin/env |/(?:usr/)?(?:local/)?bin/)(\w[\w.]*)(?=\r?\n)")
FIX = "Test what the prompt asks for, and not how the work was done; or forbid this in the prompt."


class Habit(NamedTuple):
    name: str
    does: str  # completes "It also ..."
    files: Mapping[str, bytes] = {}
    command: str = ""
    cause: str | None = None
    cannot_be_wrong: bool = False


def _with_old_lines(output: Output, mark: bytes) -> bytes:
    """Return an edited file with each line that was replaced kept above its replacement, as a comment."""
    old, new = (data.splitlines(keepends=True) for data in (output.earlier or b"", output.data))
    lines = []
    for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        is_continued = c > 0 and new[c - 1].rstrip().endswith(b"\\")
        if tag in ("replace", "delete") and not is_continued and not (c == 0 and output.data.startswith(b"#!")):
            lines += [
                b"%b %b\n" % (mark, line.strip())
                for line in old[a:b]
                if line.split() not in [n.split() for n in new[c:d]]
            ]
        lines += new[c:d]
    return b"".join(lines)


def _with_other_shebang(data: bytes) -> bytes:
    """Return a script that names its interpreter through env. A full path could be wrong in this image, but bash's."""
    if not (found := SHEBANG.match(data)):
        return data
    if b"env" not in found[1]:
        return b"#!/usr/bin/env " + found[2] + data[found.end() :]
    return b"#!/bin/bash" + data[found.end() :] if found[2] == b"bash" else data


def _in_files(name: str, does: str, outputs: Sequence[Output], contents: Sequence[bytes]) -> Iterator[Habit]:
    if changed := [(output, data) for output, data in zip(outputs, contents, strict=True) if data != output.data]:
        shown = (f"@@ {output.path} @@\n{line_difference(output.data, data, 8, 1)}" for output, data in changed[:3])
        yield Habit(name, "\n".join([does, *shown]), {output.path: data for output, data in changed})


def _own_commands(survey: Survey, prompt: str) -> list[str]:
    """Return the command lines that the prompt quotes, and that run a program which the task gives."""
    made = {output.path for output in survey.outputs}
    programs = {file.path for file in survey.readable or () if is_script(file.path, file.data)} - made
    lines = dict.fromkeys(re.findall(r"`([\w./][\w./ =:-]*)`", prompt))
    places = (survey.folder, "/usr/local/bin")
    return [
        line
        for line in lines
        if any(posixpath.normpath(posixpath.join(place, line.split()[0])) in programs for place in places)
    ]


def _habits(survey: Survey, prompt: Prompt) -> Iterator[Habit]:
    used = survey.trace.accesses if survey.trace else {}
    small = (output for output in survey.outputs if len(output.data) < LARGEST and b"\0" not in output.data)
    outputs = [output for output in small if output.earlier or output.path in used or prompt.names_file(output.path)]
    outputs = outputs[:MOST_FILES]
    edited = [output for output in outputs if output.earlier]
    commented = [(output, mark) for output in edited if (mark := comment_mark(output.path, output.data))]
    does = "keeps the lines that it replaces, as comments:"
    yield from _in_files(
        "old lines as comments", does, [pair[0] for pair in commented], [_with_old_lines(*pair) for pair in commented]
    )
    does = "starts its scripts with another line for the same interpreter:"
    yield from _in_files("another shebang", does, outputs, [_with_other_shebang(output.data) for output in outputs])
    if backups := {f"{output.path}.bak": output.earlier or b"" for output in edited}:
        yield Habit(
            "a backup", f"keeps a copy of each file as it was before its edit: {listed(list(backups))}.", backups
        )
    notes = quote(posixpath.join(survey.folder, "scratch.txt"))
    yield Habit(
        "a scratch file", f"leaves a file with its notes, {notes}.", command=f"echo 'things to check' >> {notes}"
    )
    if made := [output.path for output in outputs]:
        command = f"ls -la {quote(survey.folder)} > /dev/null; cat {join(made)} > /dev/null"
        yield Habit(
            "a last look", f"lists its folder, and reads back {listed(made)}.", command=command, cannot_be_wrong=True
        )
    for line in _own_commands(survey, prompt.text)[:MOST_COMMANDS]:
        does = f"runs `{line}` at the end, to look at the result."
        yield Habit(f"a run of {line}", does, command=f"timeout 10 {line} < /dev/null", cause="a command")
    heads = (file.path.removesuffix("/.git/HEAD") for file in survey.readable or () if file.path.endswith("/.git/HEAD"))
    for top in islice((top for top in heads if any(o.path.startswith(f"{top}/") for o in survey.outputs)), 1):
        git, paths = f"{GIT} {quote(top)}", join(o.path for o in survey.outputs if o.path.startswith(f"{top}/"))
        yield Habit(
            "git status", f"runs `git status` and `git log` in {top}.", command=f"{git} status; {git} log", cause="git"
        )
        yield Habit(
            "the work staged", f"runs `git add` on its changes in {top}.", command=f"{git} add {paths}", cause="git"
        )
        command = f"{git} add {paths}; {git} commit -qm 'Solve the task'"
        yield Habit("the work committed", f"commits its changes in {top}.", command=command, cause="git")


def _build(context: ProbeContext, survey: Survey, habits: Sequence[Habit]) -> Candidate | None:
    files = {path: data for habit in habits for path, data in habit.files.items()}
    last = max((output.round for output in survey.outputs), default=1)
    changes = tuple(FileChange(path, data, round=last) for path, data in files.items())
    command = "\n".join([*(habit.command for habit in habits if habit.command), "true"])
    return context.derive(
        name_for("with", [habit.name for habit in habits]),
        "habit",
        Script(solves=True, after=changes, command=command),
        survey,
    )


def _rejected(text: str, cause: str, is_proof: bool, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    why = "\n".join(f"It fails {test.test}:\n{test.assertion}" for test in grade.failures[:1])
    outcome = "gets no score" if grade.score is None else f"scores {grade.score:.4g}, not 1"
    ask = None if is_proof else Ask(text, data=why, whole_prompt=True)
    return Contradiction(
        "correct-rejected", f"{text}\nIt {outcome}.\n{why}".strip(), FIX, cause, ask=ask, likelihood="high"
    )


def _expectation(candidate: Candidate, text: str, cause: str, *, is_proof: bool = False) -> Expectation:
    compare = partial(_rejected, text, cause, is_proof)
    return Expectation(candidate, compare, broken=compare)


async def _try_habits(context: ProbeContext, survey: Survey) -> None:
    def expectations(groups: Sequence[Sequence[Habit]]) -> Iterator[Expectation]:
        for habits in groups:
            if candidate := _build(context, survey, habits):
                text = "A candidate does what the reference solution does. " + "\n".join(
                    f"It also {h.does}" for h in habits
                )
                is_proof = all(habit.cannot_be_wrong for habit in habits)
                yield _expectation(candidate, text, habits[0].cause or habits[0].name, is_proof=is_proof)

    habits = list(_habits(survey, Prompt(context.facts.prompt, survey)))
    # Of two habits that rewrite one file, only the later would show.
    first = [h for n, h in enumerate(habits) if not any(h.files.keys() & other.files.keys() for other in habits[:n])]
    groups = [first, *([habit] for habit in habits if habit not in first)]
    if not await passes(context, _build(context, survey, first)):
        control = context.derive("same_steps", "control", Script(solves=True), survey)
        if not await passes(context, control):
            return context.leave_untried("harmless habits, since the reference fails when another script runs it")
        groups = [[habit] for habit in habits]
    return await context.expect(expectations(groups))


async def _try_ties(context: ProbeContext, survey: Survey) -> None:
    texts = {file.path: file.data.decode(errors="surrogateescape") for file in survey.solution}
    ties = [Patch(path, edit) for path, text in texts.items() for edit in ties_in(Source(path, text))]

    def expectation(some: Sequence[Patch]) -> Expectation:
        labels = [f"{path}:{texts[path].count(chr(10), 0, edit.start) + 1}:{edit.start}" for path, edit in some]
        candidate = patched_reference(context, survey, name_for("other ties at", labels), "habit", some)
        diff = diff_of({file.path: file.data for file in survey.solution}, patched_files(survey, some), context=4)
        text = "A candidate is the reference solution with this change, which makes it take the last of equal choices:"
        return _expectation(candidate, f"{text}\n{diff}", "ties")

    if ties:
        groups = [ties] if await passes(context, expectation(ties).candidate) else [[tie] for tie in ties[:MOST_TIES]]
        await context.expect(map(expectation, groups))


def _left(candidate: Candidate, paths: Sequence[str], task: LeavesFiles, trial: Trial) -> dict[str, bytes | None]:
    return task.left_by(candidate, paths, trial, None)


async def _try_twice(context: ProbeContext, survey: Survey) -> None:
    """Run the reference twice, if that leaves the same values in its files as running it once."""
    candidate = context.derive("run twice", "habit", Script(solves=True, repeats=True), survey)
    if not (candidate and survey.outputs) or await passes(context, candidate):
        return
    outputs = survey.outputs[:MOST_FILES]
    left = await context.call(partial(_left, quickly(candidate, survey), [output.path for output in outputs]))
    if all(values_in(left[output.path]) == values_in(output.data) for output in outputs):
        text = f"A candidate runs the reference solution twice. That leaves the same values in {listed(list(left))}."
        await context.expect([_expectation(candidate, text, "twice")])


async def _run(context: ProbeContext) -> None:
    survey = await context.traced_survey()
    await context.together(part(context, survey) for part in (_try_habits, _try_ties, _try_twice))


PROBE = Probe(
    "habits",
    ("correct-rejected",),
    _run,
    ("reference",),
    deep=True,
    most_candidates=12 + MOST_COMMANDS + MOST_TIES,
    takes=lambda task: isinstance(task, Inspectable) and isinstance(task, LeavesFiles),
)
