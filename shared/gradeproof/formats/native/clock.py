"""The grader's deadline. It works by signals, so only in a worker's main thread."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NoReturn

TIMERS = (signal.ITIMER_REAL, signal.ITIMER_PROF)
CORES = os.cpu_count() or 1


class Overrun(BaseException):
    """Not an Exception, so that a grader's own handlers let it through."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """A grader that swallows Overrun, or spins where Python cannot interrupt it, dies of SIGPROF."""
    alarms = count()

    def overrun(*_: object) -> NoReturn:
        if next(alarms) == 2:
            os.kill(os.getpid(), signal.SIGPROF)
        raise Overrun

    signal.signal(signal.SIGALRM, overrun)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    signal.setitimer(signal.ITIMER_PROF, (seconds + 2) * CORES)
    try:
        yield
    finally:
        for timer in TIMERS:
            signal.setitimer(timer, 0)


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Waiting for the candidate does not count against the grader's deadline."""
    left = {timer: signal.setitimer(timer, 0) for timer in TIMERS}
    try:
        yield
    finally:
        for timer, setting in left.items():
            signal.setitimer(timer, *setting)
