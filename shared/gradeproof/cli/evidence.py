"""The commands `observe`, `recheck` and `export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gradeproof.audit.runs.options import ObserveOptions
from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, Ending
from gradeproof.cli.options import Unused, flags_of, with_flags

STATUSES = {"allowed": GOOD, "consistent": GOOD, "violated": BAD, "altered": BAD, "unknown": COULD_NOT_TELL}
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Tasks = Annotated[
    list[str] | None,
    typer.Option("--task", metavar="PATH", help="Where the run's tasks are, if they have moved. Repeatable."),
]

export = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Write a run or a task in another format.")


@with_flags(*flags_of(ObserveOptions))
def observe(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The command to trace.")],
    workspace: Annotated[Path, typer.Option(metavar="DIR", help="The command works on a copy of this folder.")],
    policy: Annotated[Path, typer.Option(metavar="FILE", help="A TOML file that says what the command may do.")],
    seconds: Annotated[float, typer.Option(metavar="N", help="The command's time limit.")] = 120,
    no_cache: Unused = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Trace a command in a sandbox, and judge what it did by a policy."""
    from gradeproof.commands.observe import observe
    from gradeproof.reports.terminal import show_observe

    report = observe(command, workspace=workspace, policy=policy, seconds=seconds, **options)
    return Ending(report, show_observe, STATUSES[report.verdict])


@with_flags()
def recheck(run: Run, tasks: Tasks = None) -> Ending:
    """Check a stored run against its evidence, and judge each trial again."""
    from gradeproof.commands.recheck import recheck
    from gradeproof.reports.terminal import show_recheck

    report = recheck(run, tasks=tasks or ())
    return Ending(report, show_recheck, STATUSES[report.verdict])


@export.command()
@with_flags()
def otel(
    run: Run,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: otel.jsonl in the run folder.")] = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Send the spans to this OTLP/HTTP endpoint.")
    ] = None,
    include_bodies: Annotated[bool, typer.Option("--include-bodies", help="Do not redact prompts and bodies.")] = False,
    tasks: Tasks = None,
) -> Ending:
    """Export a run as OpenTelemetry spans, if it passes recheck."""
    from gradeproof.commands.export import export_otel
    from gradeproof.model.evidence import RecheckReport
    from gradeproof.reports.terminal import show_export

    report = export_otel(run, out, endpoint, bodies=include_bodies, tasks=tasks or ())
    return Ending(report, show_export, STATUSES[report.verdict] if isinstance(report, RecheckReport) else GOOD)


@export.command()
@with_flags("base_images")
def harbor(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A native task's folder, or a built-in task's name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new task's folder.")],
    *,
    options: dict[str, Any],
) -> Ending:
    """Export a task whose candidate is a program as a Harbor task with the same grader."""
    from gradeproof.commands.export import export_harbor
    from gradeproof.reports.terminal import show_exported

    return Ending(export_harbor(task, out, options.get("base_images", {}), options["progress"]), show_exported)
