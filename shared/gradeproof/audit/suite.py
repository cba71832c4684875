"""The audit loop: takes each task's result from the cache, or audits the task, while all tasks share the workers."""

import shutil
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gradeproof.audit.certificate import certify
from gradeproof.audit.context import Budget, Probe, TaskState
from gradeproof.audit.task import audit_task
from gradeproof.audit.trials import TrialCounter, Trials
from gradeproof.audit.waivers import WaiverFiles
from gradeproof.cache.store import Store
from gradeproof.cache.task_results import TaskResults
from gradeproof.formats.contents import Contents, contents_of
from gradeproof.formats.registry import load_task
from gradeproof.images.leftovers import scratch
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.task import TaskRef
from gradeproof.reports.matrix import keep_matrix
from gradeproof.reports.sections import audited
from gradeproof.runs.folder import RunFolder
from gradeproof.runs.options import RunOptions
from gradeproof.runs.prepared import PreparedTask
from gradeproof.util.errors import GradeproofError, UsageError, reason_for
from gradeproof.util.files import walk
from gradeproof.util.paths import results_cache, this_program
from gradeproof.util.text import counted
from gradeproof.workers.scheduler import Future, Scheduler

COMPACT_FROM = 50  # With this many tasks, the memory of their results is worth the time to compact them.


class Selection(NamedTuple):
    """Which probes a run uses."""

    probes: Sequence[Probe]
    not_selected: Sequence[str]  # the names of the other probes
    certifies: bool


class _Waiting(NamedTuple):
    ref: TaskRef
    folder: str  # within the run
    contents: Contents | None  # None if the task could not be hashed


class Suite:
    """One run of `probe` or `verify`."""

    def __init__(self, run: RunFolder, options: RunOptions, selection: Selection, waivers: WaiverFiles) -> None:
        self._run = run
        self._options = options
        self._selection = selection
        self._waivers = waivers
        self._store = Store(results_cache(), options.progress)
        asked = [selection.not_selected, selection.certifies, sorted(options.only), list(options.seeds), options.fork]
        self._cache = TaskResults(self._store, options, run.path, [asked, options.network, this_program()])
        self._budget = Budget(options.budget)
        self._counter = TrialCounter()
        self._results: dict[TaskRef, TaskResult | None] = {}

    def audit(self, refs: Sequence[TaskRef]) -> ProbeReport:
        """Audit the tasks, and return their results in the same order."""
        self._results = dict.fromkeys(refs)
        waiting = deque(filter(None, map(self._recall, refs)))
        if unchanged := len(refs) - len(waiting):
            self._options.progress(f"{counted(unchanged, 'task')} unchanged, and taken from the cache")
        if waiting:
            with scratch() as folder, Scheduler(self._options.jobs, self._options.scheduler) as scheduler:
                self._loop(waiting, scheduler, folder)
        return self._report()

    def _loop(self, waiting: deque[_Waiting], scheduler: Scheduler, folder: Path) -> None:
        """Load the next task only when a worker has room, so that memory does not grow with the number of tasks."""
        total, next_save = len(waiting), 0.0
        workers = max(1, scheduler.workers // total)
        running: dict[TaskRef, Future[TaskResult]] = {}
        while waiting or running:
            if waiting and scheduler.has_room:
                rank, task = total - len(waiting), waiting.popleft()
                running[task.ref] = scheduler.spawn(self._audit(task, scheduler, rank, workers, folder / str(rank)))
            scheduler.turn()
            for ref in (ended := [ref for ref, future in running.items() if future.done]):
                self._add(ref, running.pop(ref).result())
            if ended and (began := time.monotonic()) >= next_save:
                self._run.keep_results(self._report())
                # Saving after every task would take a time that grows with the square of their number.
                next_save = began + 30 * (time.monotonic() - began)

    async def _audit(
        self, waiting: _Waiting, scheduler: Scheduler, rank: int, workers: int, folder: Path
    ) -> TaskResult:
        """Load, build and audit one task, and cache its result. An error makes it `unknown`, and stops no other."""
        ref, selection = waiting.ref, self._selection
        try:
            folder.mkdir()
            contents = waiting.contents if waiting.contents and waiting.contents.is_current() else contents_of(ref)
            task, waivers = load_task(ref), self._waivers.for_task(ref)
            prepared = PreparedTask(task, contents, self._options, self._run, waiting.folder)
            trials = Trials(prepared, scheduler, self._store, self._counter, rank)
            state = TaskState(trials, self._budget, workers, folder)
            result = await audit_task(state, selection.probes, selection.not_selected, waivers)
            if selection.certifies:
                result = certify(result, prepared)
            keep_matrix(self._run.path, audited(result))
            self._remember(self._key(ref, waiting.folder, contents), result, trials)
            return result
        except Exception as error:
            return TaskResult(
                name=ref.name,
                path=str(ref.path),
                verdict="unknown",
                reason=reason_for(error),
                invalid=isinstance(error, UsageError),
                in_baseline=self._waivers.was_unknown(ref),
            )
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _key(self, ref: TaskRef, folder: str, contents: Contents) -> str:
        return self._cache.key(str(ref.path), folder, contents.digest, self._waivers.for_task(ref).as_json())

    def _recall(self, ref: TaskRef) -> _Waiting | None:
        """Take a task's whole result from the cache, without loading it. If there is none, return it as waiting."""
        folder, contents = self._run.claim("tasks", ref.name), None
        if self._options.cache:
            with suppress(GradeproofError):  # The audit meets this error again, and reports it.
                contents = contents_of(ref)
                if result := self._cache.recall(self._key(ref, folder, contents)):
                    self._add(ref, result)
                    return None
        return _Waiting(ref, folder, contents)

    def _remember(self, key: str, result: TaskResult, trials: Trials) -> None:
        prepared = trials.prepared
        if not (trials.cacheable and prepared.contents.is_current()):
            self._store.drop(key)
            return
        paths = [f"{prepared.folder}/{path}" for path in walk(self._run.path / prepared.folder, left_out=())]
        blobs = {path for outcome in trials.outcomes.values() for path in outcome.files if path.startswith("blobs/")}
        self._cache.keep(key, result, [*paths, *sorted(blobs)])

    def _add(self, ref: TaskRef, result: TaskResult) -> None:
        self._results[ref] = result.compact() if len(self._results) >= COMPACT_FROM else result
        if self._options.prune and result.environment:
            from gradeproof.images.pruning import remove_built

            remove_built(result.environment.images)

    def _report(self) -> ProbeReport:
        return ProbeReport(run=str(self._run.path), tasks=tuple(filter(None, self._results.values())))
