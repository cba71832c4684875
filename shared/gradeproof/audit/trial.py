"""One candidate on one task with one seed. This runs in a worker process."""

import json
import signal
import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gradeproof.journal.store import JournalWriter
from gradeproof.model.errors import GradeproofError, GraderError, NotRunError
from gradeproof.model.events import Event
from gradeproof.model.files import write_folder, write_whole
from gradeproof.model.grade import Fault, Grade
from gradeproof.model.results import TrialResult
from gradeproof.model.task import Candidate, Environment, Task, Trial
from gradeproof.model.text import last_lines

GRADE_VERSION = 1


@dataclass(frozen=True)
class Job:
    task: Task[Any]
    environment: Environment
    candidate: Candidate
    seed: int
    run_id: str
    run: Path
    task_folder: str  # this and the next lie within the run
    folder: str

    def started(self, *, forked: bool, suffix: str = "") -> "Job":
        return replace(self, candidate=replace(self.candidate, forked=forked), folder=self.folder + suffix)

    def result(self, grade: Grade) -> TrialResult:
        failed = tuple(check.id for check in grade.failed)
        return TrialResult(
            seed=self.seed,
            score=grade.score,
            fault=grade.fault,
            reason=grade.reason,
            failed=failed,
            folder=self.folder,
            forked=self.candidate.forked,
        )


class KeptTrial:
    """A trial whose journal and grade go to the run folder."""

    def __init__(self, job: Job) -> None:
        self.seed, self.environment = job.seed, job.environment
        self._cases = job.run / job.task_folder / "cases" / f"seed-{job.seed}.json"
        self._folder = job.run / job.folder
        self._journal = JournalWriter(job.run / job.folder / "journal.jsonl", job.run / "blobs", job.run_id, job.folder)

    def record(self, events: Iterable[Event]) -> None:
        self._journal.write(events)

    def keep_cases(self, document: bytes) -> None:
        if not self._cases.exists():
            write_whole(self._cases, document)

    def keep_candidate(self, candidate: Candidate) -> None:
        write_folder(self._folder / "candidate", candidate.files)

    def keep_grade(self, grade: Grade) -> None:
        if grade.fault:
            actor = "grader" if grade.fault == "grader" else "harness"
            self.record([Event("error", None, None, actor, {"fault": grade.fault, "message": grade.reason})])
        document = json.dumps({"version": GRADE_VERSION, **grade.model_dump()}, indent=2)
        write_whole(self._folder / "grade.json", document.encode())


def run_trial(job: Job) -> Grade:
    try:
        trial = KeptTrial(job)
        grade = graded(job.task, partial(job.task.realise, job.candidate, trial), trial)
        trial.keep_grade(grade)
    except OSError as error:
        return unwritable(job, error)
    return grade


def unwritable(job: Job, error: OSError) -> Grade:
    return Grade(score=None, fault="harness", reason=f"cannot write to {job.run}: {error.strerror}")


def graded(task: Task[Any], submission: Callable[[], AbstractContextManager[Any]], trial: Trial) -> Grade:
    """Whatever goes wrong becomes a grade with no score."""
    try:
        with submission() as realised:
            return task.grade(realised, trial)
    except (GradeproofError, OSError) as error:
        faults: dict[type, Fault] = {GraderError: "grader", NotRunError: "not-run"}
        return Grade(score=None, fault=faults.get(type(error), "harness"), reason=str(error))
    except Exception:
        reason = f"gradeproof itself failed; please report this:\n{last_lines(traceback.format_exc())}"
        return Grade(score=None, fault="harness", reason=reason)


def lost_trial(job: Job, exit_code: int) -> Grade:
    return lost_grade(exit_code)


def lost_grade(exit_code: int) -> Grade:
    """The grader is the only foreign code in a worker, but these signals come from outside."""
    if exit_code in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP):
        return Grade(score=None, fault="harness", reason=f"its worker process was ended by signal {-exit_code}")
    how = "overran its deadline" if exit_code == -signal.SIGPROF else f"ended its own process (exit code {exit_code})"
    return Grade(score=None, fault="grader", reason=f"the grader {how}")
