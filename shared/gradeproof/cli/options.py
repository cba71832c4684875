"""The options and the ending that commands share."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gradeproof.util.errors import UsageError

if TYPE_CHECKING:
    from gradeproof.model.frozen import Frozen


class SandboxName(StrEnum):
    auto = "auto"
    bwrap = "bwrap"
    docker = "docker"


Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="A task, a folder or file of tasks, or a built-in task's name.")
]
SomePaths = Annotated[
    list[str] | None, typer.Argument(metavar="[PATH...]", help="Default: tasks/, or else the working folder.")
]
Sandbox = Annotated[SandboxName, typer.Option(help="auto takes bubblewrap where it works, else Docker.")]
Seeds = Annotated[list[int] | None, typer.Option("--seed", metavar="N", help="In place of the task's. Repeatable.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Trials at once. Default: one for each core.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. Default: a new one.")]
BaseImages = Annotated[
    list[str] | None, typer.Option("--base-image", metavar="FROM=TO", help="Build on TO where FROM is named.")
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Run every trial afresh. Images are still reused.")]
Network = Annotated[
    str | None, typer.Option(metavar="NAME", help="The Docker network of Harbor's builds and verifiers.")
]
AllowEnv = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A variable of yours that a Harbor task may read. Repeatable.")
]
Image = Annotated[str | None, typer.Option(metavar="REF", help="A published image, in place of the task's own.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")]
Since = Annotated[str | None, typer.Option(metavar="REV", help="Only the tasks that changed since this revision.")]
Shard = Annotated[str | None, typer.Option(metavar="K/N", help="Only the Kth of N equal parts of the tasks.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def trial_options(
    seeds: list[int] | None,
    sandbox: SandboxName,
    base_images: list[str] | None,
    image: str | None,
    jobs: int | None,
    out: Path | None,
) -> dict[str, Any]:
    substitutes = substitutes_in(base_images)
    return {
        "seeds": seeds or (),
        "sandbox": sandbox.value,
        "base_images": substitutes,
        "image": image,
        "jobs": jobs,
        "out": out,
    }


def substitutes_in(pairs: list[str] | None) -> dict[str, str]:
    substitutes = {}
    for pair in pairs or ():
        old, _, new = pair.partition("=")
        if not old or not new:
            raise UsageError(f"--base-image {pair}: write it as FROM=TO, such as ubuntu:24.04=mirror/ubuntu:24.04")
        substitutes[old] = new
    return substitutes


def finish(report: "Frozen", show: Callable[[Any], None], as_json: bool, status: int) -> None:
    if as_json:
        sys.stdout.writelines(report.json_parts())
    else:
        show(report)
    raise typer.Exit(status)
