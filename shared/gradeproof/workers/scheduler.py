"""Runs the probes' coroutines, and feeds the jobs that they wait for to the workers in order of rank.

asyncio would not do: the library must work when its caller has an event loop running, and the pool forks.
"""

import heapq
import math
import time
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, Protocol, Self, TypeVar

from gradeproof.formats.base import Task
from gradeproof.model.setup import Say, Setup, quietly
from gradeproof.model.task import Environment
from gradeproof.util.errors import OutOfTime, UsageError
from gradeproof.workers.builds import BuildJob
from gradeproof.workers.idle_time import WINDOW_SECONDS, IdleWatch
from gradeproof.workers.jobs import TaskJob
from gradeproof.workers.pool import Pool, cores, wait_for_cpu
from gradeproof.workers.worker import ForkedWorker, Worker

Result = TypeVar("Result")
TRIES_ALONE = 2
PATIENCE = 300.0  # the seconds that one run waits, in all, for other programs to free a core
JOBS_TO_RAISE = 20  # After this many jobs that did not starve, one more may run at once.
MOST_PER_CORE = 4  # jobs at once, while they leave the cores idle


class Workers(Protocol):
    """What the scheduler needs from the local pool or a cluster."""

    size: int

    @property
    def has_room(self) -> bool: ...

    @property
    def idle(self) -> bool: ...

    def submit(self, job: TaskJob) -> None: ...

    def finished(self, others: Sequence[Connection], seconds: float | None) -> Iterator[tuple[Any, Any]]: ...

    def close(self) -> None: ...


class Future(Generic[Result]):
    """The result of a job or a coroutine, which other coroutines can await."""

    def __init__(self) -> None:
        self.done = False
        self.waiters: list[Callable[[], None]] = []
        self.value: Any = None
        self.error: Exception | None = None

    def __await__(self) -> Generator["Future[Result]", None, Result]:
        if not self.done:
            yield self
        return self.result()

    def result(self) -> Result:
        if self.error:
            raise self.error
        value: Result = self.value
        return value


def _cluster(address: str, jobs: int | None) -> Workers:
    try:
        from gradeproof.workers.dask.client import Cluster
    except ImportError:
        raise UsageError("--scheduler needs the cluster extra; in a checkout, `pip install '.[cluster]'`") from None
    return Cluster(address, jobs)


class Scheduler:
    def __init__(self, jobs: int | None, address: str | None = None, say: Say = quietly) -> None:
        """Use up to `jobs` workers at once: local ones, or those of the Dask cluster at `address`.

        By default there is one for each core, and more while container trials sleep.
        """
        self._say = say
        self.is_local = address is None
        spare = 0 if jobs else cores() * (MOST_PER_CORE - 1)
        self._pool: Workers = Pool(jobs or cores(), spare=spare) if address is None else _cluster(address, jobs)
        self.workers = self._pool.size
        self._idle = IdleWatch()
        # A Dask client has threads, so this process must not fork.
        self._builds = Pool(jobs or cores(), ForkedWorker if self.is_local else Worker)
        self._starved: deque[TaskJob] = deque()  # the jobs that the machine was too busy for, to be run again
        self._alone: TaskJob | None = None  # the one of those that runs now, beside no other job or build
        self._tries = 0  # of that one
        self._patience = PATIENCE
        self._running = 0
        self._limit = float(self.workers)  # on the jobs at once: halved when one starves, and slowly raised again
        self._queue: list[tuple[tuple[int, ...], int, float, TaskJob]] = []
        self._results: dict[int, Future[Any]] = {}
        self._ready: deque[Callable[[], None]] = deque()
        self._serial = count()
        self._routines: set[Coroutine[Any, Any, Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._builds.close()
        self._pool.close()
        for routine in self._routines:
            routine.close()

    @property
    def has_room(self) -> bool:
        return not self._ready and not self._queue and self._can_start

    @property
    def _can_start(self) -> bool:
        is_below_limit = not self.is_local or self._running < int(self._limit)
        return self._pool.has_room and is_below_limit and not (self._starved or self._alone)

    @property
    def _may_overlap(self) -> bool:
        """Whether the next job may run beyond the limit if a core is idle. None may for a while after one starved."""
        is_calm = self.is_local and self._limit >= self.workers and not (self._starved or self._alone)
        return is_calm and self._pool.has_room and bool(self._queue) and self._queue[0][-1].may_sleep

    @property
    def can_build(self) -> bool:
        return not (self._ready or self._starved or self._alone) and self._builds.has_room

    def prepare(self, task: Task, setup: Setup) -> Future[Environment]:
        """Start building a task's images, on this machine. Call this only after `can_build`."""
        self._builds.submit(job := BuildJob.of(task, setup), setup.progress)
        return self._results.setdefault(id(job), Future())

    def submit(self, job: TaskJob, rank: tuple[int, ...], deadline: float = math.inf) -> Future[Any]:
        """Queue a job. The lowest rank goes first. If its turn comes after the deadline, it fails with OutOfTime."""
        heapq.heappush(self._queue, (rank, next(self._serial), deadline, job))
        return self._results.setdefault(id(job), Future())

    def spawn(self, routine: Coroutine[Any, Any, Result]) -> Future[Result]:
        """Start a coroutine at the next turn."""
        future = Future[Result]()

        def step() -> None:
            try:
                routine.send(None).waiters.append(step)
                return
            except StopIteration as stop:
                future.value = stop.value
            except Exception as error:
                future.error = error
            self._routines.discard(routine)
            self._settle(future)

        self._routines.add(routine)
        self._ready.append(step)
        return future

    async def together(self, routines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
        """Run coroutines concurrently, and return their results. If one raises, so does this, once all have ended."""
        spawned = [self.spawn(routine) for routine in routines]
        for future in spawned:
            with suppress(Exception):
                await future
        return [future.result() for future in spawned]

    def complete(self, routine: Coroutine[Any, Any, Result]) -> Result:
        """Run the scheduler until a coroutine has ended, and return its result."""
        future = self.spawn(routine)
        while not future.done:
            self.turn()
        return future.result()

    def turn(self) -> None:
        """Advance every coroutine that can go on. If none can, wait for a worker first."""
        if not self._ready and not self._pool.idle:
            for job, value in self._pool.finished(
                self._builds.connections, WINDOW_SECONDS if self._may_overlap else None
            ):
                self._take(job, value)
                self._feed()
        elif not self._ready and self._builds.connections:
            wait(self._builds.connections)
        for build, result in self._builds.finished(seconds=0):
            future = self._results.pop(id(build))
            future.value, future.error = (None, result) if isinstance(result, Exception) else (result, None)
            self._settle(future)
        while self._ready:
            self._ready.popleft()()
        self._feed()

    def _take(self, job: TaskJob, outcome: Any) -> None:
        """Hand on a job's result or, if the machine was too busy for it, keep the job for another try."""
        self._running -= 1
        tries = self._tries if job is self._alone else 0
        self._alone = None
        if job.starved(outcome) and tries < TRIES_ALONE:
            job.discard()
            self._limit = max(1, self._limit / 2)
            self._starved.appendleft(job)
            self._tries = tries
            return
        self._tries = 0
        self._limit = min(self.workers, self._limit + 1 / JOBS_TO_RAISE)
        future = self._results.pop(id(job))
        future.value = outcome
        self._settle(future)

    def _feed(self) -> None:
        if self._starved and not (self._running or self._builds.connections):
            self._say("the machine is busy, so a trial runs again, alone, once a core is free")
            self._patience -= wait_for_cpu(self._patience) if self.is_local else 0
            self._tries += 1
            self._alone = self._starved.popleft()
            self._start(self._alone)
        while self._queue and (self._can_start or (self._may_overlap and self._idle.saw_idle_core())):
            *_, deadline, job = heapq.heappop(self._queue)
            if time.time() < deadline:
                self._start(job)
            else:
                (future := self._results.pop(id(job))).error = OutOfTime()
                self._settle(future)

    def _start(self, job: TaskJob) -> None:
        self._running += 1
        self._pool.submit(job)

    def _settle(self, future: Future[Any]) -> None:
        future.done = True
        self._ready.extend(future.waiters)
        future.waiters.clear()
