"""Runs coroutines whose waits are for a pool of workers.

asyncio would not do: the library must work when its caller has a loop running, and the pool forks.
"""

import heapq
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any, Generic, Protocol, Self, TypeVar

from gradeproof.util.errors import UsageError
from gradeproof.workers.jobs import Work
from gradeproof.workers.pool import Pool, cores

Result = TypeVar("Result")


class Workers(Protocol):
    """The local pool, or a cluster."""

    @property
    def size(self) -> int: ...

    @property
    def has_room(self) -> bool: ...

    @property
    def idle(self) -> bool: ...

    def submit(self, jobs: Iterable[Work[Any]]) -> None: ...

    def finished(self) -> Iterator[tuple[Work[Any], Any]]:
        """Waits for at least one."""

    def close(self) -> None:
        """Stops whatever still runs."""


class Pending(Generic[Result]):
    def __init__(self) -> None:
        self.done = False
        self.waiters: list[Callable[[], None]] = []
        self.value: Any = None
        self.error: Exception | None = None

    def __await__(self) -> Generator["Pending[Result]", None, Result]:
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
    def __init__(self, jobs: int | None, address: str | None = None) -> None:
        """`address` is that of a Dask cluster."""
        self.is_local = address is None
        self._pool: Workers = (
            Pool[Work[Any], Any](jobs or cores(), lambda work: work.do(), lambda work, code: work.lost(code))
            if address is None
            else _cluster(address, jobs)
        )
        self.workers = self._pool.size
        self._queue: list[tuple[tuple[int, ...], int, Work[Any]]] = []
        self._results: dict[int, Pending[Any]] = {}
        self._ready: deque[Callable[[], None]] = deque()
        self._serial = count()
        self._routines: set[Coroutine[Any, Any, Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()
        for routine in self._routines:
            routine.close()

    @property
    def has_room(self) -> bool:
        return not self._ready and not self._queue and self._pool.has_room

    def submit(self, work: Work[Result], rank: tuple[int, ...]) -> Pending[Result]:
        """Work of a lower rank goes first."""
        heapq.heappush(self._queue, (rank, next(self._serial), work))
        return self._results.setdefault(id(work), Pending())

    def spawn(self, routine: Coroutine[Any, Any, Result]) -> Pending[Result]:
        pending = Pending[Result]()

        def step() -> None:
            try:
                routine.send(None).waiters.append(step)
                return
            except StopIteration as stop:
                pending.value = stop.value
            except Exception as error:
                pending.error = error
            self._routines.discard(routine)
            self._settle(pending)

        self._routines.add(routine)
        self._ready.append(step)
        return pending

    async def together(self, routines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
        """If one raises, so does this, but only once all have ended."""
        spawned = [self.spawn(routine) for routine in routines]
        for pending in spawned:
            with suppress(Exception):
                await pending
        return [pending.result() for pending in spawned]

    def complete(self, routine: Coroutine[Any, Any, Result]) -> Result:
        pending = self.spawn(routine)
        while not pending.done:
            self.turn()
        return pending.result()

    def turn(self) -> None:
        """Does all that can be done now. If there was nothing, waits for a worker."""
        if not self._ready and not self._pool.idle:
            for work, value in self._pool.finished():
                pending = self._results.pop(id(work))
                pending.value = value
                self._settle(pending)
                self._feed()
        while self._ready:
            self._ready.popleft()()
        self._feed()

    def _feed(self) -> None:
        while self._queue and self._pool.has_room:
            self._pool.submit([heapq.heappop(self._queue)[-1]])

    def _settle(self, pending: Pending[Any]) -> None:
        pending.done = True
        self._ready.extend(pending.waiters)
        pending.waiters.clear()
