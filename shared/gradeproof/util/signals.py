"""Ctrl-C and SIGTERM, which Python turns into an exception wherever the program happens to be."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM)
REMINDER, SECONDS_APART = signal.SIGURG, 0.2  # By default this signal is ignored.


@contextmanager
def stoppable() -> Iterator[None]:
    """Each raises KeyboardInterrupt, and again if that is lost, as it is in a finalizer or a fork's hook."""
    main, asked = threading.get_ident(), False

    def stop(*_: object) -> None:
        nonlocal asked
        asked = True
        _thread.start_new_thread(remind, ())  # A `Thread` takes locks that the interrupted code may hold.
        raise KeyboardInterrupt

    def remind() -> None:
        while signal.getsignal(REMINDER) is stop_unless_unwinding:
            time.sleep(SECONDS_APART)
            signal.pthread_kill(main, REMINDER)

    def stop_unless_unwinding(*_: object) -> None:
        if sys.exception() is None:
            raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in (REMINDER, *STOPS)}
    signal.signal(REMINDER, stop_unless_unwinding)
    signal.signal(signal.SIGTERM, stop)
    if before[signal.SIGINT] != signal.SIG_IGN:  # as it is in a script's background job
        signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if asked:  # A library may have made another error of it, which must not give the status.
            sys.exit(128 + signal.SIGINT)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds both back, for a short step whose result has to be heard before it can be undone."""
    came = list[int]()
    in_main = threading.current_thread() is threading.main_thread()
    handlers = {int(n): handler for n in STOPS if in_main and callable(handler := signal.getsignal(n))}
    try:
        for number in handlers:
            signal.signal(number, lambda which, _: came.append(which))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in came:
            handlers[number](number, None)
