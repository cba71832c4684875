"""`probe` and `verify`: examine tasks, with the trials of all of them sharing one pool."""

import shutil
import tempfile
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, Unpack

from gradeproof.audit.bench import Bench, Terms
from gradeproof.audit.certifying import certificate_for
from gradeproof.audit.examination import examine
from gradeproof.audit.options import checked_setup, progress_line, quietly, selected_tasks
from gradeproof.audit.pool import cores
from gradeproof.audit.prepared import PreparedTask
from gradeproof.audit.run_folder import RunFolder
from gradeproof.audit.scheduler import Pending, Scheduler
from gradeproof.audit.standard import Baseline, Standard
from gradeproof.audit.trial import Job
from gradeproof.formats import load_task, name_of
from gradeproof.images.pruning import remove_built
from gradeproof.model.errors import UsageError, reason_for
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Probe
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.task import SandboxChoice, Setup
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
    suite = _Suite(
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


@dataclass
class _Suite:
    places: list[Path]
    probes: list[Probe]
    standard: Standard
    terms: Terms
    setup: Setup
    seeds: Sequence[int]
    run: RunFolder
    progress: Callable[[str], None]
    certifies: bool
    prunes: bool
    _results: dict[Path, TaskResult] = field(default_factory=dict)
    _planned: int = 0
    _done: int = 0

    def report(self) -> ProbeReport:
        tasks = tuple(self._results[place] for place in self.places if place in self._results)
        return ProbeReport(run=str(self.run.path), tasks=tasks)

    def examine(self, scheduler: Scheduler, scratch: Path) -> None:
        waiting, running, next_keep = deque(enumerate(self.places)), dict[Path, Pending[TaskResult]](), 0.0
        while waiting or running:
            if waiting and scheduler.has_room:
                rank, place = waiting.popleft()
                running[place] = scheduler.spawn(self._examine(place, rank, scheduler, scratch / str(rank)))
            scheduler.turn()
            ended = [place for place, pending in running.items() if pending.done]
            self._results |= {place: running.pop(place).result() for place in ended}
            if ended and (began := time.monotonic()) >= next_keep:
                self.run.keep_results(self.report())
                # Writing them all after each task would take a time that grows with the square of their number.
                next_keep = began + 30 * (time.monotonic() - began)

    async def _examine(self, place: Path, rank: int, scheduler: Scheduler, scratch: Path) -> TaskResult:
        try:
            task = load_task(place)
            self.standard.acceptances(task.facts)  # A mistake in the settings shows before any trial.
            prepared = PreparedTask(task, self.setup, self.seeds, self.run, self.progress)
            scratch.mkdir()
            bench = Bench(prepared, scheduler, self.terms, rank, scratch, self._on_trial)
            result = await examine(bench, self.probes, self.standard)
            if self.certifies and (certificate := certificate_for(result, prepared.provenance)):
                prepared.keep("certificate.json", certificate)
                result = result.model_copy(update={"certificate": certificate})
            if self.prunes and prepared.environment not in self.setup.shared.values():
                remove_built(prepared.environment.images)
        except Exception as error:  # One task never stops the others.
            invalid = isinstance(error, UsageError)
            result = TaskResult(
                name=name_of(place), path=str(place), verdict="unknown", reason=reason_for(error), invalid=invalid
            )
        shutil.rmtree(scratch, ignore_errors=True)
        return result.model_copy(update={"in_baseline": self.standard.is_known(result)})

    def _on_trial(self, job: Job | None, grade: Grade | None) -> None:
        if job and grade:
            self._done += 1
            self.progress(progress_line(job, grade, self._done, self._planned))
        else:
            self._planned += 1
