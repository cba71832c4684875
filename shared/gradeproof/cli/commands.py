"""The commands. Each imports what it needs when it runs, so that `--help` stays quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gradeproof.cli.evidence import export, observe, recheck
from gradeproof.cli.examine import probe, verify
from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, complain, worst
from gradeproof.cli.options import (
    AllowEnv,
    BaseImages,
    Jobs,
    Json,
    Network,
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


app.command()(probe)
app.command()(verify)


@app.command()
def grade(
    task: Annotated[
        str, typer.Argument(metavar="TASK", help="A task's folder, a built-in task's name, or FILE/TASK_ID for a row.")
    ],
    candidate: Annotated[
        Path,
        typer.Argument(
            metavar="CANDIDATE", help="A folder; for a function task also a .py file or a reply.", readable=False
        ),
    ],
    witness: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also try this witness.json on it.", readable=False)
    ] = None,
    network: Network = None,
    allow_env: AllowEnv = None,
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
            task,
            candidate,
            progress=progress,
            witness=witness,
            network=network,
            allow_env=allow_env or (),
            **trial_options(seeds, sandbox, base_images, jobs, out),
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
    network: Network = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Run each step of the Dockerfile again.")] = False,
    as_json: Json = False,
) -> None:
    """Build each task's image, and the observer image under it."""
    from gradeproof.audit import building
    from gradeproof.reports.terminal import show_build

    with Progress() as progress:
        report = building.build(paths, substitutes_in(base_images), afresh=no_cache, network=network, progress=progress)
    for task in report.tasks:
        if task.invalid:
            complain(str(task.reason))
    statuses = (GOOD if task.image else WRONG_USE if task.invalid else COULD_NOT_TELL for task in report.tasks)
    finish(report, show_build, as_json, worst(statuses))


@app.command()
def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False, as_json: Json = False
) -> None:
    """Remove the images that gradeproof built, and their unpacked copies."""
    from gradeproof.images import pruning
    from gradeproof.reports.terminal import show_prune

    finish(pruning.prune(dry_run=dry_run), show_prune, as_json, GOOD)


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
