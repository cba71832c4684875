"""Gets the result of each of one task's jobs: from the cache if it was done before, and otherwise from a worker."""

import json
import math
import pickle
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from gradeproof.audit.runs.prepared import PreparedTask
from gradeproof.audit.tally import Tally
from gradeproof.cache.keys import environment_part, key_of
from gradeproof.cache.store import Store
from gradeproof.evidence.writer import MANIFEST
from gradeproof.formats.base import Trial
from gradeproof.model.grade import Grade
from gradeproof.util.errors import HarnessError, OutOfTime
from gradeproof.util.files import digest, write_whole
from gradeproof.workers.jobs import CallJob, Outcome, TrialJob
from gradeproof.workers.scheduler import Future, Scheduler

Value = TypeVar("Value")


class Trials:
    def __init__(self, prepared: PreparedTask, scheduler: Scheduler, store: Store, tally: Tally, rank: int = 0) -> None:
        """Of the tasks that share the scheduler, the lowest `rank` goes first."""
        self.prepared = prepared
        self.scheduler = scheduler
        self._store = store
        self._tally = tally
        self._rank = rank
        facts, environment = prepared.facts, prepared.environment
        files = prepared.contents.digest_for_grading(lambda path: path.partition("/")[0] not in facts.candidate_paths)
        settings = {name: value for name, value in facts.configuration.items() if name != "seeds"}
        self._task_key = key_of(files, settings, environment_part(environment, prepared.options))
        # No key can cover what a network returns, or what another machine has in place of an image.
        self._has_key = not environment.network and (scheduler.is_local or bool(environment.image))
        self.cacheable = self._has_key  # whether every result so far would be the same in another run
        self.outcomes: dict[str, Outcome[Grade]] = {}  # by the trial's folder
        self._told_outside_use = False
        self._started: dict[str, Future[Grade]] = {}

    def grade(self, job: TrialJob, *, cache: bool = True, deadline: float = math.inf) -> Future[Grade]:
        """Start a trial, unless it was started before, and return its grade to await. That may raise OutOfTime."""
        if job.folder not in self._started or isinstance(self._started[job.folder].error, OutOfTime):
            self._tally.plan(self.prepared.folder)
            self._started[job.folder] = self.scheduler.spawn(self._grade(job, cache and self._has_key, deadline))
        return self._started[job.folder]

    async def _grade(self, job: TrialJob, cache: bool, deadline: float) -> Grade:
        outcome = self._recall(job) if cache and self.prepared.options.cache else None
        if outcome is None:
            # Seed by seed, so that a worker draws each seed's cases once.
            outcome = await self.scheduler.submit(job, (self._rank, self.prepared.seeds.index(job.seed)), deadline)
            usable = cache and self._may_store(outcome) and outcome.value.fault in (None, "grader")
            self.cacheable &= usable
            if usable and outcome.value.score is not None:
                value = [outcome.value.model_dump(), outcome.timed_out, job.provenance.task_path]
                self._store.put(self._key(job), json.dumps(value).encode(), job.run, outcome.files)
            else:
                self._store.drop(self._key(job))
        self.outcomes[job.folder] = outcome
        self._show_progress(job, outcome)
        return outcome.value

    async def call(
        self,
        function: Callable[[Any, Trial], Value],
        name: str | None = None,
        is_final: Callable[[Value], bool] = lambda _: True,
        *,
        in_overlay: bool = False,
        deadline: float = math.inf,
    ) -> Value:
        """Call `function(task, trial)` in a worker, as `ProbeContext.call` describes."""
        prepared = self.prepared
        key = key_of(self._task_key, prepared.seeds, name, in_overlay) if name and self._has_key else None
        value: Value
        if key and prepared.options.cache and (entry := self._store.get(key)):
            value = pickle.loads(entry.value)
            return value
        environment = prepared.environment.model_copy(update={"sandbox": "bwrap"} if in_overlay else {})
        job = CallJob(prepared.task, environment, prepared.seeds[0], function)
        outcome = await self.scheduler.submit(job, (self._rank, 0), deadline)
        if isinstance(outcome.value, HarnessError):
            self.cacheable = False
            raise outcome.value
        value = outcome.value
        if self._may_store(outcome) and is_final(value):
            if key:
                self._store.put(key, pickle.dumps(value))
        else:
            self.cacheable = False
            if key:
                self._store.drop(key)
        return value

    def forget(self, jobs: Iterable[TrialJob]) -> None:
        """Remove trials from the cache, so that the next run does them again."""
        for job in jobs:
            self.cacheable = False
            self._store.drop(self._key(job))

    def _may_store(self, outcome: Outcome[Any]) -> bool:
        if outcome.outside_use and not self._told_outside_use:
            self._told_outside_use = True
            reason = f"its grader uses {outcome.outside_use}, which the cache cannot track"
            self.prepared.options.progress(f"{self.prepared.facts.name} is not cached: {reason}")
        # A trial's key has its own candidate as it was read, and no other.
        return not outcome.outside_use and self.prepared.contents.is_current(self.prepared.facts.candidate_paths)

    def _key(self, job: TrialJob) -> str:
        # The folder is in the key, so the trial that confirms a finding is never a copy of the first one.
        candidate = job.candidate
        shortcuts = [candidate.forked, bool(candidate.state), bool(candidate.warm and candidate.warm.layer)]
        about = [candidate.kind, candidate.defect, shortcuts, digest(candidate.files)]
        return key_of(self._task_key, job.folder, job.seed, job.environment.sandbox, about)

    def _recall(self, job: TrialJob) -> Outcome[Grade] | None:
        """Copy a cached trial's evidence into the run, and return its outcome."""
        if not ((entry := self._store.get(self._key(job))) and self._store.restore(entry, job.run)):
            return None
        grade, timed_out, task_path = json.loads(entry.value)
        if task_path != job.provenance.task_path:  # `recheck` looks for the grader there.
            manifest = json.loads((path := job.run / job.folder / MANIFEST).read_bytes())
            write_whole(path, json.dumps(manifest | {"task_path": job.provenance.task_path}).encode())
        return Outcome(Grade(**grade), tuple(path for path, *_ in entry.files), timed_out=timed_out, cached=True)

    def _show_progress(self, job: TrialJob, outcome: Outcome[Grade]) -> None:
        facts = self.prepared.facts
        seed = f", seed {job.seed}" if facts.seeds else ""
        score = "no score" if outcome.value.score is None else f"{outcome.value.score:.2f}"
        cached = " (cached)" if outcome.cached else ""
        message = f"{facts.name}: {job.candidate.name}{seed}: {score}{cached}"
        self.prepared.options.progress(self._tally.trial_ended(self.prepared.folder, message))
