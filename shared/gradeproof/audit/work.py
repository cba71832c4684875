"""The kinds of work that an examination hands to a worker."""

import hashlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gradeproof.audit.pool import cores, fresh_interpreter, settle_in
from gradeproof.audit.trial import Job, UnkeptTrial, lost_grade, run_trial
from gradeproof.model.errors import GradeproofError, HarnessError, reason_for
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Errand
from gradeproof.model.task import Task

Result = TypeVar("Result")


@dataclass(frozen=True)
class TrialWork:
    job: Job
    hash_seed: int | None = None  # of the grader
    loaded: bool = False

    def do(self) -> Grade:
        with _load(cores() if self.loaded else 0):
            return run_trial(self.job) if self.hash_seed is None else self._in_new_interpreter()

    def lost(self, exit_code: int) -> Grade:
        return lost_grade(exit_code)

    def _in_new_interpreter(self) -> Grade:
        variables = {**os.environ, "PYTHONHASHSEED": str(self.hash_seed)}
        command = fresh_interpreter(__name__, "serve_one")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as process:
            try:
                output, _ = process.communicate(pickle.dumps(self.job))
            finally:
                process.terminate()
        grade: Grade = pickle.loads(output) if output else lost_grade(process.returncode)
        return grade


def serve_one() -> None:
    with open(os.dup(1), "wb") as results:
        settle_in()
        pickle.dump(run_trial(pickle.load(sys.stdin.buffer)), results)


@contextmanager
def _load(threads: int) -> Iterator[None]:
    """Hashing releases the interpreter's lock, so threads can fill the cores, and they cannot be left behind."""
    enough, block = threading.Event(), bytes((4 << 20) * bool(threads))

    def burn() -> None:
        while not enough.is_set():
            hashlib.sha512(block)

    for _ in range(threads):
        threading.Thread(target=burn, daemon=True).start()
    try:
        yield
    finally:
        enough.set()


@dataclass(frozen=True)
class ErrandWork(Generic[Result]):
    errand: Errand[Result]
    task: Task[Any]
    trial: UnkeptTrial

    def do(self) -> Result | GradeproofError:
        try:
            return self.errand(self.task, self.trial)
        except Exception as error:
            return HarnessError(reason_for(error))

    def lost(self, exit_code: int) -> Result | GradeproofError:
        return HarnessError(str(lost_grade(exit_code).reason))
