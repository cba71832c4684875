"""A process that holds one task, and grades for a WarmGrader.

It is started afresh and not forked, since a trainer has threads and devices that a fork would break.
"""

import socket
import subprocess
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from gradeproof.audit.pool import SECONDS_TO_CLEAR_UP, fresh_interpreter, settle_in
from gradeproof.audit.trial import UnkeptTrial, graded, lost_grade
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, Environment, Task


class Worker:
    """Used by one thread at a time."""

    def __init__(self, task: Task[Any], environment: Environment) -> None:
        self._setup = (task, environment)
        self._start()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = fresh_interpreter(__name__, "serve", theirs.fileno())
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
            )
        ours.setblocking(True)
        self._connection, self._has_task = Connection(ours.detach()), False

    def grade(self, candidate: Candidate, seed: int) -> Grade:
        if self._process.poll() is not None:
            self.stop()
            self._start()
        try:
            if not self._has_task:
                self._connection.send(self._setup)
                self._has_task = True
            self._connection.send((candidate, seed))
            grade: Grade = self._connection.recv()
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(SECONDS_TO_CLEAR_UP)
            return lost_grade(self.stop())
        except BaseException:
            self.stop(busy=True)  # Or its answer would go to the next caller.
            raise
        return grade

    def stop(self, *, busy: bool = False) -> int:
        if busy:
            self._process.terminate()
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_CLEAR_UP)
        self._process.kill()
        return self._process.wait()


def serve(descriptor: int) -> None:
    with suppress(KeyboardInterrupt, EOFError, OSError), Connection(descriptor) as connection:
        cold, environment = connection.recv()
        settle_in()
        with cold.warmed() as task:
            while True:
                candidate, seed = connection.recv()
                trial = UnkeptTrial(seed, environment)
                connection.send(graded(task, partial(task.realise, candidate, trial), trial))
