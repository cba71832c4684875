"""The time limit on a native grader. It uses signals, so it works only in a worker's main thread.

Time that the grader spent waiting for a CPU does not count. Only Linux reports that time, so elsewhere all time counts.
"""

import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gradeproof.sandbox.clock import Limit, proc_fields
from gradeproof.util.errors import MachineBusyError

TIMERS = (signal.ITIMER_REAL, signal.ITIMER_PROF)
CORES = os.cpu_count() or 1
TICK = 0.2
SECONDS_TO_UNWIND = 2
_paused = 0.0  # how long this process has been off the clock, in all


class Overrun(BaseException):
    """The grader exceeded its time limit. This is no Exception, so that a grader's own handlers let it through."""


class _Stopwatch:
    """Charges the grader's time to its limit on each tick, and raises Overrun once that is used up."""

    def __init__(self, seconds: float) -> None:
        self.limit = Limit(seconds)
        self.too_busy = False
        self._unwinding: Any = None  # the Limit for unwinding, once Overrun was raised
        self._ticked = time.monotonic() - _paused
        self._cpu, self._waited = _scheduler_times([threading.get_native_id()])

    def tick(self, *_: object) -> None:
        wall = time.monotonic() - _paused - self._ticked
        self._ticked += wall
        cpu, waited = _scheduler_times(_grader_threads())
        used = (cpu - self._cpu).total() / 1e9
        runnable = min(wall, used + (waited - self._waited).total() / 1e9)
        self._cpu, self._waited = cpu, waited
        limit = self._unwinding or self.limit
        limit.charge(wall, max(0, runnable - used))
        spent = limit.left < 0 or limit.too_busy
        if self._unwinding and spent:
            os.kill(os.getpid(), signal.SIGKILL if self.too_busy else signal.SIGPROF)
        elif spent:
            self.too_busy = limit.too_busy
            self._unwinding = Limit(SECONDS_TO_UNWIND)
        if self._unwinding:
            signal.setitimer(signal.ITIMER_REAL, 1, 1)
            raise Overrun


def _grader_threads() -> list[int]:
    """List the grader's threads and child processes. Daemon threads and sandboxes (other sessions) are not its work."""
    found = [thread.native_id for thread in threading.enumerate() if thread.native_id and not thread.daemon]
    for thread in found:
        for child in map(int, proc_fields(f"{thread}/task/{thread}/children")):
            with suppress(OSError):
                if os.getsid(child) == os.getsid(0):
                    found += map(int, os.listdir(f"/proc/{child}/task"))
    return found


def _scheduler_times(threads: list[int]) -> tuple[Counter[int], Counter[int]]:
    """Return the nanoseconds that each thread has spent on a CPU, and those that it has spent waiting for one."""
    cpu, waited = Counter[int](), Counter[int]()
    for thread in threads:
        if fields := proc_fields(f"{thread}/schedstat"):
            cpu[thread], waited[thread] = map(int, fields[:2])
    return cpu, waited


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise Overrun after `seconds`, or MachineBusyError if the grader cannot get that much time.

    A grader that keeps swallowing Overrun, or cannot be interrupted, dies of SIGPROF.
    """
    stopwatch = _Stopwatch(seconds)
    signal.signal(signal.SIGALRM, stopwatch.tick)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, TICK), TICK)
    signal.setitimer(signal.ITIMER_PROF, (seconds + SECONDS_TO_UNWIND) * CORES)
    try:
        yield
    finally:
        for timer in TIMERS:
            signal.setitimer(timer, 0)
        if stopwatch.too_busy:  # whatever the grader made of the interruption
            raise MachineBusyError("the grader could not get the CPU time that its time limit allows")


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Pause the grader's deadline, since waiting for the candidate does not count against it."""
    global _paused
    left = {timer: signal.setitimer(timer, 0) for timer in TIMERS}
    began = time.monotonic()
    try:
        yield
    finally:
        _paused += time.monotonic() - began
        for timer, (delay, interval) in left.items():
            signal.setitimer(timer, delay or interval, interval)  # A timer that has just fired shows no delay.
