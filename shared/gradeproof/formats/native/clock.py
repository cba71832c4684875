"""The time limit on a native grader. It uses signals, so it works only in a worker's main thread."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NoReturn

TIMERS = (signal.ITIMER_REAL, signal.ITIMER_PROF)
CORES = os.cpu_count() or 1


class Overrun(BaseException):
    """The grader exceeded its time limit. This is no Exception, so that a grader's own handlers let it through."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise Overrun after `seconds`. A grader that swallows it, or cannot be interrupted, dies of SIGPROF."""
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
    """Pause the grader's deadline, since waiting for the candidate does not count against it."""
    left = {timer: signal.setitimer(timer, 0) for timer in TIMERS}
    try:
        yield
    finally:
        for timer, setting in left.items():
            signal.setitimer(timer, *setting)
