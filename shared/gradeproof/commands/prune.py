"""The `prune` command: removes cached results, and the images that gradeproof built."""

from gradeproof.cache.store import Store
from gradeproof.images.leftovers import clear_leftovers
from gradeproof.images.pruning import prune_images
from gradeproof.model.reports import PruneReport
from gradeproof.model.setup import quietly
from gradeproof.util import paths
from gradeproof.util.errors import UsageError


def prune(*, unused_days: float | None, dry_run: bool) -> PruneReport:
    """Remove everything or, with `unused_days`, only the cached results that were not used for that long."""
    if unused_days is not None and not unused_days >= 0:
        raise UsageError("--unused must be 0 days or more")
    if not dry_run:
        clear_leftovers()
    report = prune_images(dry_run=dry_run) if unused_days is None else PruneReport(dry_run=dry_run)
    entries, size = Store(paths.results_cache(), quietly).prune(86_400 * (unused_days or 0), dry_run=dry_run)
    return report.model_copy(update={"entries": entries, "bytes": size})
