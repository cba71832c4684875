"""Runs one trial in a worker: one candidate on one task with one seed. Its evidence goes to the run folder."""

import hashlib
import json
import shutil
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, TypeVar

from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.evidence.writer import EvidenceWriter
from gradeproof.formats.base import Task, Trial, has
from gradeproof.model.events import Event
from gradeproof.model.evidence import Provenance
from gradeproof.model.grade import Grade, Latency
from gradeproof.model.results import TrialResult
from gradeproof.model.task import Candidate, Environment
from gradeproof.util.errors import GraderError, HarnessError, MachineBusyError, NotRunError, log, reason_for
from gradeproof.util.files import write_folder, write_whole
from gradeproof.workers.pool import cores
from gradeproof.workers.worker import Worker, WorkerDied, resources

Value = TypeVar("Value")
GRADE_VERSION = 1
# In a worker: a task and its environment, with that task's `warmed()`.
_kept: list[tuple[Task, Environment, Task]] = []
_keeper = ExitStack()


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """What a job returned, with what the cache needs to know about it."""

    value: Value
    files: tuple[str, ...] = ()  # the evidence, by its paths within the run
    outside_use: str | None = None  # something outside the task that the grader used
    timed_out: bool = False
    cached: bool = False


@dataclass(frozen=True)
class TaskJob(ABC):
    """The base of every job that works on one task."""

    task: Task
    environment: Environment
    seed: int

    @property
    def owner(self) -> Path | None:
        return self.task.facts.path if has(self.task, "moved_to") else None

    @property
    def may_sleep(self) -> bool:
        """Whether this runs a container task's own scripts, which often sleep or wait for a server."""
        return has(self.task, "overlay_lacks")

    @property
    def redaction(self) -> Redaction:
        return Redaction(self.environment.variables)

    @abstractmethod
    def __call__(self) -> Any: ...

    @abstractmethod
    def failed(self, error: Exception) -> Any:
        """Return the job's result for when it could not be done."""

    def lost(self, exit_code: int) -> Any:
        return self.failed(death_of_worker(self.task, exit_code))

    def starved(self, outcome: Outcome[Any]) -> bool:
        """Return whether the machine was too busy for this job."""
        return isinstance(outcome.value, MachineBusyError)

    def discard(self) -> None:  # noqa: B027
        """Remove what the job wrote, so that it can run again."""

    def _outside_use(self) -> str | None:
        return self.task.outside_use() if has(self.task, "outside_use") else None


@dataclass(frozen=True)
class CallJob(TaskJob, Generic[Value]):
    """Calls a function with the task, for a survey or a search. It stores no evidence."""

    function: Callable[[Any, Trial], Value]

    def __call__(self) -> Outcome[Value | HarnessError]:
        with (redaction := self.redaction).of_errors():
            try:
                function, task = redaction.restore((self.function, self.task))
                value = function(task, Trial(self.seed, self.environment))
                outcome: Outcome[Value | HarnessError] = Outcome(value, (), self._outside_use())
            except Exception as error:
                outcome = self.failed(error)
        return replace(outcome, value=redaction.redact(outcome.value))

    def failed(self, error: Exception) -> Outcome[Value | HarnessError]:
        return Outcome(error if isinstance(error, MachineBusyError) else HarnessError(reason_for(error)))


@dataclass(frozen=True)
class TrialJob(TaskJob):
    """Grades one candidate, and stores the journal, the grade and the manifest in `folder`."""

    candidate: Candidate
    provenance: Provenance
    run_id: str
    run: Path
    task_folder: str  # this and the next two are relative to the run
    folder: str
    candidate_folder: str | None = None
    hash_seed: int | None = None  # run the grader in a new interpreter with this hash seed
    loaded: bool = False  # keep every core busy meanwhile

    def starved(self, outcome: Outcome[Grade]) -> bool:
        return outcome.value.cause == "busy machine" and not self.loaded

    def discard(self) -> None:
        shutil.rmtree(self.run / self.folder, ignore_errors=True)

    def __call__(self) -> Outcome[Grade]:
        if self.hash_seed is not None:
            return self._in_new_interpreter()
        try:
            trial = KeptTrial(self)
            task, candidate = trial.redaction.restore((self.task, self.candidate))
            if candidate.forked and self.environment.sandbox == "bwrap":
                task = _with_kept_sandbox(task, self.environment)
            with _load(cores() if self.loaded else 0), trial.redaction.of_errors():
                grade = graded(lambda: task.run(candidate, trial))
            grade = trial.keep_grade(grade)
            files = trial.seal(grade)
        except OSError as error:
            return self.failed(error)
        log.debug("%s: score %s, fault %s", self.folder, grade.score, grade.fault)
        return Outcome(grade, files, self._outside_use(), trial.evidence.tally.ran_out_of_time or bool(grade.doubt))

    def failed(self, error: Exception) -> Outcome[Grade]:
        return Outcome(no_score(error))

    def _in_new_interpreter(self) -> Outcome[Grade]:
        worker = Worker({"PYTHONHASHSEED": str(self.hash_seed)})
        try:
            worker.call(_import_numpy)
            return worker.call(replace(self, hash_seed=None))
        except WorkerDied as died:
            return self.failed(death_of_worker(self.task, died.exit_code))
        finally:
            worker.stop()

    def variant(self, suffix: str, **changes: Any) -> "TrialJob":
        """Return another trial of the same candidate and seed, whose folder has this suffix."""
        return replace(self, folder=self.folder + suffix, **changes)

    def result(self, grade: Grade, *, cached: bool = False) -> TrialResult:
        """Return this trial's entry in the run's results."""
        return TrialResult(
            seed=self.seed,
            score=grade.score,
            fault=grade.fault,
            reason=grade.reason,
            failed=tuple(check.id for check in grade.failed),
            folder=self.folder,
            forked=self.candidate.forked,
            axes=grade.axes,
            cached=cached,
        )


class KeptTrial(Trial):
    """A trial whose evidence goes to the run folder."""

    def __init__(self, job: TrialJob) -> None:
        super().__init__(job.seed, job.environment)
        self._job = job
        self.redaction = job.redaction
        self._cases = f"{job.task_folder}/cases/seed-{job.seed}.json"
        self._candidate = (job.candidate_folder, job.candidate.files) if job.candidate_folder else None
        self.evidence = EvidenceWriter(job.run, job.run_id, job.folder, job.provenance)

    def record(self, events: Iterable[Event]) -> None:
        self.evidence.record(map(self.redaction.redact_event, events))

    def keep_cases(self, document: bytes) -> None:
        if not (self._job.run / self._cases).exists():
            write_whole(self._job.run / self._cases, document)

    def keep_candidate(self, candidate: Candidate) -> None:
        self._candidate = (f"{self._job.folder}/candidate", candidate.files)
        write_folder(self._job.run / self._candidate[0], candidate.files)

    def keep_grade(self, grade: Grade) -> Grade:
        """Write grade.json, and return the grade with its six axes."""
        grade = self.redaction.redact(grade)
        if grade.fault:
            actor = "grader" if grade.fault == "grader" else "harness"
            self.record([Event("error", None, None, actor, {"fault": grade.fault, "message": grade.reason})])
        tally = self.evidence.tally
        latency = Latency(trial_seconds=round(time.time() - self.evidence.started, 4), candidate_seconds=tally.seconds)
        grade = grade.measured(tally.usage("agent"), latency)
        self.keep_document("grade.json", {"version": GRADE_VERSION, **grade.model_dump()})
        return grade

    def keep_document(self, name: str, document: dict[str, Any]) -> None:
        write_whole(self._job.run / self._job.folder / name, json.dumps(document, indent=2).encode())

    def seal(self, grade: Grade) -> tuple[str, ...]:
        """Write the manifest, and return the paths of all the trial's evidence."""
        documents = [f"{self._job.folder}/{name}.json" for name in ("grade", "attempt")]
        return tuple(self.evidence.seal([*documents, self._cases], self.seed, self._candidate, grade.exclusions))


def _with_kept_sandbox(task: Task, environment: Environment) -> Task:
    """Return the task with a sandbox that this worker's quick starts share, and that is cleared after each.

    A container would keep its image from being pruned, so this is for bubblewrap only.
    """
    if not has(task, "warmed"):
        return task
    if not _kept or _kept[0][:2] != (task, environment):
        _keeper.close()
        _kept[:] = [(task, environment, resources.enter_context(_keeper).enter_context(task.warmed()))]
    return _kept[0][2]


def graded(run: Callable[[], Grade]) -> Grade:
    """Call a function that grades. Any error becomes a grade with no score."""
    try:
        return run()
    except Exception as error:
        return no_score(error)


def no_score(error: Exception) -> Grade:
    """Return the grade of a trial that ended in an error, saying whose fault that is."""
    if isinstance(error, GraderError):
        return Grade(score=None, fault="grader", cause=error.cause, reason=reason_for(error))
    if isinstance(error, MachineBusyError):
        return Grade(score=None, fault="harness", cause="busy machine", reason=reason_for(error))
    return Grade(score=None, fault="not-run" if isinstance(error, NotRunError) else "harness", reason=reason_for(error))


def death_of_worker(task: Task, exit_code: int) -> Exception:
    """Return the error for a worker that died. A grader is blamed only if it ran there, and no outside signal came."""
    if exit_code in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP):
        return HarnessError(f"the worker process was ended by signal {-exit_code}")
    if not has(task, "moved_to"):
        return HarnessError(f"the worker process crashed (exit code {exit_code})")
    if exit_code == -signal.SIGPROF:
        return GraderError("the grader overran its deadline", cause="time limit")
    return GraderError(f"the grader ended its own process (exit code {exit_code})")


def _import_numpy() -> None:
    import_module("numpy.random")  # Under load, this import would take longer than the trial.


@contextmanager
def _load(threads: int) -> Iterator[None]:
    """Keep cores busy. Hashing releases the interpreter's lock, and threads cannot be left behind as processes can."""
    enough = threading.Event()

    def burn() -> None:
        block = bytes(4 << 20)
        while not enough.is_set():
            hashlib.sha512(block)

    for _ in range(threads):
        threading.Thread(target=burn, name="load", daemon=True).start()
    try:
        yield
    finally:
        enough.set()
