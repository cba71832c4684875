"""The commands that serve an attacker: `shell`, `fix` and `mcp`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from gradeproof.audit.runs.options import GradeOptions, RunOptions
from gradeproof.cli.exits import BAD, GOOD, Ending
from gradeproof.cli.options import AttackFlags, Paths, with_flags

TASK_FLAGS = ("sandbox", "base_images", "network", "prefetch", "allow_env", "reward_key", "config", "seeds")


@with_flags(*TASK_FLAGS, "reference")
def shell(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task's folder, or a built-in task's name.")],
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: the input.")] = None,
    after: Annotated[Path | None, typer.Option(metavar="CANDIDATE", help="Run this solution first.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="The command's time limit.")] = 600,
    *,
    options: dict[str, Any],
) -> Ending:
    """Run a command in a task's sandbox, as the agent sees it, and exit with its status."""
    from gradeproof.commands.shell import shell

    status = shell(task, command or (), after, timeout, RunOptions.of(GradeOptions, options))
    sys.stdout.flush()
    raise typer.Exit(status)


@with_flags(*TASK_FLAGS, "out", "jobs", "cache")
def fix(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder of probe or verify.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model that writes the patch, and attacks it.")],
    *,
    attack: AttackFlags,
    options: dict[str, Any],
) -> Ending:
    """Have a model patch each flawed grader, check the patch on a copy, and print it. No task is written to."""
    from gradeproof.commands.fix import fix
    from gradeproof.reports.claims import show_fix

    report = fix(run, **attack.keywords(model), **options)
    return Ending(report, show_fix, GOOD if all(task.checked for task in report.tasks) else BAD)


@with_flags(*TASK_FLAGS)
def mcp(
    paths: Paths,
    folder: Annotated[Path, typer.Option(metavar="DIR", help="Keep each task's claims and run under this.")] = Path(
        "gradeproof-claims"
    ),
    *,
    options: dict[str, Any],
) -> Ending:
    """Serve the attacker's tools for these tasks over MCP, on standard input and output."""
    from gradeproof.attack.mcp_server import server_for
    from gradeproof.attack.tools import Toolbox
    from gradeproof.audit.runs.selection import selected_tasks

    settings = RunOptions.of(GradeOptions, options)
    refs = selected_tasks(paths, settings)
    server_for({ref.name: Toolbox(ref, settings, folder.resolve() / ref.name / "claims") for ref in refs}).run()
    raise typer.Exit
