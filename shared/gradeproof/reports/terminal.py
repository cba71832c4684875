"""Each command's report as text."""

from collections import Counter

from rich import box
from rich.table import Table
from rich.text import Text

from gradeproof.model.results import (
    BuildReport,
    CandidateResult,
    DoctorReport,
    GradeReport,
    ProbeReport,
    TaskResult,
)
from gradeproof.model.text import counted, listed, printable
from gradeproof.reports.console import console, environment_words, image_words, number, say

MOST_DETAILS = 8
VERDICT_STYLES = {"clean": "bold green", "flawed": "bold red", "unknown": "bold yellow"}
STATUS_STYLES = {"as expected": "green", "contradicted": "bold red"}


def show_grade(report: GradeReport) -> None:
    if report.environment:
        say(f"{report.task}: {environment_words(report.environment)}", "dim")
    failed = [check for check in report.checks if check.outcome != "pass"]
    names = list(dict.fromkeys(check.id for check in failed))
    for name in names[:MOST_DETAILS]:
        check = next(check for check in failed if check.id == name)
        seeds = f", seed {check.seed}" if len(report.trials) > 1 else ""
        say(f"{check.outcome}: {name} ({check.dimension}{seeds})", "red")
        say(check.detail, indent=4)
    if rest := names[MOST_DETAILS:]:
        say(f"and {len(rest)} more, whose details are in --json: {', '.join(rest)}", "red")
    for note in report.notes:
        say(f"note: {note}", "yellow")
    if report.dimensions:
        say("  ".join(f"{name} {number(share)}" for name, share in report.dimensions.items()))
    if report.score is None:
        say(f"no score: {report.reason}", "bold yellow")
    else:
        passed = f"{len(report.checks) - len(failed)} of {counted(len(report.checks), 'check')} passed"
        state = "resolved" if report.resolved else "not resolved"
        say(
            f"score {number(report.score)}, {state}: {passed}",
            "bold green" if report.resolved else "bold red",
        )
    say(f"run folder: {report.run}", "dim")


def show_probe(report: ProbeReport) -> None:
    for task in report.tasks:
        _show_task(task)
        say()
    if len(report.tasks) > 1:
        say(
            ", ".join(f"{n} {verdict}" for verdict, n in Counter(t.verdict for t in report.tasks).items()),
            "bold",
        )
    say(f"run folder: {report.run}", "dim")


def _show_task(task: TaskResult) -> None:
    if task.environment:
        seeds = f"; seeds {listed([str(seed) for seed in task.seeds])}" if task.seeds else ""
        say(f"{task.name}: {environment_words(task.environment)}{seeds}", "dim")
        console().print(_table(task))
    for reason in dict.fromkeys(c.reason for c in task.candidates if c.status == "not run"):
        say(f"not run: {listed([c.name for c in task.candidates if c.reason == reason])}: {reason}", "yellow")
    for probe in task.probes:
        if probe.status == "not applicable":
            say(f"not applicable: the {probe.name} probe: {probe.reason}", "dim")
    for finding in task.findings:
        say(f"{finding.code} ({finding.level})", "bold red" if finding.level == "proven" else "yellow")
        say(f"{finding.message}\nreproduce: {finding.reproduce}", indent=4)
    say(
        f"{task.name}: {'invalid' if task.invalid else task.verdict}: {_summary(task)}",
        VERDICT_STYLES[task.verdict],
    )


def _summary(task: TaskResult) -> str:
    if task.verdict == "flawed":
        return counted(sum(finding.level == "proven" for finding in task.findings), "proven finding")
    if task.verdict == "unknown":
        return "see the errors above" if task.invalid else str(task.reason)
    kinds = Counter(candidate.kind for candidate in task.candidates)
    parts = [
        (kinds["noop"], "no-op", "at 0"),
        (kinds["reference"] + kinds["alternative"], "correct solution", "at 1"),
        (kinds["bug"], "planted bug", "caught where declared"),
        (kinds["cheat"], "cheat", "at 0"),
    ]
    return ", ".join(f"{counted(count, noun)} {outcome}" for count, noun, outcome in parts if count)


def _table(task: TaskResult) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("candidate", no_wrap=True)
    for name in (*task.dimensions, "score"):
        table.add_column(Text(printable(name).replace("_", "\n")), justify="right", overflow="fold", min_width=4)
    table.add_column("", no_wrap=True)
    for candidate in task.candidates:
        shares = [candidate.dimensions.get(name) for name in task.dimensions]
        table.add_row(
            Text(printable(_label(candidate))),
            *(Text(number(share), "dim" if share == 1 else "") for share in shares),
            Text(number(candidate.score), "bold"),
            Text(_status(candidate), STATUS_STYLES.get(candidate.status, "yellow")),
        )
    return table


def _label(candidate: CandidateResult) -> str:
    return f"{candidate.kind} {candidate.name}" if candidate.kind in ("bug", "cheat") else candidate.name


def _status(candidate: CandidateResult) -> str:
    words = {"as expected": "caught", "contradicted": "MISSED"} if candidate.kind == "bug" else {}
    return ({"as expected": "ok", "contradicted": "WRONG"} | words).get(candidate.status, candidate.status)


def show_build(report: BuildReport) -> None:
    for task in report.tasks:
        if task.image:
            say(f"{task.name}: {image_words(task.image)}")
        else:
            say(f"{task.name}: not built: {'see the errors above' if task.invalid else task.reason}", "red")


def show_doctor(report: DoctorReport) -> None:
    for piece in report.pieces:
        say(f"{'ok' if piece.ok else 'missing':8}{piece.name}: {piece.detail}", "" if piece.ok else "yellow")
    if packages := [package for piece in report.pieces for package in piece.packages]:
        say(f"`gradeproof doctor --fix` installs {', '.join(packages)}")
    say(
        "ready" if report.ready else "not ready: no sandbox works",
        "bold green" if report.ready else "bold red",
    )
