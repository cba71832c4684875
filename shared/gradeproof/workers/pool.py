"""A pool of forked workers on this machine.

The standard library's pools cannot say which job a dead worker held, nor stop a running job, and a grader is free to
crash its process.
"""

import os
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, TypeVar

from gradeproof.sandbox.images.leftovers import clear_leftovers
from gradeproof.workers.worker import SECONDS_TO_CLEAN_UP, ForkedWorker, Worker, WorkerDied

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
    """Runs up to `size` jobs at once."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._owners: dict[Worker, Hashable | None] = {}  # every worker, the least recently used first
        self._running: dict[Worker, Job[Any]] = {}

    @property
    def has_room(self) -> bool:
        return len(self._running) < self.size

    @property
    def idle(self) -> bool:
        return not self._running

    def submit(self, job: Job[Any]) -> None:
        """Start a job. Call this only while `has_room`."""
        idle = [worker for worker in self._owners if worker not in self._running]
        worker = next((each for each in idle if self._owners[each] == job.owner), None)
        if worker is None:
            # The trials of neighbouring tasks interleave, so some idle workers are worth keeping.
            if len(self._owners) >= 3 * self.size:
                del self._owners[idle[0]]
                idle[0].stop()
            worker = ForkedWorker()
        self._owners.pop(worker, None)
        self._owners[worker] = job.owner
        self._running[worker] = job
        worker.send(job)

    def finished(self, others: Sequence[Connection] = ()) -> Iterator[tuple[Job[Any], Any]]:
        """Wait until a job has ended or one of `others` can be read, and yield each ended job with its result."""
        ready = wait([*(worker.connection for worker in self._running), *others])
        for worker in [each for each in self._running if each.connection in ready]:
            job = self._running.pop(worker)
            try:
                result = worker.receive()
            except WorkerDied as died:
                del self._owners[worker]
                result = job.lost(died.exit_code)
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
