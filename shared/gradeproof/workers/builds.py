"""Prepares tasks in worker processes of this machine, so that their builds overlap with each other and with trials."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.formats.base import Task
from gradeproof.model.setup import Say, Setup
from gradeproof.model.task import Environment
from gradeproof.util.errors import HarnessError, UsageError, reason_for
from gradeproof.workers.worker import Told, Worker, WorkerDied, tell

REPORTED = ("notes", "no_overlay")  # the fields of an Environment that may quote a script
_shared: dict[object, Any] = {}  # in a worker: `Setup.shared`, from one task of the run to the next


def prepare(task: Task, setup: Setup) -> Environment:
    """Prepare a task. That may run its scripts with the allowed variables, so what it reports is redacted."""
    with (redaction := Redaction(setup.variables)).of_errors():
        environment = task.prepare(setup)
    return environment.model_copy(update={name: redaction.redact(getattr(environment, name)) for name in REPORTED})


@dataclass(frozen=True)
class BuildJob:
    task: Task
    setup: Setup

    @classmethod
    def of(cls, task: Task, setup: Setup) -> "BuildJob":
        return cls(task, replace(setup, progress=tell, base_images=dict(setup.base_images)))

    def __call__(self) -> Environment | Exception:
        self.setup.shared.update(_shared)
        try:
            return prepare(self.task, self.setup)
        except Exception as error:
            return (UsageError if isinstance(error, UsageError) else HarnessError)(reason_for(error))
        finally:
            _shared.update(self.setup.shared)


class Builds:
    """Runs up to `size` build jobs at once."""

    def __init__(self, size: int, new_worker: Callable[[], Worker]) -> None:
        self._size = size
        self._new_worker = new_worker
        self._idle: list[Worker] = []
        self._running: dict[Worker, tuple[BuildJob, Say]] = {}

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._size

    @property
    def connections(self) -> list[Connection]:
        """Those on which a message or a result is due."""
        return [worker.connection for worker in self._running]

    def submit(self, job: BuildJob, say: Say) -> None:
        """Start a job, whose progress messages go to `say`."""
        worker = self._idle.pop() if self._idle else self._new_worker()
        self._running[worker] = job, say
        worker.send(job)

    def finished(self) -> Iterator[tuple[BuildJob, Environment | Exception]]:
        """Yield each job that has ended with its result, without waiting."""
        for worker, (job, say) in list(self._running.items()):
            while worker in self._running and worker.connection.poll():
                try:
                    result = worker.receive()
                except WorkerDied as died:
                    del self._running[worker]
                    yield job, HarnessError(f"the process that built its image ended with status {died.exit_code}")
                    break
                if isinstance(result, Told):
                    say(result.message)
                else:
                    del self._running[worker]
                    self._idle.append(worker)
                    yield job, result

    def close(self) -> None:
        """Stop every worker, which cancels its build."""
        for worker in (workers := [*self._idle, *self._running]):
            worker.process.terminate()
        for worker in workers:
            worker.stop()
