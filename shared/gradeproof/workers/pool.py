"""A pool of worker processes on this machine.

The standard library's pools cannot say which job a dead worker held, nor stop a running job, and a grader is free to
crash its process.
"""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, TypeVar

from gradeproof.model.setup import Say, quietly
from gradeproof.sandbox.images.leftovers import clear_leftovers
from gradeproof.workers.worker import SECONDS_TO_CLEAN_UP, ForkedWorker, Told, Worker, WorkerDied

Result = TypeVar("Result", covariant=True)


class Job(Protocol[Result]):
    """A picklable piece of work for a worker."""

    @property
    def owner(self) -> Hashable | None:
        """The task whose code this job imports, if any. Jobs of different owners never share a process."""

    def __call__(self) -> Result: ...

    def lost(self, exit_code: int) -> Result:
        """Return the result for when the worker died."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def wait_for_cpu(most: float) -> float:
    """Wait until a busy loop gets most of a core, for about `most` seconds at most. Return how long that took."""
    began = time.monotonic()
    while (start := time.monotonic()) < began + most:
        used = time.thread_time()
        while (now := time.monotonic()) < start + 0.2:
            pass
        if time.thread_time() - used > 0.6 * (now - start):
            break
        time.sleep(2)
    return time.monotonic() - began


class Pool:
    """Runs up to `size` jobs at once, and has room for `spare` more."""

    def __init__(self, size: int, new_worker: Callable[[], Worker] = ForkedWorker, *, spare: int = 0) -> None:
        self.size = size
        self._spare = spare
        self._new_worker = new_worker
        self._owners: dict[Worker, Hashable | None] = {}  # every worker, the least recently used first
        self._running: dict[Worker, tuple[Job[Any], Say]] = {}

    @property
    def has_room(self) -> bool:
        return len(self._running) < self.size + self._spare

    @property
    def idle(self) -> bool:
        return not self._running

    @property
    def connections(self) -> list[Connection]:
        """The connections on which a progress message or a result is due."""
        return [worker.connection for worker in self._running]

    def submit(self, job: Job[Any], say: Say = quietly) -> None:
        """Start a job, whose progress messages go to `say`. Call this only while `has_room`."""
        idle = [worker for worker in self._owners if worker not in self._running]
        worker = next((worker for worker in idle if self._owners[worker] == job.owner), None)
        if worker is None:
            # The trials of neighbouring tasks interleave, so some idle workers are worth keeping.
            if idle and len(self._owners) >= 3 * self.size:
                del self._owners[idle[0]]
                idle[0].stop()
            worker = self._new_worker()
        self._owners.pop(worker, None)
        self._owners[worker] = job.owner
        self._running[worker] = job, say
        worker.send(job)

    def finished(self, others: Sequence[Connection] = (), seconds: float | None = None) -> Iterator[tuple[Any, Any]]:
        """Wait until a worker or one of `others` has sent something, and yield each ended job with its result."""
        ready = wait([*self.connections, *others], seconds)
        for worker in [worker for worker in self._running if worker.connection in ready]:
            job, say = self._running[worker]
            try:
                result = worker.receive()
            except WorkerDied as died:
                del self._owners[worker]
                result = job.lost(died.exit_code)
            if isinstance(result, Told):
                say(result.message)
            else:
                del self._running[worker]
                yield job, result

    def results(self, jobs: Iterable[Job[Any]]) -> Iterator[tuple[Any, Any]]:
        """Yield each job with its result, as they end. The next job is taken only once there is room for it."""
        waiting = iter(jobs)
        while True:
            while self.has_room and (job := next(waiting, None)):
                self.submit(job)
            if self.idle:
                return
            yield from self.finished()

    def close(self) -> None:
        """Stop every worker, and any job that still runs."""
        for worker in self._owners:
            worker.process.terminate()
        deadline = time.monotonic() + SECONDS_TO_CLEAN_UP
        for worker in self._owners:
            worker.stop(max(0, deadline - time.monotonic()))
        if self._running:
            clear_leftovers()  # of a worker that had to be killed
