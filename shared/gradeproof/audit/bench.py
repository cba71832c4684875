"""What all the probes of one task share: its trials, its survey and its findings."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from gradeproof.audit.entries import Entry
from gradeproof.audit.prepared import PreparedTask
from gradeproof.audit.trials import Trials
from gradeproof.images.leftovers import scratch
from gradeproof.model.findings import Finding, MutantResult
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Errand
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, Task, Trial
from gradeproof.util.errors import GradeproofError
from gradeproof.workers.jobs import TrialWork
from gradeproof.workers.scheduler import Pending, Scheduler
from gradeproof.workers.trial import Job, Tried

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
    trials: Trials
    terms: Terms
    scratch: Path
    on_trial: Callable[[Job, Tried | None], None]  # when it is planned, and when it has ended
    entries: list[Entry] = field(default_factory=list)
    findings: dict[object, Finding | None] = field(default_factory=dict)
    mutants: list[MutantResult] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    _jobs: dict[tuple[str, str], list[Job]] = field(default_factory=dict)
    _grades: dict[str, Pending[Grade]] = field(default_factory=dict)
    _surveys: dict[bool, Pending[list[Survey]]] = field(default_factory=dict)

    def jobs(self, candidate: Candidate) -> list[Job]:
        """One for each seed. They are the same whichever probe asks."""
        key = (candidate.kind, f"{candidate.name}:{hash(candidate.files)}")
        if key not in self._jobs:
            self._jobs[key] = self.prepared.jobs(candidate)
        return list(self._jobs[key])

    def trial(self, job: Job) -> Pending[Grade]:
        if job.folder not in self._grades:
            self._grades[job.folder] = self.scheduler.spawn(self._graded(TrialWork(job), repeat=False))
        return self._grades[job.folder]

    def repeat(self, job: Job, number: int, *, loaded: bool) -> Pending[Grade]:
        hash_seed = number if self.prepared.facts.graded_in_worker else None
        work = TrialWork(replace(job, folder=f"{job.folder}-repeat-{number}"), hash_seed, loaded)
        return self.scheduler.spawn(self._graded(work, repeat=True))

    async def _graded(self, work: TrialWork, *, repeat: bool) -> Grade:
        self.on_trial(work.job, None)
        grade = await self.trials.grade(work, repeat=repeat)
        self.on_trial(work.job, self.trials.tried[work.job.folder])
        return grade

    async def errands(self, errands: Iterable[Errand[Result]]) -> list[Result]:
        results = await self.scheduler.together(map(self.trials.errand, errands))
        for result in results:
            if isinstance(result, GradeproofError):
                raise result
        return [result for result in results if not isinstance(result, GradeproofError)]

    async def survey(self, *, again: bool) -> Survey:
        if again not in self._surveys:
            here = partial(_survey, None if again else self.scratch)
            errand = here if again or self.scheduler.is_local else _survey_elsewhere
            self._surveys[again] = self.scheduler.spawn(self.errands([errand]))
        return (await self._surveys[again])[0]


def _survey(folder: Path | None, task: Task[Any], trial: Trial) -> Survey:
    return task.survey(trial, folder)


def _survey_elsewhere(task: Task[Any], trial: Trial) -> Survey:
    """What the reference left cannot follow the trials from machine to machine, so each runs the reference itself."""
    with scratch() as folder:
        return replace(task.survey(trial, folder), state=None)
