"""Each command's report as text. Whatever a task or a candidate wrote is shown as text, never as markup."""

import sys
import textwrap
from collections import Counter

from rich import box
from rich.console import Console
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
from gradeproof.model.task import Environment, Image
from gradeproof.model.text import counted, listed, printable

MOST_DETAILS = 8
VERDICT_STYLES = {"clean": "bold green", "flawed": "bold red", "unknown": "bold yellow"}
STATUS_STYLES = {"as expected": "green", "contradicted": "bold red"}


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 240)


def _say(text: str = "", style: str = "", indent: int = 0) -> None:
    _console().print(Text(textwrap.indent(printable(text), " " * indent), style), soft_wrap=True)


def _number(value: float | None) -> str:
    """Only 0 and 1 themselves are shown as 0.00 and 1.00."""
    if value is None:
        return "-"
    return f"{value if value in (0, 1) else min(max(value, 0.01), 0.99):.2f}"


def _image(image: Image) -> str:
    swapped = "".join(f", {new} standing in for {old}" for old, new in image.substituted.items())
    return f"{image.name} on {image.base} ({image.base_digest[:19]}){swapped}"


def _where(environment: Environment) -> str:
    if environment.image:
        return f"{environment.sandbox}, image {_image(environment.image)}"
    return f"{environment.sandbox}, unpinned: this machine's system folders stand in for the task's image"


def show_grade(report: GradeReport) -> None:
    if report.environment:
        _say(f"{report.task}: {_where(report.environment)}", "dim")
    failed = [check for check in report.checks if check.outcome != "pass"]
    names = list(dict.fromkeys(check.id for check in failed))
    for name in names[:MOST_DETAILS]:
        check = next(check for check in failed if check.id == name)
        seeds = f", seed {check.seed}" if len(report.trials) > 1 else ""
        _say(f"{check.outcome}: {name} ({check.dimension}{seeds})", "red")
        _say(check.detail, indent=4)
    if rest := names[MOST_DETAILS:]:
        _say(f"and {len(rest)} more, whose details are in --json: {', '.join(rest)}", "red")
    for note in report.notes:
        _say(f"note: {note}", "yellow")
    if report.dimensions:
        _say("  ".join(f"{name} {_number(share)}" for name, share in report.dimensions.items()))
    if report.score is None:
        _say(f"no score: {report.reason}", "bold yellow")
    else:
        passed = f"{len(report.checks) - len(failed)} of {counted(len(report.checks), 'check')} passed"
        state = "resolved" if report.resolved else "not resolved"
        _say(
            f"score {_number(report.score)}, {state}: {passed}",
            "bold green" if report.resolved else "bold red",
        )
    _say(f"run folder: {report.run}", "dim")


def show_probe(report: ProbeReport) -> None:
    for task in report.tasks:
        _show_task(task)
        _say()
    if len(report.tasks) > 1:
        _say(
            ", ".join(f"{n} {verdict}" for verdict, n in Counter(t.verdict for t in report.tasks).items()),
            "bold",
        )
    _say(f"run folder: {report.run}", "dim")


def _show_task(task: TaskResult) -> None:
    if task.environment:
        seeds = f"; seeds {listed([str(seed) for seed in task.seeds])}" if task.seeds else ""
        _say(f"{task.name}: {_where(task.environment)}{seeds}", "dim")
        _console().print(_table(task))
    for reason in dict.fromkeys(c.reason for c in task.candidates if c.status == "not run"):
        _say(f"not run: {listed([c.name for c in task.candidates if c.reason == reason])}: {reason}", "yellow")
    for probe in task.probes:
        if probe.status == "not applicable":
            _say(f"not applicable: the {probe.name} probe: {probe.reason}", "dim")
    for finding in task.findings:
        _say(f"{finding.code} ({finding.level})", "bold red" if finding.level == "proven" else "yellow")
        _say(f"{finding.message}\nreproduce: {finding.reproduce}", indent=4)
    _say(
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
            *(Text(_number(share), "dim" if share == 1 else "") for share in shares),
            Text(_number(candidate.score), "bold"),
            Text(_status(candidate), STATUS_STYLES.get(candidate.status, "yellow")),
        )
    return table


def _label(candidate: CandidateResult) -> str:
    return f"bug {candidate.name}" if candidate.kind == "bug" else candidate.name


def _status(candidate: CandidateResult) -> str:
    words = {"as expected": "caught", "contradicted": "MISSED"} if candidate.kind == "bug" else {}
    return ({"as expected": "ok", "contradicted": "WRONG"} | words).get(candidate.status, candidate.status)


def show_build(report: BuildReport) -> None:
    for task in report.tasks:
        if task.image:
            _say(f"{task.name}: {_image(task.image)}")
        else:
            _say(f"{task.name}: not built: {'see the errors above' if task.invalid else task.reason}", "red")


def show_doctor(report: DoctorReport) -> None:
    for piece in report.pieces:
        _say(f"{'ok' if piece.ok else 'missing':8}{piece.name}: {piece.detail}", "" if piece.ok else "yellow")
    if packages := [package for piece in report.pieces for package in piece.packages]:
        _say(f"`gradeproof doctor --fix` installs {', '.join(packages)}")
    _say(
        "ready" if report.ready else "not ready: no sandbox works",
        "bold green" if report.ready else "bold red",
    )
