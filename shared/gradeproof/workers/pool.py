"""Worker processes that run jobs.

The standard library's pools cannot say which job a dead worker held, nor stop one that is running, and a
grader is free to crash its process.
"""

import gc
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, Self, TypeVar

from gradeproof.images.leftovers import clear_leftovers

Job = TypeVar("Job")
Result = TypeVar("Result")
SECONDS_TO_CLEAR_UP = 2


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool(Generic[Job, Result]):
    def __init__(self, size: int, work: Callable[[Job], Result], lost: Callable[[Job, int], Result]) -> None:
        """`lost` gives the result of a job whose worker died, from the worker's exit code."""
        self.size, self._work, self._lost = size, work, lost
        self._waiting: deque[Job] = deque()
        self._workers: dict[Connection, BaseProcess] = {}
        self._running: dict[Connection, Job] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        interrupted = bool(self._running)
        for worker in self._workers.values():
            worker.terminate()
        deadline = time.monotonic() + SECONDS_TO_CLEAR_UP
        for connection in list(self._workers):
            self._retire(connection, max(0, deadline - time.monotonic()))
        if interrupted:
            clear_leftovers()  # those of a worker that had to be killed

    @property
    def has_room(self) -> bool:
        return len(self._waiting) + len(self._running) < self.size

    @property
    def idle(self) -> bool:
        return not self._waiting and not self._running

    def submit(self, jobs: Iterable[Job]) -> None:
        self._waiting.extend(jobs)
        while self._waiting and len(self._running) < self.size:
            connection = next((c for c in self._workers if c not in self._running), None) or self._spawn()
            self._running[connection] = job = self._waiting.popleft()
            with suppress(OSError):  # A dead worker shows when its result is read.
                connection.send(job)

    def finished(self) -> Iterator[tuple[Job, Result]]:
        """Waits for at least one running job."""
        ready = wait(list(self._running))
        for connection in [c for c in self._running if c in ready]:
            job = self._running.pop(connection)
            try:
                result = connection.recv()
            except (EOFError, OSError):
                result = self._lost(job, self._retire(connection, SECONDS_TO_CLEAR_UP))
            self.submit([])
            yield job, result

    def _spawn(self) -> Connection:
        # Forking spares each worker the imports, which cost as much as a trial.
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        self._workers[ours] = worker = context.Process(target=_serve, args=(theirs, self._work))
        worker.start()
        theirs.close()
        return ours

    def _retire(self, connection: Connection, patience: float) -> int:
        worker = self._workers.pop(connection)
        worker.join(patience)
        worker.kill()
        worker.join()
        connection.close()
        return worker.exitcode or 0


def fresh_interpreter(module: str, function: str, *arguments: int) -> list[str]:
    """The command for a worker that must not be a fork."""
    code = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {module} as m; m.{function}(*{arguments})"
    return [sys.executable, "-c", code, json.dumps(list(map(str, sys.path)))]


def settle_in() -> None:
    """Makes this process a worker."""
    # The parent decides when to stop, and SIGTERM unwinds through the sandbox's clean-up.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, _unwind)
    os.dup2(2, 1)  # What a grader prints must not land in the JSON on stdout.
    sys.stdout = sys.stderr
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Or numpy starts a thread for each core in every worker.
    # A trial makes many events and no cycles, so frequent collections would find nothing.
    gc.freeze()
    gc.set_threshold(50_000)


def _unwind(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # A second one, sent to the whole group, must not cut that short.
    raise KeyboardInterrupt


def _serve(connection: Connection, work: Callable[[Any], Any]) -> None:
    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        settle_in()
        threading.Thread(target=_follow_parent, daemon=True).start()
        while True:
            connection.send(work(connection.recv()))


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
