"""The probe that leaves out each step of the reference: a command, an option, a line that it writes, or a hunk.

If the end state then differs in something that lasts and the marks stay full, that is a question, since the prompt may
not ask for every step that the reference takes.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction
from gradeproof.code.languages import Source, language_in
from gradeproof.formats.base import Inspectable
from gradeproof.model.end_state import EndState
from gradeproof.model.survey import FileChange, Script, Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.outputs.rewriter import MOST_FILES
from gradeproof.probes.steps.combining import (
    Patch,
    accuse,
    diff_of,
    edited,
    name_for,
    passing_together,
    patched_files,
    patched_reference,
    quickly,
    survivors_of,
)
from gradeproof.probes.steps.end_state import state_difference
from gradeproof.probes.steps.lasting import Lasting
from gradeproof.util.text import counted

# How many steps are tried, if the reference takes up to this many seconds.
MOST_STEPS = ((6, 32), (12, 12), (30, 5), (float("inf"), 2))
MOST_HUNKS, MOST_QUESTIONS, LARGEST = 8, 2, 1 << 20
FIX = "Check the state that each of these steps brings about."


def _steps(survey: Survey) -> list[Patch]:
    from gradeproof.code.steps import steps_of

    texts = {file.path: file.data.decode(errors="surrogateescape") for file in survey.solution}
    scripts = {path: steps_of(text) for path, text in texts.items() if language_in(path, text) == "shell"}
    # A script of one command, beside others, only starts those.
    steps = [
        Patch(path, edit)
        for path, edits in scripts.items()
        if len(scripts) == 1 or sum(edit.operator != "option" for edit in edits) > 1
        for edit in edits
    ]
    # Two commands to each line and each option, so that a limit leaves some of every kind.
    commands, lines, options = ([s for s in steps if s.edit.operator == kind] for kind in ("command", "line", "option"))
    return list(filter(None, chain(*zip_longest(commands[::2], commands[1::2], lines, options))))


class Omissions:
    """Builds and compares the candidates that lack some steps of the reference's scripts."""

    def __init__(self, context: ProbeContext, survey: Survey) -> None:
        self._context, self._survey, self._lasting = context, survey, Lasting(context, survey)
        self._files = {file.path: file.data for file in survey.solution}
        self._references: list[EndState] = []

    def candidate(self, steps: Sequence[Patch]) -> Candidate:
        labels = []
        for path, edit in steps:
            text = self._files[path].decode(errors="replace")
            labels.append(f"{path}:{text.count(chr(10), 0, edit.start) + 1} {text[edit.start : edit.end].strip()}")
        return patched_reference(self._context, self._survey, name_for("without", labels), "shortcut", steps)

    async def with_effect(self, steps: list[Patch]) -> list[Patch]:
        """Return the steps without which the end state differs in something that lasts, one for each such state."""
        context, inspect = self._context, self._lasting.inspect
        first = await inspect(context.facts.reference)
        most = next(count for seconds, count in MOST_STEPS if first.seconds <= seconds)
        if steps[most:]:
            context.leave_untried(f"leaving out {counted(len(steps) - most, 'more step')} of the reference")
        steps = steps[:most]
        runs = await context.together(inspect(self.candidate([step])) for step in steps)
        # The second run comes last, so that whatever follows the clock differs between the two.
        self._references = [first.state, (await inspect(context.facts.reference, run=2)).state]
        differences = await context.together(self._difference(run.state) for run in runs)
        unique: dict[object, Patch] = {}
        # The corruption probe removes each of these, so it shows whether the grader misses one.
        named = {
            o.path
            for o in self._survey.outputs[:MOST_FILES]
            if o.earlier is None and self._lasting.prompt.names_file(o.path)
        }
        for step, run, (words, ending) in zip(steps, runs, differences, strict=True):
            if words and named <= run.state.paths.keys():
                unique.setdefault(ending, step)
        return sorted(unique.values(), key=lambda step: (step.path, step.edit.start))

    async def _difference(self, state: EndState) -> tuple[tuple[str, ...], object]:
        noop = quickly(self._context.facts.noops[0], self._survey)
        return await state_difference(self._context.call, noop, state, self._references, self._lasting.matters)

    async def ask_about(self, steps: Sequence[Patch], number: int) -> None:
        candidate = self.candidate(steps)
        words, _ = await self._difference((await self._lasting.inspect(candidate)).state)
        if not words:
            return
        diff = diff_of(self._files, patched_files(self._survey, steps))
        ending = "\n  ".join(["Compared with what the reference solution leaves:", *words])
        message = f"The reference still scores 1 without {counted(len(steps), 'step')}.\n{diff}\n{ending}"
        text = f"A candidate is the reference solution less some steps. `:` marks a removed command.\n{diff}\n{ending}"
        ask = Ask(text, key=diff, whole_prompt=True)
        found = Contradiction("blind-spot", message, FIX, f"steps {number}", ask=ask, likelihood="high", diff=diff)
        await accuse(self._context, candidate, found)


def _hunks(survey: Survey, lasting: Lasting) -> Iterator[Patch]:
    """Yield the edits that each undo one of the reference's changes to a given file, unless that is its only one."""
    from gradeproof.code.mutators.source import hunks_of

    for output in survey.outputs:
        is_text = len(output.data) < LARGEST and b"\0" not in output.data
        if output.earlier and is_text and lasting.is_delivered(output.path, is_new=False):
            text, earlier = (data.decode(errors="surrogateescape") for data in (output.data, output.earlier))
            yield from (Patch(output.path, hunk) for hunk in hunks_of(Source(output.path, text, earlier=earlier)))


async def _without_hunks(context: ProbeContext, survey: Survey, hunks: list[Patch]) -> None:
    outputs = {output.path: output for output in survey.outputs}

    def contents(some: Sequence[Patch]) -> dict[str, bytes]:
        texts = {path: outputs[path].data.decode(errors="surrogateescape") for path, _ in some}
        return {
            path: edited(text, (h.edit for h in some if h.path == path)).encode(errors="surrogateescape")
            for path, text in texts.items()
        }

    def build(some: Sequence[Patch]) -> Candidate | None:
        labels = [f"{path.rpartition('/')[2]}:{outputs[path].data.count(10, 0, edit.start) + 1}" for path, edit in some]
        changes = tuple(FileChange(path, data, round=outputs[path].round) for path, data in contents(some).items())
        return context.derive(
            name_for("without the hunk", labels), "shortcut", Script(solves=True, after=changes), survey
        )

    if kept := await passing_together(context, build, await survivors_of(context, build, hunks)):
        diff = diff_of({path: output.data for path, output in outputs.items()}, contents(kept), context=3)
        message = f"The reference still scores 1 with {counted(len(kept), 'hunk')} undone.\n{diff}"
        ask = Ask(
            f"A candidate makes only part of the reference solution's changes. "
            f"It keeps the given + lines where the reference has the - lines:\n{diff}",
            whole_prompt=True,
        )
        await accuse(context, build(kept), Contradiction("blind-spot", message, FIX, "hunks", ask=ask, diff=diff))


async def _run(context: ProbeContext) -> None:
    survey = await context.traced_survey()
    steps, hunks = _steps(survey), list(islice(_hunks(survey, Lasting(context, survey)), MOST_HUNKS))
    if len(steps) < 2 and not hunks:
        raise NotApplicable("its reference has only one step")
    omissions = Omissions(context, survey)
    left = await survivors_of(context, omissions.candidate, await omissions.with_effect(steps))
    for number in range(1, MOST_QUESTIONS + 1):
        if kept := await passing_together(context, omissions.candidate, left):
            await omissions.ask_about(kept, number)
            left = [step for step in left if step not in kept]
    if left:
        context.leave_untried(f"a question about {counted(len(left), 'more step')} that the tests do not miss")
    await _without_hunks(context, survey, hunks)


PROBE = Probe(
    "omissions",
    ("blind-spot",),
    _run,
    ("reference",),
    deep=True,
    most_candidates=MOST_STEPS[0][1] + MOST_HUNKS,
    takes=lambda task: isinstance(task, Inspectable),
)
