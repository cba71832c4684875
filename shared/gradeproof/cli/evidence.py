"""The commands `observe`, `recheck` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD
from gradeproof.cli.options import BaseImages, Json, NoCache, Out, Sandbox, SandboxName, finish, substitutes_in
from gradeproof.reports.progress import Progress

STATUSES = {"allowed": GOOD, "consistent": GOOD, "violated": BAD, "altered": BAD, "unknown": COULD_NOT_TELL}
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Tasks = Annotated[list[str] | None, typer.Option("--task", metavar="PATH", help="Where its tasks are now. Repeatable.")]

export = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Write a run or a task in another format.")


def observe(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    workspace: Annotated[Path, typer.Option(metavar="DIR", help="The command works on a copy of it.")],
    policy: Annotated[Path, typer.Option(metavar="FILE", help="What the command may do.")],
    seconds: Annotated[float, typer.Option(metavar="N", help="The cap on its time.")] = 120,
    sandbox: Sandbox = SandboxName.auto,
    base_images: BaseImages = None,
    out: Out = None,
    no_cache: NoCache = False,
    as_json: Json = False,
) -> None:
    """Trace a command in a sandbox, and judge what it did."""
    from gradeproof.commands import observe as observing
    from gradeproof.reports.evidence import show_observe

    with Progress() as progress:
        report = observing.observe(
            command,
            workspace=workspace,
            policy=policy,
            seconds=seconds,
            sandbox=sandbox.value,
            base_images=substitutes_in(base_images),
            out=out,
            progress=progress,
        )
    finish(report, show_observe, as_json, STATUSES[report.verdict])


def recheck(run: Run, tasks: Tasks = None, as_json: Json = False) -> None:
    """Check a stored run against its evidence, and judge it again."""
    from gradeproof.commands import recheck as rechecking
    from gradeproof.reports.evidence import show_recheck

    report = rechecking.recheck(run, tasks=tasks or ())
    finish(report, show_recheck, as_json, STATUSES[report.verdict])


@export.command()
def otel(
    run: Run,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: otel.jsonl in the run.")] = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="An OTLP/HTTP endpoint, in place of a file.")
    ] = None,
    include_bodies: Annotated[bool, typer.Option("--include-bodies", help="Do not redact prompts and bodies.")] = False,
    tasks: Tasks = None,
    as_json: Json = False,
) -> None:
    """As OpenTelemetry spans, once it has passed recheck."""
    from gradeproof.commands.export_otel import export_otel
    from gradeproof.model.evidence import RecheckReport
    from gradeproof.reports.evidence import show_export

    report = export_otel(run, out, endpoint, bodies=include_bodies, tasks=tasks or ())
    finish(report, show_export, as_json, STATUSES[report.verdict] if isinstance(report, RecheckReport) else GOOD)


@export.command()
def harbor(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A native task's folder, or a built-in task's name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new task's folder.")],
    base_images: BaseImages = None,
    as_json: Json = False,
) -> None:
    """A task whose candidate is a program, as a Harbor task with the same grader."""
    from gradeproof.commands.export_harbor import export_harbor
    from gradeproof.reports.terminal import show_exported

    with Progress() as progress:
        report = export_harbor(task, out, substitutes_in(base_images), progress)
    finish(report, show_exported, as_json, GOOD)
