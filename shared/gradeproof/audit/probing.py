"""`probe` and `verify`: their options, checked, and the run that follows."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from gradeproof.audit.bench import Terms
from gradeproof.audit.options import checked_setup, quietly, selected_tasks
from gradeproof.audit.pool import cores
from gradeproof.audit.run_folder import RunFolder
from gradeproof.audit.scheduler import Scheduler
from gradeproof.audit.standard import Baseline, Standard
from gradeproof.audit.suite import Suite
from gradeproof.model.errors import UsageError
from gradeproof.model.probe import Probe
from gradeproof.model.results import ProbeReport
from gradeproof.model.task import SandboxChoice
from gradeproof.probes import EVERY, QUICK, select_probes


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


def probe(*paths: str | Path, **options: Unpack[Options]) -> ProbeReport:
    """Runs the quick probes, which show whether each task's grader can be trusted.

    Raises UsageError for wrong arguments. A task that is invalid or cannot run gets the verdict `unknown`,
    and the others go on.
    """
    return _examine_all(paths, QUICK, None, options)


def verify(*paths: str | Path, budget: float | None = None, **options: Unpack[Options]) -> ProbeReport:
    """Runs every probe, and certifies each clean task. `budget` bounds the search of the whole run, in seconds."""
    if budget is not None and not budget >= 0:
        raise UsageError("the budget must be 0 seconds or more")
    return _examine_all(paths, EVERY, budget, options)


def _examine_all(
    paths: Sequence[str | Path], among: Sequence[Probe], budget: float | None, given: Options
) -> ProbeReport:
    if unknown := sorted(given.keys() - Options.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    seeds, only, jobs, out = given.get("seeds", ()), given.get("only", ()), given.get("jobs"), given.get("out")
    setup = checked_setup(
        given.get("sandbox", "auto"),
        given.get("base_images"),
        seeds,
        jobs,
        given.get("network"),
        given.get("allow_env", ()),
    )
    probes, config, baseline = select_probes(among, only), given.get("config"), given.get("baseline")
    known = Baseline.read(Path(baseline)) if baseline else Baseline()
    standard = Standard(given.get("strict", False), Path(config) if config else None, known)
    places = selected_tasks(paths, given.get("include", ()), given.get("exclude", ()))
    run, terms = RunFolder.create(Path(out) if out else None), Terms(only, given.get("fork", True), budget, len(places))
    certifies = among is EVERY and not only
    suite = Suite(
        places,
        probes,
        standard,
        terms,
        setup,
        seeds,
        run,
        given.get("progress", quietly),
        certifies,
        given.get("prune", False),
    )
    with tempfile.TemporaryDirectory(prefix="gradeproof-") as scratch, Scheduler(jobs or cores()) as scheduler:
        suite.examine(scheduler, Path(scratch))
    run.finish(suite.report())
    return suite.report()
