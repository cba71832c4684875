"""The commands `build`, `publish` and `prune`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, Ending, worst
from gradeproof.cli.options import DryRun, Paths, SomePaths, with_flags


@with_flags("base_images", "network")
def build(
    paths: Paths,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Run each step of the Dockerfile again.")] = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Build each task's image, and the observer image that it starts from."""
    from gradeproof.commands.build import build
    from gradeproof.reports.terminal import show_build

    report = build(paths, cache=not no_cache, **options)
    statuses = (GOOD if task.image else WRONG_USE if task.invalid else COULD_NOT_TELL for task in report.tasks)
    return Ending(report, show_build, worst(statuses))


@with_flags("base_images", "network")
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
    dry_run: DryRun = False,
) -> Ending:
    """Remove cached results, and the images that gradeproof built."""
    from gradeproof.commands.prune import prune
    from gradeproof.reports.terminal import show_prune

    return Ending(prune(unused_days=unused, dry_run=dry_run), show_prune)
