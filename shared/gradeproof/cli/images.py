"""The commands `build`, `publish` and `prune`."""

from pathlib import Path
from typing import Annotated

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, complain, worst
from gradeproof.cli.options import (
    BaseImages,
    Json,
    Network,
    Paths,
    SomePaths,
    finish,
    substitutes_in,
)
from gradeproof.reports.progress import Progress

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")]


def build(
    paths: Paths,
    base_images: BaseImages = None,
    network: Network = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Run each step of the Dockerfile again.")] = False,
    as_json: Json = False,
) -> None:
    """Build each task's image, and the observer image under it."""
    from gradeproof.commands import build as building
    from gradeproof.reports.terminal import show_build

    with Progress() as progress:
        report = building.build(paths, substitutes_in(base_images), afresh=no_cache, network=network, progress=progress)
    for task in report.tasks:
        if task.invalid:
            complain(str(task.reason))
    statuses = (GOOD if task.image else WRONG_USE if task.invalid else COULD_NOT_TELL for task in report.tasks)
    finish(report, show_build, as_json, worst(statuses))


def publish(
    registry: Annotated[str, typer.Option(metavar="HOST/PREFIX", help="Each image becomes HOST/PREFIX/NAME.")],
    paths: SomePaths = None,
    tag: Annotated[
        str | None, typer.Option(metavar="VERSION", help="It is never moved. Default: one made from the contents.")
    ] = None,
    lock: Annotated[Path, typer.Option(metavar="FILE", help="Where the digests go.")] = Path("gradeproof.lock"),
    certificates: Annotated[
        list[Path] | None, typer.Option(metavar="RUN", help="A run of verify, beside those in the cache. Repeatable.")
    ] = None,
    base_images: BaseImages = None,
    network: Network = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Push the images of certified tasks, and record their digests."""
    from gradeproof.commands.publish import publish
    from gradeproof.reports.terminal import show_publish

    with Progress() as progress:
        report = publish(
            *paths or (),
            registry=registry,
            tag=tag,
            lock=lock,
            certificates=certificates or (),
            base_images=substitutes_in(base_images),
            network=network,
            dry_run=dry_run,
            progress=progress,
        )
    finish(report, show_publish, as_json, BAD if report.refusals else GOOD)


def prune(
    unused: Annotated[
        float | None, typer.Option(metavar="DAYS", help="Only the results that were not used for so long.")
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Remove cached results, and the images that gradeproof built."""
    from gradeproof.commands import prune as pruning
    from gradeproof.reports.terminal import show_prune

    finish(pruning.prune(unused_days=unused, dry_run=dry_run), show_prune, as_json, GOOD)
