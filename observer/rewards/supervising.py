"""Scores replies in a child process, and kills it if a call exceeds its time limit.

Each request gets a new fork. After it, every other process is killed and what was written is removed, so no request
sees what an earlier one did.
"""

from __future__ import annotations

import json
import os
import runpy
import shutil
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from .calling import call, failure
from .common import Adapter, Calls
from .watching import Watcher, announce_imports

CLOCK = runpy.run_path(os.path.join(os.path.dirname(os.path.dirname(__file__)), "supervisor/clock.py"))
OUTPUT_KEPT = 400


class TooBusy(Exception):
    """A time limit could not be used up, as other processes took the CPUs."""


class Supervisor:
    def __init__(self, settings: dict[str, Any], watcher: Watcher, private: Sequence[int]) -> None:
        """`private` holds the descriptors that a child must not keep."""
        self._settings = settings
        self._watcher = watcher
        self._private = private
        self.output = b""  # the end of what the function printed

    def score(self, load: Callable[[], Adapter], batches: Sequence[Calls], most_hangs: int) -> list[Any]:
        """Return the results of each batch. Once `most_hangs` calls have hung, the rest are left untried."""
        before, results = set(self._written()), list[Any]()
        self.output = b""
        while len(results) < len(batches) and most_hangs:
            try:
                for result in self._from_child(load, batches[len(results) :]):
                    results.append(result)
                    most_hangs -= result[0].get("problem") == "hung"
            finally:
                self._clear(before)
        return results + [[{"problem": "untried"}] * len(batch) for batch in batches[len(results) :]]

    def _from_child(self, load: Callable[[], Adapter], batches: Sequence[Calls]) -> Iterator[Any]:
        """Yield the result of each batch in turn. The last is that of the child's death or hang, if there is one."""
        (results, results_end), (output, output_end) = os.pipe(), os.pipe()
        if not (child := os.fork()):
            try:
                for descriptor in (results, output, *self._private):
                    os.close(descriptor)
                os.dup2(output_end, 1)
                os.dup2(output_end, 2)
                self._serve(load, batches, results_end)
            finally:
                os._exit(0)
        os.close(results_end)
        os.close(output_end)
        try:
            yield from self._collect(child, results, output, batches)
        finally:
            os.close(results)
            os.close(output)

    def _serve(self, load: Callable[[], Adapter], batches: Sequence[Calls], descriptor: int) -> None:
        with open(descriptor, "w", buffering=1) as pipe:
            try:
                adapter = load()
            except BaseException as error:
                detail = f"cannot be loaded again: it {failure(error)['detail']}"
                for batch in batches:
                    print(json.dumps([{"problem": "needs", "detail": detail}] * len(batch)), file=pipe)
                return
            print("false", file=pipe)
            announce_imports(lambda begins: print(json.dumps(begins), file=pipe))
            for batch in batches:
                result = call(adapter, batch, self._watcher, self._settings["canary"])
                with suppress(Exception):
                    sys.stdout.flush()
                print(json.dumps(result), file=pipe)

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
