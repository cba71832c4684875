"""One task's trials and errands: from the cache if they were done before, and otherwise from a worker."""

import json
import pickle
from collections.abc import Iterable
from typing import TypeVar

from gradeproof.audit.prepared import PreparedTask
from gradeproof.cache.keys import environment_part, key_of
from gradeproof.cache.store import Store
from gradeproof.evidence.writer import MANIFEST
from gradeproof.model.grade import Grade
from gradeproof.model.inputs import Inputs, are_current, merged
from gradeproof.model.probe import Errand, Reusable
from gradeproof.util.errors import GradeproofError
from gradeproof.util.files import digest, write_whole
from gradeproof.workers.jobs import ErrandWork, TrialWork
from gradeproof.workers.scheduler import Scheduler
from gradeproof.workers.trial import Job, Tried, UnkeptTrial

Result = TypeVar("Result")


class Trials:
    def __init__(self, prepared: PreparedTask, scheduler: Scheduler, store: Store, *, reuse: bool, rank: int) -> None:
        """Without `reuse` all is done afresh, and replaces what the cache had. A lower `rank` goes first."""
        self._prepared, self._scheduler, self._store, self._rank = prepared, scheduler, store, rank
        self._reuse, environment = reuse, prepared.environment
        settings = {name: value for name, value in prepared.facts.configuration.items() if name != "seeds"}
        task = prepared.contents.digest_of(prepared.task.bears_on_trials)
        self._common = key_of(task, settings, environment_part(environment, prepared.setup))
        # No key can hold what a network gives, or what another machine has in place of an image.
        self._keyed = not environment.network and (scheduler.is_local or bool(environment.image))
        # What all of it read outside the task. None once any of it is unfit for the cache.
        self.inputs: Inputs = {} if self._keyed else None
        self.tried: dict[str, Tried] = {}  # by folder

    async def grade(self, work: TrialWork, *, repeat: bool = False) -> Grade:
        """A `repeat` is there to show whether the grade varies, so it passes the cache by."""
        job, cached = work.job, self._keyed and not repeat
        if not (tried := self._recall(job) if cached and self._reuse else None):
            # Seed by seed, so that a worker draws each seed's cases once.
            tried = await self._scheduler.submit(work, (self._rank, self._prepared.seeds.index(job.seed)))
            if cached:
                self._keep(job, tried)
        self.tried[job.folder] = tried
        self.inputs = merged([self.inputs, None if repeat else tried.inputs])
        return tried.grade

    async def errand(self, errand: Errand[Result]) -> Result | GradeproofError:
        prepared, reusable = self._prepared, errand if isinstance(errand, Reusable) and self._keyed else None
        key = key_of(self._common, prepared.seeds, reusable.name) if reusable else ""
        entry = self._store.get(key) if reusable and self._reuse else None
        result: Result | GradeproofError
        result, inputs = pickle.loads(entry.value) if entry else (GradeproofError(), None)
        if not are_current(inputs):
            trial = UnkeptTrial(prepared.seeds[0], prepared.environment)
            result, inputs = await self._scheduler.submit(ErrandWork(errand, prepared.task, trial), (self._rank, 0))
            if reusable and not isinstance(result, GradeproofError) and reusable.is_final(result) and self._fit(inputs):
                self._store.put(key, pickle.dumps((result, inputs)))
        self.inputs = merged([self.inputs, inputs])
        return result

    def forget(self, jobs: Iterable[Job]) -> None:
        """These trials are to be run again next time, and so is the one that confirmed each."""
        for job in jobs:
            self.inputs = None
            for each in (job, job.again()):
                self._store.drop(self._key(each))

    def _key(self, job: Job) -> str:
        # With the folder in it, the trial that confirms a finding is never the first one over again.
        candidate = job.candidate
        about = [candidate.kind, candidate.defect, candidate.forked, bool(candidate.state), digest(candidate.files)]
        return key_of(self._common, job.folder, job.seed, about)

    def _fit(self, inputs: Inputs) -> bool:
        return inputs is not None and self._prepared.contents.is_current()

    def _keep(self, job: Job, tried: Tried) -> None:
        if tried.grade.score is None or not self._fit(tried.inputs):
            self._store.drop(self._key(job))
        else:
            value = [tried.grade.model_dump(), tried.inputs, tried.ran_out_of_time, job.provenance.task_path]
            self._store.put(self._key(job), json.dumps(value).encode(), job.run, tried.files)

    def _recall(self, job: Job) -> Tried | None:
        if not (entry := self._store.get(self._key(job))):
            return None
        grade, inputs, ran_out_of_time, task_path = json.loads(entry.value)
        if not (are_current(inputs) and self._store.restore(entry, job.run)):
            return None
        if task_path != job.provenance.task_path:  # `recheck` looks for the grader there.
            manifest = json.loads((path := job.run / job.folder / MANIFEST).read_bytes())
            write_whole(path, json.dumps(manifest | {"task_path": job.provenance.task_path}).encode())
        return Tried(Grade(**grade), tuple(entry.paths), inputs, ran_out_of_time, cached=True)
