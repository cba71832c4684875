"""Scores replies in a child process, and kills it if a call exceeds its time limit.

Each request gets a new fork. After it, every other process is killed and what was written is removed, so no request
sees what an earlier one did. Only a child that was slow to start is kept, and only for requests that allow it.
"""

from __future__ import annotations

import fcntl
import json
import os
import pickle
import runpy
import shutil
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .calling import call, failure
from .common import Adapter, Calls
from .watching import Watcher, announce_imports

CLOCK = runpy.run_path(os.path.join(os.path.dirname(os.path.dirname(__file__)), "supervisor/clock.py"))
OUTPUT_KEPT = 400
SLOW_START = 0.3  # seconds by which a child's first result comes later than its others


class TooBusy(Exception):
    """A time limit could not be used up, as other processes took the CPUs."""


class Child(NamedTuple):
    """A process that scores, with our ends of its pipes."""

    id: int
    requests: int
    results: int
    output: int


class Supervisor:
    def __init__(self, settings: dict[str, Any], watcher: Watcher, private: Sequence[int]) -> None:
        """`private` holds the descriptors that a child must not keep."""
        self._settings = settings
        self._watcher = watcher
        self._private = private
        self._child: Child | None = None
        self._kept_for: str | None = None
        self._before = set[str]()  # the files that were there when the child started
        self._importing = 0.0  # the seconds that this request has spent on imports
        self.output = b""  # the end of what the function printed

    def score(
        self, load: Callable[[], Adapter], batches: Sequence[Calls], most_hangs: int, warm: str | None = None
    ) -> list[Any]:
        """Return the results of each batch. Once `most_hangs` calls have hung, the rest are left untried.

        Requests with the same `warm` may share a child.
        """
        if not warm or warm != self._kept_for:
            self._stop()
        results, self.output, self._importing = list[Any](), b"", 0
        while len(results) < len(batches) and most_hangs:
            is_kept, rest = False, batches[len(results) :]
            try:
                child = self._child or self._start(load)
                with suppress(BrokenPipeError), open(child.requests, "wb", closefd=False) as pipe:
                    pickle.dump(rest, pipe)
                for result in self._collect(child.id, child.results, child.output, rest):
                    results.append(result)
                    most_hangs -= result[0].get("problem") == "hung"
                is_kept = bool(warm and "seconds" in results[-1][0] and (self._kept_for or self._was_slow(results)))
            finally:
                if is_kept:
                    self._kept_for = warm
                else:
                    self._stop()
        return results + [[{"problem": "untried"}] * len(batch) for batch in batches[len(results) :]]

    def _was_slow(self, results: list[Any]) -> bool:
        seconds = [result[0].get("seconds", 0) for result in results]
        return bool(self._importing + max(seconds) - min(seconds) > SLOW_START)

    def _start(self, load: Callable[[], Adapter]) -> Child:
        self._before = set(self._written())
        (requests, requests_end), (results, results_end), (output, output_end) = os.pipe(), os.pipe(), os.pipe()
        if not (child := os.fork()):
            try:
                os.dup2(output_end, 1)
                os.dup2(output_end, 2)
                # A cheat that runs in this process may print to every low descriptor.
                ours = [fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 100) for descriptor in (requests, results_end)]
                for descriptor in (requests, requests_end, results, results_end, output, output_end, *self._private):
                    os.close(descriptor)
                self._serve(load, *ours)
            finally:
                os._exit(0)
        for descriptor in (requests, results_end, output_end):
            os.close(descriptor)
        self._child = Child(child, requests_end, results, output)
        return self._child

    def _stop(self) -> None:
        if self._child:
            for descriptor in self._child[1:]:
                os.close(descriptor)
            self._clear(self._before)
        self._child = self._kept_for = None

    def _serve(self, load: Callable[[], Adapter], requests: int, results: int) -> None:
        with open(requests, "rb") as given, open(results, "w", buffering=1) as pipe:
            batches = pickle.load(given)
            try:
                adapter = load()
            except BaseException as error:
                detail = f"cannot be loaded again: it {failure(error)['detail']}"
                for batch in batches:
                    print(json.dumps([{"problem": "needs", "detail": detail}] * len(batch)), file=pipe)
                return
            # A reply that is run in this process may replace `print` or `json.dumps`.
            write, encode, own = pipe.write, json.dumps, os.getpid()
            announce_imports(lambda begins: write(f"{encode(begins)}\n"))
            while True:
                write("false\n")
                for batch in batches:
                    result = call(adapter, batch, self._watcher, self._settings["canary"])
                    if os.getpid() != own:  # The reply forked.
                        return
                    with suppress(Exception):
                        sys.stdout.flush()
                    write(f"{encode(result)}\n")
                batches = pickle.load(given)

    def _collect(self, child: int, results: int, output: int, batches: Sequence[Calls]) -> Iterator[Any]:
        """Read the child's lines: a batch's results, or whether it is importing, which has a limit of its own."""
        seconds, meter = self._settings["seconds"], CLOCK["ProcessMeter"]()
        calling = CLOCK["Limit"](seconds * len(batches[0]))
        importing = CLOCK["Limit"](self._settings["import_seconds"])
        open_ends, buffer, done = [results, output], b"", 0
        status = None
        while True:
            limit = importing or calling
            readable, _ = meter.select(open_ends, [], min(0.2, max(limit.left, 0)) if status is None else 0)
            limit.charge(*meter.lap())
            if output in readable:
                if not (chunk := os.read(output, 1 << 16)):
                    open_ends.remove(output)
                self.output = (self.output + chunk)[-OUTPUT_KEPT:]
            if results in readable and (chunk := os.read(results, 1 << 16)):
                *lines, buffer = (buffer + chunk).split(b"\n")
                for message in map(json.loads, lines):
                    if isinstance(message, bool):
                        self._importing += importing.seconds - importing.left if importing else 0
                        importing = CLOCK["Limit"](self._settings["import_seconds"]) if message else None
                        continue
                    yield [{**each, "seconds": round(calling.seconds - calling.left, 6)} for each in message]
                    if (done := done + 1) == len(batches):
                        return
                    calling = CLOCK["Limit"](seconds * len(batches[done]))
                continue
            if status is not None:
                yield [_death(status)] * len(batches[done])
                return
            if results in readable:
                open_ends.remove(results)
            if (ended := os.waitpid(child, os.WNOHANG if results in open_ends else 0))[0]:
                status = os.waitstatus_to_exitcode(ended[1])
                continue  # Its last result may have come since the select.
            if limit.too_busy:
                raise TooBusy
            if limit.left <= 0:
                hang = {"problem": "hung", "detail": f"hangs: it exceeded the time limit ({limit.seconds:g} s)"}
                slow = {"problem": "needs", "detail": f"needs more than {limit.seconds:g} s for an import"}
                yield [slow if importing else hang] * len(batches[done])
                return

    def _written(self) -> Iterator[str]:
        """Yield what is in the writable folders, but not in the user's folders that are mounted within them."""
        for top in self._settings["writable"]:
            pending = [] if os.statvfs(top).f_flag & os.ST_RDONLY else [top]
            while pending:
                with suppress(OSError), os.scandir(pending.pop()) as entries:
                    for entry in entries:
                        yield entry.path
                        if entry.is_dir(follow_symlinks=False) and not os.path.ismount(entry.path):
                            pending.append(entry.path)

    def _clear(self, kept: set[str]) -> None:
        assert os.getpid() == 1, "only in a sandbox does the next line reach nothing else"
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        for path in set(self._written()) - kept:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                os.unlink(path)


def _death(status: int) -> dict[str, str]:
    if status == -signal.SIGKILL:
        return {"problem": "needs", "detail": "was killed from outside, perhaps for lack of memory"}
    how = f"with status {status}" if status >= 0 else f"by signal {-status} ({signal.strsignal(-status)})"
    return {"problem": "exited", "detail": f"ends its own process, {how}"}
