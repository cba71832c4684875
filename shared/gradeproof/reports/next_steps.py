"""Says what to do after an audit, the most urgent first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradeproof.model.findings import Finding
from gradeproof.reports.causes import Cause
from gradeproof.reports.meanings import fix_of, gist_of
from gradeproof.reports.sections import Section
from gradeproof.reports.words import OWN_KINDS
from gradeproof.util.text import counted, listed

WITHOUT_PIN = ("needs-network", "flaky", "dead-check")


class Step(NamedTuple):
    action: str
    detail: str = ""  # It may quote a task. Code is in backticks.
    command: str = ""
    asks: bool = False  # It is the step that answers the questions.


HARNESS = Step(
    "Run the tests outside the agent's container, if you can.",
    "Until then, even a clean task can be cheated through the harness that runs it. Only `--strict` counts that.",
)


def next_steps(sections: Sequence[Section], causes: Sequence[Cause], run: str) -> list[Step]:
    """Return the steps for these tasks and their causes. `run` is the run folder, as a word of a command."""
    if not any(section.is_audit for section in sections):
        return []
    folder, faults = run if "/" in run else f"./{run}", [cause for cause in causes if cause.standing == "fault"]
    steps = list(_fixes(faults, alone=len(sections) == 1))
    if blocked := [section.name for section in sections if section.obstacle and not section.in_baseline]:
        which = f"{counted(len(blocked), 'task')} got no verdict: {listed(blocked, 3)}." * (len(sections) > 1)
        steps.append(Step("Remove what stopped the audit, and run it again.", which))
    if questions := sum(len(section.found.questions) for section in sections):
        detail = "Each asks whether the prompt permits what a candidate did. Then repeat this audit's command."
        steps.append(Step(f"Answer {counted(questions, 'question')}.", detail, f"gradeproof review {folder}", True))
    if any(_can_be_pinned(section, fault) for section in sections for fault in section.found.faults):
        detail = "You can pin before you fix: `gradeproof probe` then fails until the fix is right."
        steps.append(Step("Keep the proven faults as regression tests.", detail, f"gradeproof pin {folder}"))
    steps = steps or list(_if_nothing_fails(sections))
    return [*steps, HARNESS] if any(section.found.harness for section in sections) else steps


def _fixes(faults: Sequence[Cause], *, alone: bool) -> Iterator[Step]:
    if not (faults and (worst := faults[0].example)):
        return
    tasks, seen = faults[0].tasks, worst.message.partition("\n")[0]
    if alone:
        others = len(tasks[0].found.faults) - 1
        action = "Fix the worst fault." if others else "Fix the fault."
        fix, _, code = fix_of(worst).partition("\n")
        yield Step(action, f"{seen} {fix}" if len(code) < 400 else seen, code if len(code) < 400 else "")
    else:
        where = f"in {counted(len(tasks), 'task')}" if tasks[1:] else f"in {tasks[0].name}"
        example = f"In {tasks[0].name}: {seen}" if tasks[1:] else seen
        yield Step(f"Fix the worst fault, {where}: {gist_of(worst)}.", f"{example} {faults[0].fix}")
        others = len(faults) - 1
    if others:
        yield Step(f"Fix {counted(others, 'more proven fault')}, in the order below.")


def _can_be_pinned(section: Section, fault: Finding) -> bool:
    """Return whether a fault has a candidate that its task does not keep already."""
    if fault.in_baseline or fault.code in WITHOUT_PIN:
        return False
    return not any(row.name == fault.candidate and row.kind in OWN_KINDS for row in section.rows)


def _if_nothing_fails(sections: Sequence[Section]) -> Iterator[Step]:
    if any(section.in_baseline for section in sections):
        yield Step("Nothing is new since the baseline.", "What that run had still stands.")
    if leads := sum(len(section.found.leads) for section in sections):
        yield Step(f"Read {counted(leads, 'lead')}.", "A lead has no proof, and may still be a fault.")
    if any(section.coverage and section.coverage.not_selected for section in sections):
        yield Step("Look deeper.", "`gradeproof verify`, with no `--only`, also tries what this run left out.")
    elif not all(section.requirement_map for section in sections):
        yield Step("For more assurance, let a model attack.", "Add `--model NAME --base-url URL` to `verify`.")
    else:
        yield Step("No task needs a fix.", "Run the audit again whenever a task changes.")
