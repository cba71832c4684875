"""The commands around the tasks: `new`, `affected`, `compare`, `schema` and `doctor`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD
from gradeproof.cli.options import (
    Json,
    Shard,
    SomePaths,
    finish,
)


class Kind(StrEnum):
    service = "service"
    episode = "episode"
    function = "function"
    workspace = "workspace"


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="It goes into tasks/, unless it is a path.")],
    kind: Annotated[Kind, typer.Option(help="What a candidate is.")] = Kind.function,
    as_json: Json = False,
) -> None:
    """Write a small task that probes clean, to make your own."""
    from gradeproof.commands.new import new_task
    from gradeproof.reports.terminal import show_new

    finish(new_task(name, kind.value), show_new, as_json, GOOD)


def affected(
    since: Annotated[str, typer.Option(metavar="REV", help="Changes count from where it and HEAD parted.")],
    paths: SomePaths = None,
    shard: Shard = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Print only a matrix for GitHub Actions.")] = False,
    as_json: Json = False,
) -> None:
    """List the tasks that a change touches."""
    from gradeproof.commands import affected
    from gradeproof.reports.terminal import show_affected, show_matrix

    report = affected.affected(paths or (), since, shard)
    finish(report, show_matrix if matrix else show_affected, as_json, GOOD)


def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN", help="The earlier run's folder, or its JSON.")],
    after: Annotated[Path, typer.Argument(metavar="RUN", help="The later one's.")],
    as_json: Json = False,
) -> None:
    """Name the checks and findings that got worse between two runs."""
    from gradeproof.commands import compare as comparing
    from gradeproof.reports.compared import show_comparison

    report = comparing.compare(before, after)
    finish(
        report, show_comparison, as_json, {"worse": BAD, "unknown": COULD_NOT_TELL, "no worse": GOOD}[report.verdict]
    )


def schema(
    name: Annotated[str, typer.Argument(metavar="NAME", help="task, policy, settings, results or lock.")],
) -> None:
    """Print the JSON Schema of a file."""
    from gradeproof.commands.schema import schema_of

    print(json.dumps(schema_of(name), indent=2))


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
