"""A process that holds one task, and grades for a WarmGrader."""

from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, Environment, Task
from gradeproof.workers.pool import settle_in
from gradeproof.workers.trial import UnkeptTrial, graded, lost_grade
from gradeproof.workers.worker import Child, Lost


class Worker:
    """Used by one thread at a time."""

    def __init__(self, task: Task[Any], environment: Environment) -> None:
        self._setup = (task, environment)
        self._child, self._has_task = Child(__name__), False

    def grade(self, candidate: Candidate, seed: int) -> Grade:
        if not self._child.alive:
            self.stop()
            self._child, self._has_task = Child(__name__), False
        first, self._has_task = [] if self._has_task else [self._setup], True
        try:
            grade: Grade = self._child.ask(*first, (candidate, seed))
        except Lost as lost:
            return lost_grade(lost.exit_code)
        return grade

    def stop(self) -> None:
        self._child.stop()


def serve(descriptor: int) -> None:
    with suppress(KeyboardInterrupt, EOFError, OSError), Connection(descriptor) as connection:
        cold, environment = connection.recv()
        settle_in()
        with cold.warmed() as task:
            while True:
                candidate, seed = connection.recv()
                trial = UnkeptTrial(seed, environment)
                connection.send(graded(task, partial(task.realise, candidate, trial), trial))
