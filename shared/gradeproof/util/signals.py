"""Makes Ctrl-C and SIGTERM stop the program reliably, and defers them during steps that must not be interrupted."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM)
REMINDER = signal.SIGURG  # ignored by default, so a late reminder is harmless


def stop_passing_on_ignored() -> None:
    """Go on ignoring the signals that `nohup` or `&` switched off, but let the programs that we start receive them.

    A program inherits an ignored signal, and not a handler. A trial's grade must not depend on how the run was started.
    """
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@contextmanager
def stoppable() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGINT or SIGTERM, and exit with status 130 after the block has unwound.

    Python drops an exception raised in a finalizer or a fork hook, so a thread repeats the interrupt until the block
    ends.
    """
    main = threading.get_ident()
    interrupted = False

    def stop(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        _thread.start_new_thread(remind, ())  # A `Thread` takes locks that the interrupted code may hold.
        raise KeyboardInterrupt

    def remind() -> None:
        while signal.getsignal(REMINDER) is stop_unless_unwinding:
            time.sleep(0.2)
            signal.pthread_kill(main, REMINDER)

    def stop_unless_unwinding(*_: object) -> None:
        if sys.exception() is None:
            raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in (REMINDER, *STOPS)}
    signal.signal(REMINDER, stop_unless_unwinding)
    signal.signal(signal.SIGTERM, stop)
    if before[signal.SIGINT] != signal.SIG_IGN:  # A shell script's background jobs ignore SIGINT.
        signal.signal(signal.SIGINT, stop)
    stop_passing_on_ignored()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if interrupted:  # A library may have turned the interrupt into another error, with another status.
            sys.exit(128 + signal.SIGINT)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defer SIGINT and SIGTERM until the block ends. Use it for a short step whose result is needed to undo it."""
    received = list[int]()
    in_main = threading.current_thread() is threading.main_thread()
    handlers = {int(n): handler for n in STOPS if in_main and callable(handler := signal.getsignal(n))}
    try:
        for number in handlers:
            signal.signal(number, lambda which, _: received.append(which))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in received:
            handlers[number](number, None)
