"""A worker: a child process that calls each function it is sent, and sends back the result.

The pool, the warm grader, a Dask worker and a repeat with a new hash seed all use this one kind of process. It keeps a
grader's crash or hang away from the caller, and gives the grader a main thread for its deadline.
"""

import gc
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

from gradeproof.util.errors import DebugLog, log
from gradeproof.util.signals import stop_passing_on_ignored

Result = TypeVar("Result")
SECONDS_TO_CLEAN_UP = 2
START = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {__name__} as worker; worker.main()"
# In a worker: what its calls keep open from one call to the next. It is closed when the worker stops.
resources = ExitStack()
_to_parent: list[Connection] = []


class Told(NamedTuple):
    """A progress message, which a worker may send before its result."""

    message: str


def tell(message: str) -> None:
    """In a worker: send a progress message to the parent, which must expect one."""
    _to_parent[0].send(Told(message))


class WorkerDied(Exception):
    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code


class Worker:
    """A worker in a new interpreter, which is safe even if the caller has threads. Use it from one thread at a time."""

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._start(theirs, {**os.environ, **(variables or {})})

    def _start(self, theirs: Connection, variables: Mapping[str, str]) -> None:
        logs = [handler.baseFilename for handler in log.handlers if isinstance(handler, DebugLog)]
        arguments = [json.dumps(list(map(str, sys.path))), str(theirs.fileno()), str(os.getpid()), *logs]
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", START, *arguments],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=variables,
            start_new_session=True,
        )

    def exit_code(self, wait: float | None = 0) -> int | None:
        """Return the worker's exit code, or None if it still runs after `wait` seconds."""
        with suppress(subprocess.TimeoutExpired):
            return int(self.process.wait(wait))
        return None

    def send(self, function: Callable[[], object]) -> None:
        with suppress(OSError):  # A dead worker shows in `receive`.
            self.connection.send(function)

    def receive(self) -> Any:
        """Wait for the result of the function that was sent. Raise WorkerDied if the worker ends first."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self.exit_code(SECONDS_TO_CLEAN_UP)  # Let it finish dying, so that the exit code is its own.
            raise WorkerDied(self.stop()) from None

    def call(self, function: Callable[[], Result]) -> Result:
        """Call a picklable function in the worker, and return its result."""
        try:
            self.send(function)
            result: Result = self.receive()
        except BaseException:
            self.stop()  # Or the result would go to the next caller.
            raise
        return result

    def stop(self, patience: float = SECONDS_TO_CLEAN_UP) -> int:
        """End the worker and return its exit code. It is killed if it has not cleaned up after `patience` seconds."""
        self.process.terminate()
        if self.exit_code(patience) is None:
            self.process.kill()
        self.connection.close()
        return self.exit_code(None) or 0


class ForkedWorker(Worker):
    """A worker that starts as a fork. That spares it the imports, which cost as much as a trial."""

    def _start(self, theirs: Connection, variables: Mapping[str, str]) -> None:
        self.process = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs, os.getpid()))
        self.process.start()

    def exit_code(self, wait: float | None = 0) -> int | None:
        self.process.join(wait)
        code: int | None = self.process.exitcode
        return code


def main() -> None:
    """Run a worker that `Worker` started."""
    descriptor, parent, *logs = sys.argv[2:]
    for path in logs:
        log.addHandler(DebugLog(path))
    os.set_inheritable(int(descriptor), False)
    _serve(Connection(int(descriptor)), int(parent))


def _serve(connection: Connection, parent: int) -> None:
    _to_parent[:] = [connection]
    try:
        # The parent decides when to stop, and SIGTERM unwinds through the sandbox's clean-up.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, _unwind)
        stop_passing_on_ignored()
        threading.Thread(target=_stop_with_parent, args=[parent], daemon=True).start()
        os.dup2(2, 1)  # What a grader prints must not land in the JSON on stdout.
        sys.stdout = sys.stderr
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Or numpy starts a thread for each core in every worker.
        # A trial makes many events and no cycles, so frequent collections would find nothing.
        gc.freeze()
        gc.set_threshold(50_000)
        with suppress(EOFError, ConnectionError), resources:
            while True:
                connection.send(connection.recv()())
    except KeyboardInterrupt:
        # End by the signal, so that this is not mistaken for a grader that exited.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)


def _unwind(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # A second SIGTERM must not cut the clean-up short.
    raise KeyboardInterrupt


def _stop_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)
