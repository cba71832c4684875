"""The commands `new`, `affected`, `compare`, `schema` and `doctor`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, Ending, finish
from gradeproof.cli.options import SomePaths, with_flags


class Kind(StrEnum):
    service = "service"
    episode = "episode"
    function = "function"
    workspace = "workspace"


@with_flags()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The task's name in tasks/, or a path.")],
    kind: Annotated[Kind, typer.Option(help="What kind of program a candidate is.")] = Kind.function,
) -> Ending:
    """Write a small task that probes clean, as a start for your own."""
    from gradeproof.commands.new import new_task
    from gradeproof.reports.terminal import show_new

    return Ending(new_task(name, kind.value), show_new)


@with_flags("shard")
def affected(
    since: Annotated[str, typer.Option(metavar="REV", help="Compare with the merge base of this revision and HEAD.")],
    paths: SomePaths = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Print only a job matrix for GitHub Actions.")] = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """List the tasks that a change touches."""
    from gradeproof.commands.affected import affected
    from gradeproof.reports.terminal import show_affected, show_matrix

    return Ending(affected(paths or (), since, options.get("shard")), show_matrix if matrix else show_affected)


@with_flags()
def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN", help="The earlier run's folder, or its JSON.")],
    after: Annotated[Path, typer.Argument(metavar="RUN", help="The later run's folder, or its JSON.")],
) -> Ending:
    """List the checks and findings that got worse between two runs."""
    from gradeproof.commands.compare import compare
    from gradeproof.reports.terminal import show_comparison

    report = compare(before, after)
    return Ending(report, show_comparison, {"worse": BAD, "unknown": COULD_NOT_TELL, "no worse": GOOD}[report.verdict])


def schema(
    name: Annotated[str, typer.Argument(metavar="NAME", help="task, policy, settings, results or lock.")],
) -> None:
    """Print the JSON Schema of one of gradeproof's files."""
    from gradeproof.commands.schema import schema_of

    finish(Ending(json.dumps(schema_of(name), indent=2), print), as_json=False)


@with_flags()
def doctor(fix: Annotated[bool, typer.Option("--fix", help="Install the missing system packages.")] = False) -> Ending:
    """Check whether this machine has what gradeproof needs."""
    from gradeproof.commands.doctor import diagnose, install
    from gradeproof.reports.terminal import show_doctor

    def agrees() -> bool:
        return not sys.stdin.isatty() or typer.confirm("Go ahead?", default=True, err=True)

    report = diagnose()
    packages = [package for piece in report.pieces for package in piece.packages]
    if fix and packages and install(packages, lambda text: print(text, file=sys.stderr), agrees):
        report = diagnose()
    return Ending(report, show_doctor, GOOD if report.ready else COULD_NOT_TELL)
