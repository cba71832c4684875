"""The `prune` command: removes cached results, and the images that gradeproof built."""

import shutil
from contextlib import suppress

from filelock import FileLock

from gradeproof.cache.store import Store
from gradeproof.images.engine import Engine
from gradeproof.images.leftovers import clear_leftovers
from gradeproof.images.names import BUILT, OBSERVER
from gradeproof.model.reports import PruneReport
from gradeproof.model.setup import quietly
from gradeproof.sandbox.overlay import unpacking
from gradeproof.util import paths
from gradeproof.util.errors import NoEngineError, UsageError


def prune(*, unused_days: float | None, dry_run: bool) -> PruneReport:
    """Remove everything or, with `unused_days`, only the cached results that were not used for that long."""
    if unused_days is not None and not unused_days >= 0:
        raise UsageError("--unused must be 0 days or more")
    if not dry_run:
        clear_leftovers()
    report = prune_images(dry_run=dry_run) if unused_days is None else PruneReport(dry_run=dry_run)
    entries, size = Store(paths.results_cache(), quietly).prune(86_400 * (unused_days or 0), dry_run=dry_run)
    return report.model_copy(update={"entries": entries, "bytes": size})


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
        overlays = unpacking.names_by_last_use()
        folders += [paths.cache() / "overlay" / name for name in (overlays if dry_run else unpacking.remove(overlays))]
    return PruneReport(dry_run=dry_run, images=tuple(removed), in_use=tuple(kept), unpacked=tuple(map(str, folders)))
