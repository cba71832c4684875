"""The commands. Each imports what it needs when it runs, so that `--help` stays quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gradeproof.cli.evidence import export, observe, recheck
from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, complain, worst
from gradeproof.cli.options import (
    BaseImages,
    Jobs,
    Json,
    NoCache,
    Out,
    Paths,
    Sandbox,
    SandboxName,
    Seeds,
    finish,
    substitutes_in,
    trial_options,
)
from gradeproof.cli.run import run
from gradeproof.reports.progress import Progress

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gradeproof {version('gradeproof')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Shows whether a task's grader can be trusted.

    Exit status: 0 clean, resolved or allowed; 1 proven findings, not resolved or violated; 2 wrong use or an invalid
    task; 3 could not tell.
    """


@app.command()
def probe(
    paths: Paths,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Just the probes that can give this finding.")
    ] = None,
    no_fork: Annotated[bool, typer.Option("--no-fork", help="Start a new interpreter for planted bugs too.")] = False,
    seeds: Seeds = None,
    sandbox: Sandbox = SandboxName.auto,
    base_images: BaseImages = None,
    jobs: Jobs = None,
    out: Out = None,
    no_cache: NoCache = False,
    as_json: Json = False,
) -> None:
    """Try each grader on candidates whose right grade is known."""
    from gradeproof.audit import probing
    from gradeproof.reports.terminal import show_probe

    with Progress() as progress:
        options = trial_options(seeds, sandbox, base_images, jobs, out)
        report = probing.probe(*paths, only=only or (), fork=not no_fork, progress=progress, **options)
    for task in report.tasks:
        if task.invalid:
            complain(str(task.reason))
    statuses = {"clean": GOOD, "flawed": BAD, "unknown": COULD_NOT_TELL}
    finish(
        report,
        show_probe,
        as_json,
        worst(WRONG_USE if t.invalid else statuses[t.verdict] for t in report.tasks),
    )


@app.command()
def grade(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task's folder, or a built-in task's name.")],
    candidate: Annotated[
        Path,
        typer.Argument(
            metavar="CANDIDATE", help="A folder; for a function task also a .py file or a reply.", readable=False
        ),
    ],
    seeds: Seeds = None,
    sandbox: Sandbox = SandboxName.auto,
    base_images: BaseImages = None,
    jobs: Jobs = None,
    out: Out = None,
    no_cache: NoCache = False,
    as_json: Json = False,
) -> None:
    """Grade one candidate."""
    from gradeproof.audit import grading
    from gradeproof.reports.terminal import show_grade

    with Progress() as progress:
        report = grading.grade(
            task, candidate, progress=progress, **trial_options(seeds, sandbox, base_images, jobs, out)
        )
    finish(
        report,
        show_grade,
        as_json,
        COULD_NOT_TELL if report.score is None else GOOD if report.resolved else BAD,
    )


app.command()(run)
app.command()(observe)
app.command()(recheck)
app.add_typer(export, name="export")


@app.command()
def build(
    paths: Paths,
    base_images: BaseImages = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Run each step of the Dockerfile again.")] = False,
    as_json: Json = False,
) -> None:
    """Build each task's image, and the observer image under it."""
    from gradeproof.audit import building
    from gradeproof.reports.terminal import show_build

    with Progress() as progress:
        report = building.build(paths, substitutes_in(base_images), afresh=no_cache, progress=progress)
    for task in report.tasks:
        if task.invalid:
            complain(str(task.reason))
    statuses = (GOOD if task.image else WRONG_USE if task.invalid else COULD_NOT_TELL for task in report.tasks)
    finish(report, show_build, as_json, worst(statuses))


@app.command()
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Install the system packages that are missing.")] = False,
    as_json: Json = False,
) -> None:
    """Say what this machine lacks."""
    from gradeproof.doctor.diagnosis import diagnose
    from gradeproof.doctor.install import install
    from gradeproof.reports.terminal import show_doctor

    def agrees() -> bool:
        return not sys.stdin.isatty() or typer.confirm("Go ahead?", default=True, err=True)

    report = diagnose()
    packages = [package for piece in report.pieces for package in piece.packages]
    if fix and packages and install(packages, lambda text: print(text, file=sys.stderr), agrees):
        report = diagnose()
    finish(report, show_doctor, as_json, GOOD if report.ready else COULD_NOT_TELL)
