"""The commands that look after tasks and images, from `new` to `publish` and `doctor`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gradeproof.audit.runs.options import GradeOptions, PublishOptions, RunOptions
from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, Ending, finish, worst
from gradeproof.cli.options import DryRun, Paths, SomePaths, flags_of, with_flags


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


@with_flags()
def init(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="Folders or files of tasks. Default: all found.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(metavar="REQUIREMENT", help="What the workflow installs. Default: where this copy came from."),
    ] = None,
    dry_run: DryRun = False,
) -> Ending:
    """Write a noxfile and a CI workflow for your repository of tasks. It overwrites nothing."""
    from gradeproof.commands.init import init
    from gradeproof.reports.terminal import show_init

    return Ending(init(paths or (), source=source, dry_run=dry_run), show_init)


@with_flags()
def pin(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder of probe or verify.")],
    tasks: Annotated[
        list[str] | None, typer.Option("--task", metavar="NAME", help="Write only to this task. Repeatable.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Also pin the findings about the harness.")] = False,
    dry_run: DryRun = False,
) -> Ending:
    """Keep each proven finding's candidate in its task, so that probe fails until the grader is fixed."""
    from gradeproof.commands.pin import pin
    from gradeproof.reports.terminal import show_pin

    return Ending(pin(run, tasks=tasks or (), strict=strict, dry_run=dry_run), show_pin)


@with_flags("shard")
def affected(
    paths: SomePaths = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Compare with the merge base of this revision and HEAD. Default: list all."),
    ] = None,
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
    name: Annotated[str, typer.Argument(metavar="NAME", help="task, policy, settings, results, lock or pin.")],
) -> None:
    """Print the JSON Schema of one of gradeproof's files."""
    from gradeproof.commands.schema import schema_of

    finish(Ending(json.dumps(schema_of(name), indent=2), print), as_json=False)


@with_flags()
def doctor(fix: Annotated[bool, typer.Option("--fix", help="Install the missing system packages.")] = False) -> Ending:
    """Check whether this machine has what gradeproof needs."""
    from gradeproof.commands.doctor import diagnose, install, is_fixed
    from gradeproof.reports.terminal import show_doctor

    def agrees() -> bool:
        return not sys.stdin.isatty() or typer.confirm("Go ahead?", default=True, err=True)

    report = diagnose()
    packages = [package for piece in report.pieces for package in piece.packages]
    if fix and packages and install(packages, lambda text: print(text, file=sys.stderr), agrees):
        report = diagnose()
    return Ending(report, show_doctor, GOOD if (is_fixed(report) if fix else report.ready) else COULD_NOT_TELL)


@with_flags(*flags_of(PublishOptions), "allow_env")
def build(
    paths: Paths,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Run each step, and any prefetch, again.")] = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Build each task's image, and the observer image that it starts from."""
    from gradeproof.commands.build import build
    from gradeproof.reports.terminal import show_build

    report = build(paths, RunOptions.of(GradeOptions, options | {"cache": not no_cache}))
    statuses = (GOOD if task.image else WRONG_USE if task.invalid else COULD_NOT_TELL for task in report.tasks)
    return Ending(report, show_build, worst(statuses))


@with_flags(*flags_of(PublishOptions))
def publish(
    registry: Annotated[str, typer.Option(metavar="HOST/PREFIX", help="Push each image as HOST/PREFIX/NAME.")],
    paths: SomePaths = None,
    tag: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The tag, which is never moved. Default: a hash of the image.")
    ] = None,
    lock: Annotated[Path, typer.Option(metavar="FILE", help="Record the digests here.")] = Path("gradeproof.lock"),
    certificates: Annotated[
        list[Path] | None,
        typer.Option(metavar="RUN", help="Also take certificates from this run of verify. Repeatable."),
    ] = None,
    dry_run: DryRun = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Push the images of certified tasks, and record their digests."""
    from gradeproof.commands.publish import publish
    from gradeproof.reports.terminal import show_publish

    report = publish(
        *paths or (), registry=registry, tag=tag, lock=lock, certificates=certificates or (), dry_run=dry_run, **options
    )
    return Ending(report, show_publish, BAD if report.refusals else GOOD)


@with_flags()
def prune(
    unused: Annotated[
        float | None, typer.Option(metavar="DAYS", help="Remove only the cached results not used for this long.")
    ] = None,
    runs: Annotated[
        float | None, typer.Option(metavar="DAYS", help="Remove only the run folders older than this, except --out's.")
    ] = None,
    dry_run: DryRun = False,
) -> Ending:
    """Remove cached results and the images that gradeproof built, or old run folders."""
    from gradeproof.commands.prune import prune
    from gradeproof.reports.terminal import show_prune

    return Ending(prune(unused_days=unused, run_days=runs, dry_run=dry_run), show_prune)
