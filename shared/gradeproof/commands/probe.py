"""`probe` and `verify`: their options, checked, and the run that follows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from gradeproof.audit.choices import Choices
from gradeproof.audit.roster import Roster
from gradeproof.audit.waivers import Baseline, Waivers
from gradeproof.model.results import ProbeReport
from gradeproof.model.task import SandboxChoice
from gradeproof.runs.folder import RunFolder
from gradeproof.runs.options import checked_setup
from gradeproof.runs.selection import selected_tasks
from gradeproof.util.errors import UsageError

if TYPE_CHECKING:
    from gradeproof.model.probe import Probe


class Options(TypedDict, total=False):
    only: Collection[str]
    seeds: Sequence[int]
    sandbox: SandboxChoice
    base_images: Mapping[str, str] | None
    jobs: int | None
    out: str | Path | None
    progress: Callable[[str], None]
    fork: bool  # False: no candidate is started the quick way
    strict: bool  # findings of the harness count too
    config: str | Path | None
    baseline: str | Path | None
    include: Sequence[str]
    exclude: Sequence[str]
    network: str | None
    allow_env: Sequence[str]
    prune: bool  # each task's built images are removed once it is examined
    cache: bool  # False: every trial is run afresh
    image: str | None  # a published one, in place of the task's own
    scheduler: str | None  # the address of a Dask cluster
    since: str | None  # a git revision; only the tasks that changed since then
    shard: str | None  # "K/N"


def probe(*paths: str | Path, **options: Unpack[Options]) -> ProbeReport:
    """Runs the quick probes, which show whether each task's grader can be trusted.

    Raises UsageError for wrong arguments. A task that is invalid or cannot run gets the verdict `unknown`,
    and the others go on.
    """
    return _examine_all(paths, Choices(False, None, **options))


def verify(*paths: str | Path, budget: float | None = None, **options: Unpack[Options]) -> ProbeReport:
    """Runs every probe, and certifies each clean task. `budget` bounds the search of the whole run, in seconds."""
    if budget is not None and not budget >= 0:
        raise UsageError("the budget must be 0 seconds or more")
    return _examine_all(paths, Choices(True, budget, **options))


def chosen_probes(choices: Choices) -> list["Probe"]:
    from gradeproof.probes import EVERY, QUICK, select_probes

    return select_probes(EVERY if choices.deep else QUICK, choices.only)


def chosen_tasks(paths: Sequence[str | Path], choices: Choices) -> list[Path]:
    return selected_tasks(paths, choices.include, choices.exclude, choices.since, choices.shard, choices.image)


def _examine_all(paths: Sequence[str | Path], choices: Choices) -> ProbeReport:
    """What it takes to examine a task is imported only once one is found that the cache does not have."""
    c = choices
    setup = checked_setup(c.sandbox, c.base_images, c.seeds, c.jobs, c.network, c.allow_env, c.image)
    if c.only:
        chosen_probes(c)
    known = Baseline.read(Path(c.baseline)) if c.baseline else Baseline()
    standard, places = Waivers(c.strict, Path(c.config) if c.config else None, known), chosen_tasks(paths, c)
    roster = Roster(RunFolder.create(Path(c.out) if c.out else None), setup, standard, c)
    if left := roster.enrol(places):
        from gradeproof.audit.suite import Suite

        Suite(roster, chosen_probes(c)).examine(left)
    roster.run.finish(report := roster.report())
    return report
