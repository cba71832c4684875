"""Removes the images that gradeproof built, and their unpacked copies."""

import shutil
from collections.abc import Iterable
from contextlib import suppress

from filelock import FileLock

from gradeproof.images.engine import Engine
from gradeproof.images.names import BUILT, OBSERVER, PLAIN
from gradeproof.model.reports import PruneReport
from gradeproof.model.task import Image
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError, NoEngineError


def prune_images(*, dry_run: bool) -> PruneReport:
    """Remove every image that gradeproof built and that is not in use, and every unpacked file system."""
    removed: list[str] = []
    kept: list[str] = []
    with FileLock(paths.made_cache() / "build.lock"):
        with suppress(NoEngineError), Engine() as engine:
            ours = (name for name in engine.names() if BUILT.fullmatch(name) or name == f"{OBSERVER}:latest")
            for name in sorted(ours, key=lambda name: (name.startswith(OBSERVER), name)):
                (removed if dry_run or engine.remove(name) else kept).append(name)
        folders = sorted(path for path in (paths.cache() / "rootfs").glob("*") if path.is_dir())
        for folder in () if dry_run else folders:
            shutil.rmtree(folder)
    return PruneReport(dry_run=dry_run, images=tuple(removed), in_use=tuple(kept), unpacked=tuple(map(str, folders)))


def remove_built(images: Iterable[Image]) -> None:
    """Remove the images built for one task. Errors are ignored: the task's result matters more than disk space."""
    built = {image.name for image in images if BUILT.fullmatch(image.name)}
    if names := {name for name in built if not name.startswith(f"gradeproof-{PLAIN}:")}:
        with suppress(HarnessError), Engine() as engine:
            for name in names:
                engine.remove(name)
