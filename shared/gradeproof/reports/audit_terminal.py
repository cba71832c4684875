"""Prints the report of `probe` and `verify` as text, for the terminal: the verdict, what to do next, and then why."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from gradeproof.model.findings import Finding
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.reports.causes import HEADINGS, Cause, causes_of, gaps_of, outlook_of
from gradeproof.reports.claims import STYLES, attack_words, claim_words, evidence_words
from gradeproof.reports.console import VERDICT_STYLES, say, show_run_folder, table
from gradeproof.reports.meanings import fix_of, gist_of, harm_heading, meaning_of
from gradeproof.reports.next_steps import next_steps
from gradeproof.reports.origin import Origin, origin_of
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.questions import parts_of
from gradeproof.reports.sections import Section, by_own_part, headline, sections_of, worst_first
from gradeproof.reports.words import (
    OWN_KINDS,
    figures_of,
    number,
    outside_notes,
    reward_notes,
    status_words,
    text_of,
    title_of,
)
from gradeproof.util.text import counted, listed

STATUS_STYLES = {"as expected": "green", "contradicted": "red"}
TONE_STYLES = {"bad": "red", "unknown": "yellow"}
FEW_TASKS = 12  # A suite of more is told by its causes, and a line for each task.
MOST_LINES, MOST_LEADS = 12, 5
MOST_FIELDS, WIDEST_FIELD = 12, 48


def show_probe(report: ProbeReport, *, verbose: bool = False) -> None:
    """Print an audit. `verbose` unfolds the scores, the leads, what did not apply, and each task of a suite."""
    sections = sections_of(report)
    tasks = {id(section): task for section, task in zip(sections, report.tasks, strict=False)}
    origin, sections = origin_of(Path(report.run)), worst_first(sections)
    causes, printer = causes_of(sections), _Printer(origin, verbose)
    if not sections:
        say("no task to audit")
    elif len(sections) == len(tasks) == 1:
        _show_verdict(only := sections[0])
        _show_steps(sections, causes, origin.word(report.run))
        printer.task(only, tasks[id(only)], alone=True)
        _show_ending(only, verbose=verbose)
    else:
        say(overall := f"{counted(len(sections), 'task')}: {headline(sections)}{outlook_of(causes, sections)}", "bold")
        _show_steps(sections, causes, origin.word(report.run))
        printer.suite(sections, causes, tasks)
        say(f"\n{overall}", "bold")
    if report.unfinished:
        names = listed(report.unfinished)
        say(f"interrupted: {counted(len(report.unfinished), 'task')} got no verdict: {names}", "yellow")
    show_run_folder(report.run)


def _style_of(section: Section) -> str:
    is_lesser = section.in_baseline or section.own_part
    return TONE_STYLES.get(section.tone, "") if is_lesser else VERDICT_STYLES.get(section.verdict, "bold red")


def _show_verdict(section: Section) -> None:
    known = " (as in the baseline)" if section.in_baseline else ""
    is_invalid = section.verdict == "invalid"
    summary = "see the errors above" if is_invalid else section.summary
    say(f"{section.name}: {section.verdict}{known}: {summary}", _style_of(section))
    if not is_invalid and (rest := (section.obstacle or "").partition("\n")[2]):
        say(rest, indent=4)


def _show_ending(section: Section, *, verbose: bool) -> None:
    """Repeat a verdict, whose first line may have scrolled away. A clean one ends with what it rests on."""
    if section.verdict == "clean" and section.coverage:
        say(f"\n{section.name}: clean: {', '.join(section.coverage.checked)}", "dim")
    elif section.found.faults or section.found.questions:
        say(f"\n{section.name}: {section.verdict}: {section.summary}", _style_of(section))
    if section.rows and not verbose:
        say("--verbose shows the scores, the leads in full, and what did not apply", "dim")


def _show_steps(sections: Sequence[Section], causes: Sequence[Cause], run: str) -> None:
    steps = next_steps(sections, causes, run)
    _heading("What to do next", steps)
    for place, step in enumerate(steps, 1):
        say(f"{place}. {step.action} {step.detail}".rstrip(), indent=1)
        if step.command:
            say(step.command, "bold", indent=6)


def _heading(text: str, content: object = True) -> None:
    if content:
        say(f"\n{text}", "bold")


def _show_list(heading: str, items: Sequence[str], style: str = "") -> None:
    _heading(heading, items)
    for item in items:
        say(f"- {item}", style, indent=1)


class _Printer:
    def __init__(self, origin: Origin, verbose: bool) -> None:
        self._origin, self._verbose = origin, verbose

    def suite(self, sections: Sequence[Section], causes: Sequence[Cause], tasks: dict[int, TaskResult]) -> None:
        for standing, some in groupby(causes, lambda cause: cause.standing):
            if standing in ("fault", "question", "harness"):
                _heading(HEADINGS[standing][0] + ", which count only under --strict" * (standing == "harness"))
                self._causes(some)
        _heading("Tasks", tasks)
        for words, group in by_own_part(sections).items():
            say(f"{len(group):,} flawed {words}", "dim")
        is_small = len(sections) <= FEW_TASKS
        for section in (section for section in sections if id(section) in tasks):
            _show_verdict(section)
            if self._verbose:
                self.task(section, tasks[id(section)], alone=False)
                say()
            for fault in _own_faults(section) if is_small and not self._verbose else ():
                self._finding(section, fault, indent=2)
        common, own = gaps_of(sections)
        lines = [f"in {where}: {gap}" for where, gap in common]
        if is_small or self._verbose:
            lines += [f"in {section.name}: {'; '.join(gaps)}" for section, gaps in own]
        elif own:
            lines.append(f"more in {counted(len(own), 'task')}, which --verbose shows")
        _show_list("Not checked by this audit", lines)

    def _causes(self, causes: Iterable[Cause]) -> None:
        last = ""
        for place, cause in enumerate(causes, 1):
            assert cause.example is not None
            example, names = cause.example, listed([task.name for task in cause.tasks], 8)
            heading = harm_heading(meaning_of(example).harm, is_proven=cause.standing == "fault")
            if cause.standing != "harness" and heading != last:
                say(last := heading, "dim", indent=1)
            style = {"fault": _fault_style(example), "question": "yellow"}.get(cause.standing, "")
            say(f"{place}. {cause.title} ({example.code}), {cause.reach}: {names}", style, 1)
            if example.scope == "harness" or example.shared_by:
                self._text(cause.tasks[0], example)  # No task repeats it.
            elif cause.standing == "fault":
                say(f"fix: {cause.fix}", indent=4)

    def task(self, section: Section, task: TaskResult, *, alone: bool) -> None:
        """Print what follows a task's verdict. In a suite, leave out what that shows once for all tasks."""
        found, verbose = section.found, self._verbose
        faults = found.faults if alone else _own_faults(section)
        claims = [claim_words(claim) for claim in task.claims if not (claim.holds or claim.enforces)]
        notes = [*outside_notes(task.outside), *claims]
        if alone and task.verdict == "clean":
            _show_list("Not checked by this audit", section.gaps)
        _show_requirements(task)
        for place, fault in enumerate(faults, 1):
            say(f"\nFault {place} of {len(faults)}: {gist_of(fault)}", _fault_style(fault))
            self._finding(section, fault)
        for place, question in enumerate(found.questions, 1):
            asked = f"{gist_of(question)}. Is the candidate right or wrong?"
            say(f"\nQuestion {place} of {len(found.questions)}: {asked}", "yellow")
            (self._finding if verbose else self._question)(section, question)
        _show_list("Candidates from outside", notes)
        if task.rewards:
            _show_list("Scores", [*figures_of(task.rewards), *reward_notes(task.rewards)])
        if section.output_map and section.output_map.files:
            _show_map(section)
        if alone and task.verdict != "clean":
            _show_list("Not checked by this audit", section.gaps)
        _show_list("Unlike the task's own settings", section.departures)
        self._lesser(section, alone=alone)
        if verbose:
            _show_tried(section, task)

    def _lesser(self, section: Section, *, alone: bool) -> None:
        found = section.found
        lesser = [*(found.harness if alone else ()), *found.leads, *found.settled]
        _heading("Not counted in the verdict" + " (a lead is a suspicion with no proof)" * bool(found.leads), lesser)
        if self._verbose or section.obstacle:  # A lead may say why there is no verdict.
            for finding in lesser:
                self._finding(section, finding)
            return
        survivors = [lead for lead in found.leads if lead.candidate in section.survivors and not lead.witness]
        others = (finding for finding in lesser if finding not in survivors)
        lines = [f"{title_of(finding)}: {finding.message}".partition("\n")[0] for finding in others]
        if survivors:
            harmless = "small changes to the solution get full marks, and may be harmless"
            lines.append(f"blind-spot ({counted(len(survivors), 'lead')}): {harmless}")
        for line in lines[:MOST_LEADS] + [f"and {len(lines) - MOST_LEADS:,} more"] * (len(lines) > MOST_LEADS):
            say(f"- {line}", indent=1)

    def _finding(self, section: Section, finding: Finding, indent: int = 0) -> None:
        say(title_of(finding), indent=indent)
        self._text(section, finding)

    def _text(self, section: Section, finding: Finding) -> None:
        command = self._origin.shortened(finding.reproduce, section.environment, here=True)
        say(text_of(finding, command, self._origin.place(finding.place)), indent=4)

    def _question(self, section: Section, finding: Finding) -> None:
        assert finding.question is not None
        say(title_of(finding))
        lines = parts_of(finding.question).facts.split("\n")
        if len(lines) > MOST_LINES + 1:  # The last line has the grade.
            lines[MOST_LINES - 1 : -1] = [f"... and {len(lines) - MOST_LINES:,} more lines, which `review` shows"]
        say("\n".join([*lines, f"if it is a fault: {fix_of(finding)}", f"id: {finding.question.id}"]), indent=4)


def _fault_style(fault: Finding) -> str:
    return "bold red" if meaning_of(fault).harm == "shortcut" and not fault.in_baseline else "red"


def _own_faults(section: Section) -> list[Finding]:
    return [fault for fault in section.found.own_faults if fault.scope == "task"]


def _show_requirements(task: TaskResult) -> None:
    requirements = task.requirement_map.requirements if task.requirement_map else ()
    _heading("What the prompt requires", requirements)
    for requirement in requirements:
        say(f"{requirement.status:12}  {' '.join(requirement.quote.split())}", STYLES[requirement.status], indent=1)
        if requirement.evidence:
            say(evidence_words(requirement), "dim", indent=15)


def _show_map(section: Section) -> None:
    assert section.output_map is not None
    _heading(f"What the grader checks in each output ({caption_of(section.output_map)})")
    rows = list(rows_of(section.output_map, MOST_FIELDS, section.found))
    names = [row.name if row.is_file else f"  {row.name}" for row in rows]
    width = min(WIDEST_FIELD, max(map(len, names), default=0))
    for name, row in zip(names, rows, strict=True):
        line = f"{name:{width}}  {row.check:9}  {row.detail}".replace("\n", "\\n").rstrip()
        say(line, TONE_STYLES.get(row.tone, ""), indent=1)


def _show_tried(section: Section, task: TaskResult) -> None:
    seeds = f"; seeds {listed([str(seed) for seed in task.seeds])}" if task.seeds else ""
    where = [f"ran in {section.where}{seeds}"] if section.where else []
    attack = [attack_words(task.attack)] if task.attack else []
    _show_list("What was tried", [*(task.coverage.checked if task.coverage else ()), *attack, *where])
    rows = [
        [
            (row.label, ""),
            *((number(share), "dim" if share == 1 else "") for share in map(result.dimensions.get, task.dimensions)),
            (number(row.score), "bold"),
            (status_words(row.kind, row.status, row.score), STATUS_STYLES.get(row.status, "yellow")),
        ]
        for row, result in zip(section.rows, task.candidates, strict=True)
        # What the probes made themselves gets a row only if it was a surprise.
        if result.kind in OWN_KINDS or row.status != "as expected"
    ]
    if rows:
        table([["candidate"], *(name.split("_") for name in task.dimensions), ["score"], [""]], rows)
    _show_list("Did not apply", section.inapplicable, "dim")
