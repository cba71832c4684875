"""The audit loop: takes each task's result from the cache, or audits the task, while all tasks share the workers."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from gradeproof.audit.waivers import WaiverFiles
from gradeproof.cache.store import Store
from gradeproof.cache.task_results import TaskResults
from gradeproof.formats.contents import Contents, contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.task import TaskRef
from gradeproof.reports.matrix import keep_matrix
from gradeproof.reports.sections import audited
from gradeproof.runs.folder import RunFolder
from gradeproof.runs.options import RunOptions
from gradeproof.util.errors import GradeproofError, UsageError, reason_for
from gradeproof.util.files import walk
from gradeproof.util.paths import results_cache, this_program
from gradeproof.util.text import counted

if TYPE_CHECKING:
    from gradeproof.audit.task import Auditor, Selection

COMPACT_FROM = 50  # With this many tasks, the memory of their results is worth the time to compact them.


class _Waiting(NamedTuple):
    ref: TaskRef
    folder: str  # within the run
    contents: Contents | None  # None if the task could not be hashed


class Suite:
    """One run of `probe` or `verify`."""

    def __init__(self, run: RunFolder, options: RunOptions, waivers: WaiverFiles, *, deep: bool) -> None:
        self._run = run
        self._options = options
        self._deep = deep
        self._waivers = waivers
        self._store = Store(results_cache(), options.progress)
        asked = [deep, sorted(options.only), list(options.seeds), options.fork, options.budget]
        networks = [options.network, options.prefetch]
        self._cache = TaskResults(self._store, options, run.path, [asked, networks, this_program()])
        self._results: dict[TaskRef, TaskResult | None] = {}

    def audit(self, refs: Sequence[TaskRef], probes: Callable[[], "Selection"]) -> ProbeReport:
        """Audit the tasks, and return their results in the same order. `probes` is not called if all are cached."""
        self._results = dict.fromkeys(refs)
        waiting = deque(filter(None, map(self._recall, refs)))
        if unchanged := len(refs) - len(waiting):
            self._options.progress(f"{counted(unchanged, 'task')} unchanged, and taken from the cache")
        if waiting:
            self._loop(waiting, probes())
        return self._report()

    def _loop(self, waiting: deque[_Waiting], probes: "Selection") -> None:
        """Load only a few tasks ahead, so that their builds overlap with trials and memory does not grow."""
        # A fully cached run is spared these imports.
        from gradeproof.audit.task import Auditor
        from gradeproof.workers.scheduler import Future, Scheduler

        running: dict[TaskRef, Future[TaskResult]] = {}
        next_save = 0.0
        with Scheduler(self._options.jobs, self._options.scheduler) as scheduler:
            auditor = Auditor(self._run, self._options, probes, scheduler, self._store, len(waiting))
            while waiting or running:
                if waiting and scheduler.can_build and (scheduler.has_room or len(running) <= scheduler.workers):
                    task = waiting.popleft()
                    running[task.ref] = scheduler.spawn(self._audit(task, auditor))
                scheduler.turn()
                for ref in (ended := [ref for ref, future in running.items() if future.done]):
                    self._add(ref, running.pop(ref).result())
                if ended and (began := time.monotonic()) >= next_save:
                    self._run.keep_results(self._report())
                    # Saving after every task would take a time that grows with the square of their number.
                    next_save = began + 30 * (time.monotonic() - began)

    async def _audit(self, waiting: _Waiting, auditor: "Auditor") -> TaskResult:
        """Load and audit one task, and cache its result. An error makes it `unknown`, and stops no other task."""
        ref, folder, contents = waiting
        try:
            contents = contents if contents and contents.is_current() else contents_of(ref)
            result, blobs = await auditor.audit(load_task(ref), contents, folder, self._waivers.for_task(ref))
            keep_matrix(self._run.path, audited(result))
            if blobs is not None and contents.is_current():
                paths = [f"{folder}/{path}" for path in walk(self._run.path / folder, left_out=())]
                self._cache.keep(self._key(ref, folder, contents), result, [*paths, *blobs])
            else:
                self._store.drop(self._key(ref, folder, contents))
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

    def _add(self, ref: TaskRef, result: TaskResult) -> None:
        self._results[ref] = result.compact() if len(self._results) >= COMPACT_FROM else result
        if self._options.prune and result.environment:
            from gradeproof.images.build import remove_built
            from gradeproof.sandbox.overlay import unpacking

            remove_built(result.environment.images)
            unpacking.remove(unpacking.name_of(each.id) for each in result.environment.images if each.name != each.base)

    def _report(self) -> ProbeReport:
        return ProbeReport(run=str(self._run.path), tasks=tuple(filter(None, self._results.values())))
