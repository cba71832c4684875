"""The audit loop: takes each task's result from the cache, or audits the task, while all tasks share the workers."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gradeproof.audit.certificate import certify
from gradeproof.audit.proof import with_rulings
from gradeproof.audit.requirement_map import with_map
from gradeproof.audit.rulings import read_rulings
from gradeproof.audit.runs.folder import RunFolder
from gradeproof.audit.runs.settings import Configured
from gradeproof.audit.shared_faults import with_shared
from gradeproof.audit.tally import Tally
from gradeproof.audit.waivers import WaiverFiles
from gradeproof.cache.store import Store
from gradeproof.cache.task_results import Copying, TaskResults
from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.formats.contents import Contents, contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.claims import AttackResult
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.rulings import Ruling
from gradeproof.model.task import TaskRef
from gradeproof.reports.matrix import keep_matrix
from gradeproof.reports.origin import origin_of
from gradeproof.reports.sections import audited
from gradeproof.util.errors import GradeproofError, UsageError, reason_for
from gradeproof.util.files import walk
from gradeproof.util.paths import results_cache, this_program
from gradeproof.util.text import counted
from gradeproof.workers.pool import Pool, cores

if TYPE_CHECKING:
    from gradeproof.audit.task import Auditor, Selection
    from gradeproof.workers.scheduler import Future

COMPACT_FROM = 50  # With this many tasks, the memory of their results is worth the time to compact them.
# From this many cached files, workers copy them while the next tasks are looked up. More than a few would only wait.
WORTH_COPIERS, MOST_COPIERS = 1000, 4


class _Waiting(NamedTuple):
    ref: TaskRef
    folder: str  # within the run
    contents: Contents | None  # None if the task could not be hashed


class Proposed(NamedTuple):
    """What a model has written for one task."""

    claims: Path
    reference: Path | None


def _copied(jobs: Iterator[Copying], pool: Pool) -> Iterator[tuple[Copying, bool]]:
    """Do the jobs, and yield each with its result. Once they are worth it, workers do the rest."""
    files = 0
    for job in jobs:
        if pool.size > 1 and (files := files + job.files) > WORTH_COPIERS:
            yield from pool.results(chain([job], jobs))
        else:
            yield job, job()


class Suite:
    """One run of `probe` or `verify`."""

    def __init__(
        self,
        run: RunFolder,
        refs: Sequence[TaskRef],
        configured: Configured,
        waivers: WaiverFiles,
        *,
        deep: bool,
        proposed: Mapping[TaskRef, Proposed] = {},
    ) -> None:
        self._proposed = proposed
        self._unruled: dict[TaskRef, tuple[str, TaskResult, Contents | None]] = {}  # of those that a model attacked
        self._run = run
        self._run_word = origin_of(run.path).word(str(run.path))
        self._configured = configured
        self._options = options = configured.for_run(refs)
        self._is_given_more = bool(options.candidates or options.reference or proposed)
        self._waivers = waivers
        self._store = Store(results_cache(), options.progress)
        asked = [deep, sorted(options.only), list(options.seeds), options.fork, options.budget if deep else None]
        self._cache = TaskResults(self._store, options, run.path, [asked, this_program()])
        self._results: dict[TaskRef, TaskResult | None] = dict.fromkeys(refs)
        self._running: dict[tuple[TaskRef, str], Future[TaskResult]] = {}
        self._auditor: Auditor | None = None

    def audit(self, probes: Callable[[], "Selection"]) -> ProbeReport:
        """Audit the tasks, and return their results in the same order. `probes` is not called if all are cached."""
        refs = list(self._results)
        waiting = self._recall()
        if unchanged := len(refs) - len(waiting):
            self._options.progress(f"{counted(unchanged, 'task')} unchanged, and taken from the cache")
        if waiting:
            self._loop(waiting, probes())
        return self.report()

    @property
    def results(self) -> dict[TaskRef, TaskResult]:
        return {ref: result for ref, result in self._results.items() if result}

    def add_attack(self, ref: TaskRef, attack: AttackResult, rulings: Mapping[str, Ruling], failed: str | None) -> None:
        """Settle a task's result again, with its judge's rulings. `failed` says why the model was out of reach."""
        if ref in self._unruled:
            folder, result, contents = self._unruled.pop(ref)
            untried = tuple(f"part of the attack ({problem})" for problem in attack.problems)
            update: dict[str, object] = {"attack": attack, "untried": (*result.untried, *untried)}
            if result.coverage and untried:
                gaps = (*result.coverage.not_checked, *(f"{what} (untried)" for what in untried))
                update["coverage"] = result.coverage.model_copy(update={"not_checked": gaps, "incomplete": True})
            if failed and result.verdict == "clean":
                update |= {"verdict": "unknown", "reason": failed}
            self._results[ref] = self._settled(ref, folder, result.model_copy(update=update), contents, rulings)

    def so_far(self) -> ProbeReport:
        """Return what an interrupted audit knows, with the names of the tasks of which it knows nothing."""
        for ref, folder in self._running:
            if self._auditor and folder in self._auditor.begun:
                from gradeproof.audit.task import findings_so_far

                if result := findings_so_far(*self._auditor.begun[folder]):
                    self._results[ref] = self._settled(ref, folder, self._redacted(result), None)
        unfinished = tuple(ref.name for ref, result in self._results.items() if result is None)
        return self.report().model_copy(update={"unfinished": unfinished})

    def _loop(self, waiting: deque[_Waiting], probes: "Selection") -> None:
        """Load only a few tasks ahead, so that their builds overlap with trials and memory does not grow."""
        # A fully cached run is spared these imports.
        from gradeproof.audit.task import Auditor
        from gradeproof.workers.scheduler import Scheduler

        running, next_save, tally = self._running, 0.0, Tally(len(waiting))
        with Scheduler(self._options.jobs, self._options.scheduler, self._options.progress) as scheduler:
            auditor = Auditor(self._run, self._options, probes, scheduler, self._store, len(waiting), tally)
            self._auditor = auditor
            while waiting or running:
                if waiting and scheduler.can_build and (scheduler.has_room or len(running) <= scheduler.workers):
                    first = waiting.popleft()
                    running[first.ref, first.folder] = scheduler.spawn(self._audit(first, auditor))
                scheduler.turn()
                for ref, folder in (ended := [task for task, future in running.items() if future.done]):
                    self._add(ref, running.pop((ref, folder)).result())
                    auditor.begun.pop(folder, None)
                    tally.task_ended(folder)
                if ended and (began := time.monotonic()) >= next_save:
                    self._run.keep_results(self.report())
                    # Saving after every task would take a time that grows with the square of their number.
                    next_save = began + 30 * (time.monotonic() - began)

    async def _audit(self, waiting: _Waiting, auditor: "Auditor") -> TaskResult:
        """Load and audit one task, and cache its result. An error makes it `unknown`, and stops no other task."""
        from gradeproof.audit.given_candidates import given_for, with_reference
        from gradeproof.audit.places import with_places

        ref, folder, contents = waiting
        try:
            options = self._configured.for_task(ref)
            contents = contents if contents and contents.is_current() else contents_of(ref)
            task = load_task(ref)
            read_rulings(ref)  # A damaged file is reported before any trial.
            claims, reference = self._proposed.get(ref) or (None, None)
            given = given_for(ref, task, options.candidates, alone=len(self._results) == 1, also=claims)
            task = with_reference(ref, task, given, reference or options.reference)
            result, blobs = await auditor.audit(task, contents, folder, options, self._waivers.for_task(ref), given)
            result = with_places(self._redacted(result), ref, task.facts)
            keep_matrix(self._run.path, audited(result))
            # No key covers outside candidates, though each of their trials is cached.
            if blobs is not None and contents.is_current() and not self._is_given_more:
                paths = [f"{folder}/{path}" for path in walk(self._run.path / folder, left_out=())]
                self._cache.keep(self._key(ref, folder, contents), result, [*paths, *blobs])
            elif not self._is_given_more:
                self._store.drop(self._key(ref, folder, contents))
            if claims:
                self._unruled[ref] = folder, result, contents
            return self._settled(ref, folder, result, contents)
        except Exception as error:
            return TaskResult(
                name=ref.name,
                path=str(ref.path),
                verdict="unknown",
                reason=reason_for(error),
                invalid=isinstance(error, UsageError),
                obstructed=True,
                in_baseline=self._waivers.was_unknown(ref),
            )

    def _settled(
        self,
        ref: TaskRef,
        folder: str,
        result: TaskResult,
        contents: Contents | None,
        judged: Mapping[str, Ruling] = {},
    ) -> TaskResult:
        """Apply what the cache leaves out: the rulings, the baseline and the settings. Then issue any certificate."""
        review = f"gradeproof review {self._run_word}"
        result = with_map(with_rulings(result, {**read_rulings(ref), **judged}, review, strict=self._options.strict))
        result = self._waivers.for_task(ref).with_baseline(result)
        if result.findings:
            shortened = partial(self._configured.without_defaults, ref)
            findings = (f.model_copy(update={"reproduce": shortened(f.reproduce)}) for f in result.findings)
            result = result.model_copy(update={"findings": tuple(findings)})
        return certify(result, contents, self._run.path / folder) if contents else result

    def _redacted(self, result: TaskResult) -> TaskResult:
        """Redact what the probes quote from outputs, since a worker cannot see into a compressed one."""
        redact = Redaction(self._options.variables).redact
        quoting = ("message", "diff", "question")
        found = (f.model_copy(update={name: redact(getattr(f, name)) for name in quoting}) for f in result.findings)
        others = {name: redact(getattr(result, name)) for name in ("output_map", "claims")}
        return result.model_copy(update={"findings": tuple(found), **others})

    def _key(self, ref: TaskRef, folder: str, contents: Contents) -> str:
        waivers = self._waivers.for_task(ref).as_json()
        files = contents.digest_for_grading()
        return self._cache.key(self._configured.for_task(ref), str(ref.path), folder, files, waivers)

    def _recall(self) -> deque[_Waiting]:
        """Take whole results from the cache, without loading their tasks. Return the tasks that have none."""
        waiting = {ref: _Waiting(ref, self._run.claim("tasks", ref.name), None) for ref in self._results}
        found: dict[Copying, tuple[TaskRef, TaskResult]] = {}

        def look_up() -> Iterator[Copying]:
            for ref, folder, _ in list(waiting.values()):
                with suppress(GradeproofError):  # The audit meets this error again, and reports it.
                    waiting[ref] = _Waiting(ref, folder, contents := contents_of(ref))
                    if recalled := self._cache.recall(self._key(ref, folder, contents)):
                        found[recalled[1]] = ref, recalled[0]
                        yield recalled[1]

        if self._options.cache and not self._is_given_more:
            with closing(Pool(min(MOST_COPIERS, self._options.jobs or cores()))) as pool:
                for job, is_copied in _copied(look_up(), pool):
                    ref, result = found.pop(job)
                    if is_copied:
                        with suppress(GradeproofError):
                            self._add(ref, self._settled(ref, waiting[ref].folder, result, waiting[ref].contents))
                            del waiting[ref]
        return deque(waiting.values())

    def _add(self, ref: TaskRef, result: TaskResult) -> None:
        self._results[ref] = result.compact() if len(self._results) >= COMPACT_FROM else result
        if self._options.prune and result.environment:
            from gradeproof.sandbox.images.build import remove_built
            from gradeproof.sandbox.overlay import unpacking

            remove_built(result.environment.images)
            unpacking.remove(unpacking.name_of(each.id) for each in result.environment.images if each.name != each.base)

    def report(self) -> ProbeReport:
        return ProbeReport(run=str(self._run.path), tasks=with_shared([*filter(None, self._results.values())]))
