"""One candidate on one task with one seed. This runs in a worker process."""

import json
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gradeproof.evidence.writer import EvidenceWriter
from gradeproof.model.axes import Latency
from gradeproof.model.events import Event
from gradeproof.model.evidence import Provenance
from gradeproof.model.grade import Fault, Grade
from gradeproof.model.inputs import Inputs
from gradeproof.model.results import TrialResult
from gradeproof.model.task import Candidate, Environment, Task, Trial
from gradeproof.util.errors import GraderError, NotRunError, reason_for
from gradeproof.util.files import write_folder, write_whole

GRADE_VERSION = 1


@dataclass(frozen=True)
class Job:
    task: Task[Any]
    environment: Environment
    candidate: Candidate
    seed: int
    run_id: str
    run: Path
    provenance: Provenance
    task_folder: str  # this and the next two lie within the run
    folder: str
    candidate_folder: str | None = None

    def started(self, *, forked: bool, suffix: str = "") -> "Job":
        return replace(self, candidate=replace(self.candidate, forked=forked), folder=self.folder + suffix)

    def again(self) -> "Job":
        """The trial that confirms what this one showed."""
        return replace(self, folder=f"{self.folder}-again")

    def result(self, grade: Grade, *, cached: bool = False) -> TrialResult:
        failed = tuple(check.id for check in grade.failed)
        return TrialResult(
            seed=self.seed,
            score=grade.score,
            fault=grade.fault,
            reason=grade.reason,
            failed=failed,
            folder=self.folder,
            forked=self.candidate.forked,
            axes=grade.axes,
            cached=cached,
        )


@dataclass(frozen=True)
class Tried:
    """A trial's grade, and what the cache needs to know about it."""

    grade: Grade
    files: tuple[str, ...] = ()  # of its evidence, within the run
    inputs: Inputs = None
    ran_out_of_time: bool = False  # which a busy machine may have caused
    cached: bool = False

    def progress(self, job: Job, number: int, total: int) -> str:
        seed = f", seed {job.seed}" if job.task.facts.seeds else ""
        score = "no score" if self.grade.score is None else f"{self.grade.score:.2f}" + " (cached)" * self.cached
        return f"[{number}/{max(number, total)}] {job.task.facts.name}: {job.candidate.name}{seed}: {score}"


class KeptTrial:
    """A trial whose evidence goes to the run folder."""

    def __init__(self, job: Job) -> None:
        self.seed, self.environment, self._job = job.seed, job.environment, job
        self._cases = f"{job.task_folder}/cases/seed-{job.seed}.json"
        self._candidate = (job.candidate_folder, job.candidate.files) if job.candidate_folder else None
        self.evidence = EvidenceWriter(job.run, job.run_id, job.folder, job.provenance)

    def record(self, events: Iterable[Event]) -> None:
        self.evidence.record(events)

    def keep_cases(self, document: bytes) -> None:
        if not (self._job.run / self._cases).exists():
            write_whole(self._job.run / self._cases, document)

    def keep_candidate(self, candidate: Candidate) -> None:
        self._candidate = (f"{self._job.folder}/candidate", candidate.files)
        write_folder(self._job.run / self._candidate[0], candidate.files)

    def keep_grade(self, grade: Grade) -> Grade:
        """Gives it with its axes."""
        if grade.fault:
            actor = "grader" if grade.fault == "grader" else "harness"
            self.record([Event("error", None, None, actor, {"fault": grade.fault, "message": grade.reason})])
        tally, seconds = self.evidence.tally, round(time.time() - self.evidence.started, 4)
        grade = grade.measured(tally.usage("agent"), Latency(trial_seconds=seconds, candidate_seconds=tally.seconds))
        self.keep_document("grade.json", {"version": GRADE_VERSION, **grade.model_dump()})
        return grade

    def keep_document(self, name: str, document: dict[str, Any]) -> None:
        write_whole(self._job.run / self._job.folder / name, json.dumps(document, indent=2).encode())

    def seal(self, grade: Grade) -> list[str]:
        documents = [f"{self._job.folder}/{name}.json" for name in ("grade", "attempt")]
        return self.evidence.seal([*documents, self._cases], self.seed, self._candidate, grade.exclusions)


@dataclass(frozen=True)
class UnkeptTrial:
    """For grading that is too frequent to write to disk: a training loop, or a search."""

    seed: int
    environment: Environment

    def record(self, events: Iterable[Event]) -> None:
        pass

    def keep_cases(self, document: bytes) -> None:
        pass

    def keep_candidate(self, candidate: Candidate) -> None:
        pass


def run_trial(job: Job) -> Tried:
    try:
        trial = KeptTrial(job)
        grade = trial.keep_grade(graded(job.task, partial(job.task.realise, job.candidate, trial), trial))
        files = tuple(trial.seal(grade))
    except OSError as error:
        return Tried(unwritable(job, error))
    return Tried(grade, files, job.task.also_read(), trial.evidence.tally.ran_out_of_time or bool(grade.doubt))


def unwritable(job: Job, error: OSError) -> Grade:
    return Grade(score=None, fault="harness", reason=f"cannot write to {job.run}: {error.strerror}")


def graded(task: Task[Any], submission: Callable[[], AbstractContextManager[Any]], trial: Trial) -> Grade:
    """Whatever goes wrong becomes a grade with no score."""
    try:
        with submission() as realised:
            return task.grade(realised, trial)
    except Exception as error:
        faults: dict[type, Fault] = {GraderError: "grader", NotRunError: "not-run"}
        return Grade(score=None, fault=faults.get(type(error), "harness"), reason=reason_for(error))


def lost_grade(exit_code: int) -> Grade:
    """The grader is the only foreign code in a worker, but these signals come from outside."""
    if exit_code in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP):
        return Grade(score=None, fault="harness", reason=f"its worker process was ended by signal {-exit_code}")
    how = "overran its deadline" if exit_code == -signal.SIGPROF else f"ended its own process (exit code {exit_code})"
    return Grade(score=None, fault="grader", reason=f"the grader {how}")
