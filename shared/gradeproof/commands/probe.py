"""The `probe` and `verify` commands, which audit graders, and their dry run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gradeproof.audit.suite import Suite
from gradeproof.audit.waivers import WaiverFiles
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.reports import Plan, PlannedTask
from gradeproof.model.results import ProbeReport
from gradeproof.model.task import TaskRef
from gradeproof.runs.folder import new_run
from gradeproof.runs.options import PROBE, RunOptions, with_options
from gradeproof.runs.selection import selected_tasks
from gradeproof.util.errors import GradeproofError, UsageError

if TYPE_CHECKING:
    from gradeproof.audit.task import Selection


@with_options(*PROBE)
def probe(*paths: str | Path, options: RunOptions) -> ProbeReport:
    """Run the quick probes, which show whether each task's grader can be trusted.

    Raises UsageError for wrong arguments. A task that is invalid or cannot run gets the verdict `unknown`,
    and the others go on.
    """
    return _audit(paths, options, deep=False)


@with_options(*PROBE, "budget")
def verify(*paths: str | Path, options: RunOptions) -> ProbeReport:
    """Run every probe, and certify each clean task. `budget` bounds the search of the whole run, in seconds."""
    return _audit(paths, options, deep=True)


def _audit(paths: Sequence[str | Path], options: RunOptions, *, deep: bool) -> ProbeReport:
    if options.only:
        _probes(options, deep)  # A wrong code is reported before anything runs.
    waivers = WaiverFiles(options)
    refs = selected_tasks(paths, options)
    with new_run(options.out) as run:
        report = Suite(run, options, waivers, deep=deep).audit(refs, lambda: _probes(options, deep))
        run.finish(report)
    return report


def _probes(options: RunOptions, deep: bool) -> "Selection":
    from gradeproof.probes.registry import select_probes  # A fully cached run is spared this import.

    return select_probes(options.only, deep=deep)


def plan(paths: Sequence[str | Path], options: RunOptions, *, deep: bool) -> Plan:
    """Count the trials that an audit would run, without building or running anything."""
    probes = _probes(options, deep)
    tasks = tuple(_planned(ref, probes, options.seeds) for ref in selected_tasks(paths, options))
    return Plan(tasks=tasks, trials=sum(task.trials for task in tasks), at_most=sum(task.at_most for task in tasks))


def _planned(ref: TaskRef, selection: "Selection", seeds: Sequence[int]) -> PlannedTask:
    try:
        contents_of(ref)  # It refuses a folder that is too large.
        task = load_task(ref)
    except (GradeproofError, OSError) as error:
        return PlannedTask(name=ref.name, path=str(ref.path), reason=str(error), invalid=isinstance(error, UsageError))
    facts = task.facts
    applying = [probe for probe in selection.for_task(task).probes if all(getattr(facts, fact) for fact in probe.needs)]
    # A declared probe's candidates are the last fact that it needs: one candidate, or a tuple of them.
    own = [getattr(facts, probe.needs[-1]) for probe in applying if probe.declared and probe.needs]
    trials = sum(len(each) if isinstance(each, tuple) else 1 for each in own)
    trials *= len(set(seeds or facts.seeds)) if facts.seeds else 1
    at_most = trials + sum(probe.most_candidates for probe in applying)
    return PlannedTask(name=ref.name, path=str(ref.path), format=facts.format, trials=trials, at_most=at_most)
