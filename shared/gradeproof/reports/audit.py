"""Prints the results of `probe` and `verify` as text: a table and a verdict for each task, with its findings."""

from collections import Counter, defaultdict

from gradeproof.model.findings import Finding
from gradeproof.model.reports import Plan
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.reports.console import say, show_run_folder, table
from gradeproof.reports.words import (
    OWN_KINDS,
    environment_words,
    label_of,
    number,
    status_words,
    summary_of,
    text_of,
    title_of,
)
from gradeproof.util.text import counted, listed

VERDICT_STYLES = {"clean": "bold green", "flawed": "bold red", "unknown": "bold yellow"}
STATUS_STYLES = {"as expected": "green", "contradicted": "bold red"}
MOST_TABLES = 12
# This many tasks with a finding of one cause make it the suite's, and it is shown once.
COMMON = 3


def show_probe(report: ProbeReport) -> None:
    shared = _shared_causes(report)
    elsewhere = {id(finding) for alike in shared for _, finding in alike}
    for task in report.tasks:
        own = [finding for finding in task.findings if id(finding) not in elsewhere]
        _show_task(task, own, in_full=len(report.tasks) <= MOST_TABLES)
    for (name, first), *rest in shared:
        names = list(dict.fromkeys([name, *(name for name, _ in rest)]))
        _show_finding(first, f", in {counted(len(names), 'task')}: {listed(names, 200)}")
        say()
    if len(report.tasks) > MOST_TABLES:
        for reason, probes in _left_out(report).items():
            say(f"left out: {', '.join(probes)}, in {counted(max(probes.values()), 'task')}: {reason}", "dim")
    if not report.tasks:
        say("no task to audit")
    if len(report.tasks) > 1:
        say(", ".join(f"{n} {verdict}" for verdict, n in Counter(t.verdict for t in report.tasks).items()), "bold")
    show_run_folder(report.run)


def show_plan(plan: Plan) -> None:
    for task in plan.tasks:
        say(
            f"{task.name}: {task.reason or f'{task.trials:,} to {task.at_most:,} trials'}",
            "yellow" if task.reason else "",
        )
    say(f"{counted(len(plan.tasks), 'task')}: {counted(plan.trials, 'trial')} of their own candidates", "bold")
    say(f"and at most {plan.at_most - plan.trials:,} that the probes make, apart from mutants and confirmations")


def _left_out(report: ProbeReport) -> dict[str | None, Counter[str]]:
    reasons = defaultdict[str | None, Counter[str]](Counter)
    for probe in (probe for task in report.tasks for probe in task.probes):
        if probe.status in ("not applicable", "not run") and not probe.tried:
            reasons[probe.reason][probe.name] += 1
    return reasons


def _shared_causes(report: ProbeReport) -> list[list[tuple[str, Finding]]]:
    """Return the groups of findings that several tasks share, each finding with its task's name."""
    alike = defaultdict(list)
    for task in report.tasks:
        for finding in task.findings:
            cause = finding.fix if finding.scope == "harness" else finding.message
            alike[finding.code, finding.level, finding.scope, finding.accepted, cause].append((task.name, finding))
    return [group for (_, _, scope, *_), group in alike.items() if scope == "harness" or len(group) >= COMMON]


def _show_task(task: TaskResult, findings: list[Finding], *, in_full: bool) -> None:
    if task.environment and in_full:
        seeds = f"; seeds {listed([str(seed) for seed in task.seeds])}" if task.seeds else ""
        say(f"{task.name}: {environment_words(task.environment)}{seeds}", "dim")
        _show_table(task)
        for status in ("not run", "not applicable"):
            for reason in dict.fromkeys(probe.reason for probe in task.probes if probe.status == status):
                names = [probe.name for probe in task.probes if (probe.status, probe.reason) == (status, reason)]
                say(f"{status}: {', '.join(names)}: {reason}", "yellow" if status == "not run" else "dim")
    for what in task.untried:
        say(f"untried: {what}", "yellow")
    survivors = [each for each in findings if each.code == "blind-spot" and not each.witness]
    for finding in (each for each in findings if each not in survivors):
        _show_finding(finding)
    if survivors and in_full:
        say(f"blind-spot ({counted(len(survivors), 'lead')}): mutants with full marks and no witness", "yellow")
        say("\n".join(finding.diff or "" for finding in survivors), indent=4)
    known = " (as in the baseline)" if task.in_baseline else ""
    verdict, summary = ("invalid", "see the errors above") if task.invalid else (task.verdict, summary_of(task))
    say(f"{task.name}: {verdict}{known}: {summary}", VERDICT_STYLES[task.verdict])
    if in_full or findings:
        say()


def _show_finding(finding: Finding, where: str = "") -> None:
    counts = (finding.level, finding.scope) == ("proven", "task") and not (finding.accepted or finding.in_baseline)
    say(title_of(finding) + where, "bold red" if counts else "yellow")
    say(text_of(finding), indent=4)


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
        # What the probes made themselves gets a row only if it was a surprise.
        if candidate.kind in OWN_KINDS or candidate.status != "as expected"
    ]
    table([["candidate"], *(name.split("_") for name in task.dimensions), ["score"], [""]], rows)
