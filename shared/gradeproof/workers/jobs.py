"""The kinds of work that an examination hands to a worker."""

import hashlib
import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from gradeproof.model.grade import Grade
from gradeproof.model.inputs import Inputs
from gradeproof.model.probe import Errand
from gradeproof.model.task import Environment, Task
from gradeproof.util.errors import GradeproofError, HarnessError, reason_for
from gradeproof.workers.pool import cores, fresh_interpreter, settle_in
from gradeproof.workers.trial import Job, Tried, UnkeptTrial, lost_grade, run_trial

Result = TypeVar("Result")
Outcome = tuple[Result | GradeproofError, Inputs]
# On another machine, this need not be the grader's fault.
ABSENT = re.compile(r"raised (ModuleNotFound|Import|FileNotFound|Permission)Error")


class Work(Protocol[Result]):
    """It is pickled, and done in a worker."""

    @property
    def task(self) -> Task[Any]: ...

    @property
    def environment(self) -> Environment: ...

    @property
    def run(self) -> Path | None:
        """The folder that it writes to."""

    def do(self) -> Result: ...

    def lost(self, exit_code: int) -> Result:
        """The result if its worker died."""

    def failed(self, reason: str) -> Result:
        """The result if no worker could do it."""

    def returned(self, result: Result) -> Result:
        """What a result from another machine counts for."""


@dataclass(frozen=True)
class TrialWork:
    job: Job
    hash_seed: int | None = None  # of the grader
    loaded: bool = False

    @property
    def task(self) -> Task[Any]:
        return self.job.task

    @property
    def environment(self) -> Environment:
        return self.job.environment

    @property
    def run(self) -> Path:
        return self.job.run

    def do(self) -> Tried:
        if self.hash_seed is not None:
            return self._in_new_interpreter()
        with _load(cores() if self.loaded else 0):
            return run_trial(self.job)

    def lost(self, exit_code: int) -> Tried:
        return Tried(lost_grade(exit_code), inputs={})

    def failed(self, reason: str) -> Tried:
        return Tried(Grade(score=None, fault="harness", reason=reason))

    def returned(self, result: Tried) -> Tried:
        if (
            self.task.facts.graded_in_worker
            and result.grade.fault == "grader"
            and ABSENT.search(str(result.grade.reason))
        ):
            return self.failed(f"{result.grade.reason}\nOnly the task's folder is sent to the cluster's workers.")
        return result

    def _in_new_interpreter(self) -> Tried:
        variables = {**os.environ, "PYTHONHASHSEED": str(self.hash_seed)}
        command = fresh_interpreter(__name__, "serve_one")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as process:
            try:
                output, _ = process.communicate(pickle.dumps(replace(self, hash_seed=None)))
            finally:
                process.terminate()
        tried: Tried = pickle.loads(output) if output else self.lost(process.returncode)
        return tried


def serve_one() -> None:
    with open(os.dup(1), "wb") as results:
        settle_in()
        work = pickle.load(sys.stdin.buffer)
        import_module("numpy.random")  # Before any load, under which imports would take longer than the trial.
        pickle.dump(work.do(), results)


@contextmanager
def _load(threads: int) -> Iterator[None]:
    """Hashing releases the interpreter's lock, so threads can fill the cores, and they cannot be left behind."""
    enough, block = threading.Event(), bytes((4 << 20) * bool(threads))

    def burn() -> None:
        while not enough.is_set():
            hashlib.sha512(block)

    for _ in range(threads):
        threading.Thread(target=burn, name="load", daemon=True).start()
    try:
        yield
    finally:
        enough.set()


@dataclass(frozen=True)
class ErrandWork(Generic[Result]):
    errand: Errand[Result]
    task: Task[Any]
    trial: UnkeptTrial

    run = None

    @property
    def environment(self) -> Environment:
        return self.trial.environment

    def do(self) -> Outcome[Result]:
        try:
            return self.errand(self.task, self.trial), self.task.also_read()
        except Exception as error:
            return self.failed(reason_for(error))

    def lost(self, exit_code: int) -> Outcome[Result]:
        return self.failed(str(lost_grade(exit_code).reason))

    def failed(self, reason: str) -> Outcome[Result]:
        return HarnessError(reason), None

    def returned(self, result: Outcome[Result]) -> Outcome[Result]:
        return result
