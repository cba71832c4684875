"""A worker that holds one task and its sandbox, and grades one candidate after another for a WarmGrader."""

from functools import partial

from gradeproof.formats.base import Task, Trial, Warmable
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, Environment
from gradeproof.workers.jobs import death_of_worker, graded, no_score
from gradeproof.workers.worker import Worker, WorkerDied, resources

_held: list[Task] = []  # in the worker: its task


class WarmWorker:
    """Starts a new process whenever the last one has died. Use it from one thread at a time."""

    def __init__(self, task: Task, environment: Environment) -> None:
        self._task = task
        self._environment = environment
        self._worker = Worker()
        self._has_task = False

    def grade(self, candidate: Candidate, seed: int) -> Grade:
        if self._worker.exit_code() is not None:
            self.stop()
            self._worker = Worker()
            self._has_task = False
        task = None if self._has_task else self._task
        self._has_task = True
        try:
            return self._worker.call(partial(_grade, task, candidate, Trial(seed, self._environment)))
        except WorkerDied as died:
            return no_score(death_of_worker(self._task, died.exit_code))

    def stop(self) -> None:
        self._worker.stop()


def _grade(task: Task | None, candidate: Candidate, trial: Trial) -> Grade:
    if task:
        _held.append(resources.enter_context(task.warmed()) if isinstance(task, Warmable) else task)
    return graded(partial(_held[0].run, candidate, trial))
