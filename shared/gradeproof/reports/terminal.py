"""The reports of the smaller commands as text."""

import shlex
import sys

from gradeproof.model.published import PublishReport
from gradeproof.model.results import (
    AffectedReport,
    BuildReport,
    DoctorReport,
    ExportedTask,
    GradeReport,
    NewTask,
    PruneReport,
)
from gradeproof.reports.console import say, show_run_folder
from gradeproof.reports.words import environment_words, image_words, number
from gradeproof.util.text import counted

MOST_DETAILS = 8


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
    if report.witness and (seen := report.witness.seen):
        say(f"the witness holds. {seen.claim}:", "bold red")
        say(f"input    {seen.input}\nexpected {seen.expected}\ngot      {seen.got}", indent=4)
    elif report.witness:
        say(f"the witness does not hold: {report.witness.reason}", "yellow")
    show_run_folder(report.run)


def show_build(report: BuildReport) -> None:
    for task in report.tasks:
        if task.image:
            say(f"{task.name}: {image_words(task.image)}")
        else:
            say(f"{task.name}: not built: {'see the errors above' if task.invalid else task.reason}", "red")


def show_exported(report: ExportedTask) -> None:
    say(f"{report.task} is now a Harbor task on {report.base}, in {report.path}")


def show_new(report: NewTask) -> None:
    say(f"{report.path} is a new {report.kind} task: {', '.join(report.files)}")
    say(f"next: gradeproof probe {shlex.quote(report.path)}", "bold")


def show_affected(report: AffectedReport) -> None:
    for task in report.tasks:
        say(task.path)
    print(f"{counted(len(report.tasks), 'task')} affected", file=sys.stderr)


def show_matrix(report: AffectedReport) -> None:
    print(report.matrix.to_json(indent=None), end="")


def show_publish(report: PublishReport) -> None:
    for refusal in report.refusals:
        say(f"{refusal.name}: refused: {refusal.reason}", "red")
    for image in report.images:
        say(f"{image.name}: {image.state}: {image.repository}:{image.tag}" + f"@{image.digest}" * bool(image.digest))
    say(f"the digests are in {report.lock}" if report.lock else "nothing was pushed or recorded", "bold")


def show_prune(report: PruneReport) -> None:
    for name in report.in_use:
        say(f"still in use: {name}", "yellow")
    copies = counted(len(report.unpacked), "unpacked copy", "unpacked copies")
    results = f"{counted(report.entries, 'cached result')} ({report.bytes / (1 << 20):,.0f} MiB)"
    things = f"{results}, {counted(len(report.images), 'image')} and {copies}"
    say(f"{'would remove' if report.dry_run else 'removed'} {things}")


def show_doctor(report: DoctorReport) -> None:
    for piece in report.pieces:
        say(f"{'ok' if piece.ok else 'missing':8}{piece.name}: {piece.detail}", "" if piece.ok else "yellow")
    if packages := [package for piece in report.pieces for package in piece.packages]:
        say(f"`gradeproof doctor --fix` installs {', '.join(packages)}")
    say(
        "ready" if report.ready else "not ready: no sandbox works",
        "bold green" if report.ready else "bold red",
    )
