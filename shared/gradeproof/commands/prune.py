"""The `prune` command: removes cached results, the images that gradeproof built, and old run folders."""

import shutil
from contextlib import suppress

from filelock import FileLock

from gradeproof.audit.runs.folder import prune_runs
from gradeproof.cache.store import Store
from gradeproof.model.reports import PruneReport
from gradeproof.model.setup import quietly
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.leftovers import clear_leftovers
from gradeproof.sandbox.images.names import BUILT, OBSERVER
from gradeproof.sandbox.overlay import unpacking
from gradeproof.util import paths
from gradeproof.util.errors import NoEngineError, UsageError


def prune(*, unused_days: float | None, dry_run: bool, run_days: float | None = None) -> PruneReport:
    """Remove all cached results and images, or else only the results unused for `unused_days` and the older runs."""
    for flag, days in {"--unused": unused_days, "--runs": run_days}.items():
        if days is not None and not days >= 0:
            raise UsageError(f"{flag} must be 0 days or more")
    if not dry_run:
        clear_leftovers()
    runs = () if run_days is None else tuple(map(str, prune_runs(run_days, dry_run=dry_run)))
    if run_days is not None and unused_days is None:
        return PruneReport(dry_run=dry_run, runs=runs)
    report = prune_images(dry_run=dry_run) if unused_days is None else PruneReport(dry_run=dry_run)
    entries, size = Store(paths.results_cache(), quietly).prune(86_400 * (unused_days or 0), dry_run=dry_run)
    return report.model_copy(update={"entries": entries, "bytes": size, "runs": runs})


def prune_images(*, dry_run: bool) -> PruneReport:
    """Remove every image that gradeproof built and that is not in use, and every unpacked file system."""
    removed: list[str] = []
    kept: list[str] = []
    with FileLock(paths.made_cache() / "build.lock"):
        with suppress(NoEngineError), Engine() as engine:
            ours = (name for name in engine.names() if BUILT.fullmatch(name) or name == f"{OBSERVER}:latest")
            for name in sorted(ours, key=lambda name: (name.startswith(OBSERVER), name)):
                (removed if dry_run or engine.remove(name) else kept).append(name)
        folders = sorted(path for path in (paths.cache() / "rootfs").glob("[0-9a-f]" * 64) if path.is_dir())
        for folder in () if dry_run else folders:
            shutil.rmtree(folder)
        overlays = unpacking.names_by_last_use()
        folders += [paths.cache() / "overlay" / name for name in (overlays if dry_run else unpacking.remove(overlays))]
    return PruneReport(dry_run=dry_run, images=tuple(removed), in_use=tuple(kept), unpacked=tuple(map(str, folders)))
