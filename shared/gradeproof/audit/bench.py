"""What all the probes of one task share: its trials, its survey and its findings."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from gradeproof.audit.entries import Entry
from gradeproof.audit.prepared import PreparedTask
from gradeproof.audit.scheduler import Pending, Scheduler
from gradeproof.audit.trial import Job, UnkeptTrial
from gradeproof.audit.work import ErrandWork, TrialWork
from gradeproof.model.errors import GradeproofError
from gradeproof.model.findings import Finding, MutantResult
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Errand
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, Task, Trial

Result = TypeVar("Result")


@dataclass
class Terms:
    """How the user wants every task of a run to be examined."""

    only: Collection[str] = ()
    may_fork: bool = True
    budget: float | None = None
    tasks: int = 1  # that share the workers
    _search_began: float | None = None

    def deadline(self) -> float:
        self._search_began = self._search_began or time.time()
        return self._search_began + (float("inf") if self.budget is None else self.budget)


@dataclass
class Bench:
    prepared: PreparedTask
    scheduler: Scheduler
    terms: Terms
    rank: int  # the task's place in the run
    scratch: Path
    on_trial: Callable[[Job | None, Grade | None], None]
    entries: list[Entry] = field(default_factory=list)
    findings: dict[object, Finding | None] = field(default_factory=dict)
    mutants: list[MutantResult] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    _jobs: dict[tuple[str, str], list[Job]] = field(default_factory=dict)
    _trials: dict[str, Pending[Grade]] = field(default_factory=dict)
    _surveys: dict[bool, Pending[list[Survey]]] = field(default_factory=dict)

    def jobs(self, candidate: Candidate) -> list[Job]:
        """One for each seed. They are the same whichever probe asks."""
        key = (candidate.kind, f"{candidate.name}:{hash(candidate.files)}")
        if key not in self._jobs:
            self._jobs[key] = self.prepared.jobs(candidate)
        return list(self._jobs[key])

    def trial(self, job: Job, *, hash_seed: int | None = None, loaded: bool = False) -> Pending[Grade]:
        if job.folder not in self._trials:
            # Seed by seed, so that a worker draws each seed's cases once.
            rank = (self.rank, self.prepared.seeds.index(job.seed))
            pending = self._trials[job.folder] = self.scheduler.submit(TrialWork(job, hash_seed, loaded), rank)
            pending.waiters.append(lambda: self.on_trial(job, pending.value))
            self.on_trial(None, None)
        return self._trials[job.folder]

    async def errands(self, errands: Iterable[Errand[Result]]) -> list[Result]:
        trial = UnkeptTrial(self.prepared.seeds[0], self.prepared.environment)
        works = [ErrandWork(errand, self.prepared.task, trial) for errand in errands]
        results = [await pending for pending in [self.scheduler.submit(work, (self.rank, 0)) for work in works]]
        for result in results:
            if isinstance(result, GradeproofError):
                raise result
        return [result for result in results if not isinstance(result, GradeproofError)]

    async def survey(self, *, again: bool) -> Survey:
        if again not in self._surveys:
            errand = partial(_survey, None if again else self.scratch)
            self._surveys[again] = self.scheduler.spawn(self.errands([errand]))
        return (await self._surveys[again])[0]


def _survey(scratch: Path | None, task: Task[Any], trial: Trial) -> Survey:
    return task.survey(trial, scratch)
