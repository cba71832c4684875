"""Prints the report of `probe` and `verify` as text, for the terminal."""

from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

from gradeproof.model.findings import COMMON, Finding
from gradeproof.model.output_map import OutputMap
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.reports.causes import FAILING, HEADINGS, causes_of
from gradeproof.reports.claims import STYLES, attack_words, claim_words, evidence_words
from gradeproof.reports.console import VERDICT_STYLES, say, show_run_folder, table
from gradeproof.reports.origin import Origin, origin_of
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.sections import by_own_part, sections_of
from gradeproof.reports.words import (
    OWN_KINDS,
    environment_words,
    figures_of,
    label_of,
    number,
    outside_notes,
    reward_notes,
    status_words,
    summary_of,
    text_of,
    title_of,
)
from gradeproof.util.text import counted, listed

STATUS_STYLES = {"as expected": "green", "contradicted": "bold red"}
MOST_TABLES = 12
MOST_FIELDS, WIDEST_FIELD = 12, 48


def show_probe(report: ProbeReport, *, verbose: bool = False) -> None:
    """Print each task and then, where the reader's eye rests, a suite's causes."""
    origin, shared = origin_of(Path(report.run)), _shared_causes(report)
    elsewhere = {id(finding) for alike in shared for _, finding in alike}
    in_full = len(report.tasks) <= MOST_TABLES
    for task in report.tasks:
        if task.environment and in_full:
            _show_details(task, verbose=verbose)
        own = [finding for finding in task.findings if id(finding) not in elsewhere]
        _show_task(origin, task, own, with_leads=in_full or verbose)
    for (task, first), *rest in shared:
        names = list(dict.fromkeys([task.name, *(each.name for each, _ in rest)]))
        where = (
            f": {listed(names, 8)}" if first.shared_by else f", in {counted(len(names), 'task')}: {listed(names, 200)}"
        )
        _show_finding(origin, task, first, where)
        say()
    for reason, probes in () if in_full else _left_out(report, verbose).items():
        say(f"left out: {', '.join(probes)}, in {counted(max(probes.values()), 'task')}: {reason}", "dim")
    _show_faults(report, origin)
    if questions := sum(finding.is_open_question for task in report.tasks for finding in task.findings):
        say(f"to answer {counted(questions, 'open question')}: gradeproof review {origin.word(report.run)}", "yellow")
    if report.unfinished:
        say(
            f"interrupted: {counted(len(report.unfinished), 'task')} got no verdict: {listed(report.unfinished)}",
            "yellow",
        )
    elif not report.tasks:
        say("no task to audit")
    if len(report.tasks) > 1:
        say(", ".join(f"{n} {verdict}" for verdict, n in Counter(t.verdict for t in report.tasks).items()), "bold")
    show_run_folder(report.run)


def _show_faults(report: ProbeReport, origin: Origin) -> None:
    if not any(task.verdict == "flawed" and not task.in_baseline for task in report.tasks):
        return
    sections = sections_of(report) if len(report.tasks) > 1 else []
    for standing, causes in groupby((c for c in causes_of(sections) if c.standing in FAILING), lambda c: c.standing):
        say(f"{HEADINGS[standing][0]}:", "bold")
        for place, cause in enumerate(causes, 1):
            names = [each.name for each in cause.tasks]
            where = counted(len(names), "task") if standing == "shared" else listed(names, 8)
            say(f"{place}. {cause.title} ({cause.code}): {where}", "red")
            say(cause.fix, indent=3)
    for words, some in by_own_part(sections).items():
        say(f"{len(some):,} flawed {words}: {listed([each.name for each in some], 8)}")
    say(f"to keep the findings as regression tests: gradeproof pin {origin.word(report.run)}", "dim")


def _left_out(report: ProbeReport, verbose: bool) -> dict[str | None, Counter[str]]:
    reasons = defaultdict[str | None, Counter[str]](Counter)
    for probe in (probe for task in report.tasks for probe in task.probes):
        if (probe.status == "not run" or (verbose and probe.status == "not applicable")) and not probe.tried:
            reasons[probe.reason][probe.name] += 1
    return reasons


def _shared_causes(report: ProbeReport) -> list[list[tuple[TaskResult, Finding]]]:
    """Return the groups of findings that several tasks share, each finding with its task."""
    alike = defaultdict(list)
    for task in report.tasks:
        for finding in task.findings:
            cause = (finding.fix,) if finding.scope == "harness" or finding.shared_by else finding.message
            alike[finding.code, finding.level, finding.scope, finding.accepted, cause].append((task, finding))
    return [group for (_, _, scope, *_), group in alike.items() if scope == "harness" or len(group) >= COMMON]


def _show_details(task: TaskResult, *, verbose: bool) -> None:
    assert task.environment
    seeds = f"; seeds {listed([str(seed) for seed in task.seeds])}" if task.seeds else ""
    say(f"{task.name}: {environment_words(task.environment)}{seeds}", "dim")
    for figure in figures_of(task.rewards) if task.rewards else ():
        say(figure, "bold")
    for note in reward_notes(task.rewards):
        say(note, "dim")
    if task.attack:
        say(attack_words(task.attack), "dim")
    if task.requirement_map and task.requirement_map.requirements:
        say("\nwhat the prompt requires", "bold")
        for requirement in task.requirement_map.requirements:
            say(f"{requirement.status:12}  {' '.join(requirement.quote.split())}", STYLES[requirement.status], indent=1)
            if requirement.evidence:
                say(evidence_words(requirement), "dim", indent=15)
    if task.candidates:
        _show_table(task)
    if task.output_map:
        _show_map(task.output_map)
    for status in ("not run", "not applicable") if verbose else ("not run",):
        for reason in dict.fromkeys(probe.reason for probe in task.probes if probe.status == status):
            names = [probe.name for probe in task.probes if (probe.status, probe.reason) == (status, reason)]
            say(f"{status}: {', '.join(names)}: {reason}", "yellow" if status == "not run" else "dim")


def _show_task(origin: Origin, task: TaskResult, findings: list[Finding], *, with_leads: bool) -> None:
    for what in task.untried:
        say(f"untried: {what}", "yellow")
    survivors = [each for each in findings if each.code == "blind-spot" and each.is_open_lead and not each.witness]
    # Among many tasks, leads would bury the proofs.
    shown = [f for f in findings if f.level == "proven" or (with_leads and (f.is_open_lead or f.is_open_question))]
    shown = [finding for finding in shown if finding not in survivors]
    for finding in shown:
        _show_finding(origin, task, finding)
    if survivors and with_leads:
        say(f"blind-spot ({counted(len(survivors), 'lead')}): mutants with full marks and no witness", "yellow")
        say("\n".join(finding.diff or "" for finding in survivors), indent=4)
    failed = (claim for claim in task.claims if with_leads and not (claim.holds or claim.enforces))
    for note in (*outside_notes(task.outside), *map(claim_words, failed)):
        say(note)
    known = " (as in the baseline)" if task.in_baseline else ""
    verdict, summary = ("invalid", "see the errors above") if task.invalid else (task.verdict, summary_of(task))
    say(f"{task.name}: {verdict}{known}: {summary}", VERDICT_STYLES.get(task.verdict, "bold red"))
    if with_leads or shown:
        say()


def _show_finding(origin: Origin, task: TaskResult, finding: Finding, where: str = "") -> None:
    counts = (finding.level, finding.scope) == ("proven", "task") and not (finding.accepted or finding.in_baseline)
    say(title_of(finding) + where, "bold red" if counts else "yellow")
    say(text_of(finding, origin.shortened(finding.reproduce, task.environment, here=True)), indent=4)


def _show_table(task: TaskResult) -> None:
    rows = [
        [
            (label_of(candidate.name, candidate.kind), ""),
            *((number(share), "dim" if share == 1 else "") for share in map(candidate.dimensions.get, task.dimensions)),
            (number(candidate.score), "bold"),
            (
                status_words(candidate.kind, candidate.status, candidate.score),
                STATUS_STYLES.get(candidate.status, "yellow"),
            ),
        ]
        for candidate in task.candidates
        # What the probes made themselves gets a row only if it was a surprise. The map has the changed outputs.
        if candidate.kind in OWN_KINDS or candidate.status not in ("as expected", *_mapped(task, candidate.kind))
    ]
    table([["candidate"], *(name.split("_") for name in task.dimensions), ["score"], [""]], rows)


def _mapped(task: TaskResult, kind: str) -> tuple[str, ...]:
    return ("lead",) if task.output_map and kind == "corruption" else ()


def _show_map(found: OutputMap) -> None:
    say(f"what the grader checks ({caption_of(found)})", "bold")
    rows = list(rows_of(found, MOST_FIELDS))
    names = [row.name if row.is_file else f"  {row.name}" for row in rows]
    width = min(WIDEST_FIELD, max(map(len, names), default=0))
    for name, row in zip(names, rows, strict=True):
        line = f"{name:{width}}  {row.check:9}  {row.detail}".replace("\n", "\\n").rstrip()
        say(line, "yellow" if row.is_weak else "", indent=1)
    say()
