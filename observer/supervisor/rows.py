"""The program of a HumanEval-style row: runs the row's test, its contract and its function, each time in a fork.

The test and the candidate share a process, as they do in that format's own harness. Each input line is a request,
and the output line is its answer.
"""

from __future__ import annotations

import math
import os
import pickle
import resource
import sys
import time

from . import values, wire
from .clock import Limit, ProcessMeter

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Iterator
    from typing import Any
else:
    import _signal as signal  # without the enums, which are slow to import

USUAL_MODULES = ("typing", "random", "copy", "string", "re", "collections", "functools", "itertools", "hashlib")
MEMORY = 384 << 20  # under the memory limit, which would end this process too
MOST_CALLS = 300
# Seconds for one input. A slow input would cost its time again with every mutant.
QUICK = 0.0003
REFERENCE_SECONDS = 0.005
MUTANT_SECONDS = 0.02
MOST_SLOW = 4
MOST_OVERRUNS = 3
LARGEST_ANSWER = 20_000


class Overrun(BaseException):
    pass


def overrun(*_: object) -> None:
    raise Overrun


def preemptions() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw


def timed(seconds: float, function: Any, *arguments: Any) -> Any:
    """Call a function, and raise Overrun after `seconds` of CPU time.

    The CPU timer is too coarse for the shortest limits. They use wall time, and are extended after a preemption.
    """
    timer = signal.ITIMER_PROF if seconds >= MUTANT_SECONDS else signal.ITIMER_REAL
    if timer == signal.ITIMER_REAL:
        began, preempted = time.process_time(), preemptions()

        def alarm(*_: object) -> None:
            nonlocal preempted
            left = seconds - (time.process_time() - began)
            if left <= 0 or preemptions() == preempted:
                raise Overrun
            preempted = preemptions()
            if signal.getitimer(timer)[1]:  # The call may have just ended.
                signal.setitimer(timer, left, 0.05)

        signal.signal(signal.SIGALRM, alarm)
    signal.setitimer(timer, seconds, 0.05)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(timer, 0)


def becomes_readable(descriptor: int, seconds: float) -> bool:
    """Wait for `seconds` on the fair clock. If the machine is too busy for that, the supervisor ends the wait."""
    meter = ProcessMeter()
    limit = Limit(seconds)
    while limit.left > 0:
        if meter.select([descriptor], [], limit.left + 0.01)[0]:
            return True
        limit.charge(*meter.lap())
    return False


def in_fork(work: Callable[[], Iterator[Any]], patience: float) -> tuple[list[Any], bool]:
    """Run `work` in a fork. Return what it yields, and whether it was killed for `patience` seconds of silence."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            os.closerange(3, writing)
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
            signal.signal(signal.SIGPROF, overrun)
            signal.signal(signal.SIGALRM, overrun)
            for result in work():
                data = pickle.dumps(result)
                os.write(writing, len(data).to_bytes(4, "big") + data)
            os.write(writing, bytes(4))
        finally:
            os._exit(0)
    os.close(writing)
    data = b""
    results = []
    late = False
    while data[:4] != bytes(4):
        late = not becomes_readable(reading, patience)
        if late or not (chunk := os.read(reading, 1 << 20)):
            break
        data += chunk
        start = 0
        while 0 < (size := int.from_bytes(data[start : start + 4], "big")) <= len(data) - start - 4:
            results.append(pickle.loads(data[start + 4 : start + 4 + size]))
            start += 4 + size
        data = data[start:]
    os.close(reading)
    for kill in (os.killpg, os.kill):
        try:  # noqa: SIM105 (importing contextlib would slow every trial)
            kill(pid, signal.SIGKILL)
        except OSError:
            pass
    os.waitpid(pid, 0)
    return results, late


def same(one: Any, other: Any, tolerance: float) -> bool:
    """Compare two answers, as leniently as any of the test's own comparisons might."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(same(a, b, tolerance) for a, b in zip(one, other, strict=True))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key], tolerance) for key in one)
    if float in (type(one), type(other)) and isinstance(one, int | float) and isinstance(other, int | float):
        return one != one or math.isclose(one, other, rel_tol=max(1e-6, tolerance), abs_tol=tolerance)
    return bool(one == other) or hasattr(other, "__next__")


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error!s:.300}".removesuffix(": ")


class Row:
    def __init__(self, row: dict[str, Any]) -> None:
        self.row = row
        self.inputs: list[tuple[bytes, Any]] = []  # each with the reference's answer
        for name in USUAL_MODULES:
            if any(f"import {name}" in text or f"from {name} " in text for text in (row["test"], *row["reference"])):
                __import__(name)
        self.test = compile(row["test"], "test", "exec")

    def load(self, parts: list[str]) -> dict[str, Any]:
        if "random" in sys.modules:
            sys.modules["random"].seed(self.row["seed"])
        names: dict[str, Any] = {"__name__": "main"}
        for part in parts:
            exec(compile(part, "main.py", "exec"), names)
        return names

    def check(self, request: dict[str, Any]) -> dict[str, Any]:
        """Run the row's test on a candidate, and return whether it passed."""
        calls: list[Any] = []

        def run() -> None:
            names = self.load(request["parts"])
            function = names[self.row["entry"]]

            def recorded(*arguments: Any, **named: Any) -> Any:
                if not named and len(calls) < MOST_CALLS:
                    calls.append(values.encode(list(arguments)))
                return function(*arguments, **named)

            exec(self.test, names)
            names["check"](recorded if request["record"] else function)

        def work() -> Iterator[dict[str, Any]]:
            try:
                timed(request["seconds"], run)
                yield {"passed": True, "calls": calls, "seconds": time.process_time()}
            except BaseException as error:
                line = None
                trace = error.__traceback__
                while trace:
                    line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == "test" else line
                    trace = trace.tb_next
                yield {"passed": False, "error": describe(error), "line": line}

        results, late = in_fork(work, request["patience"])
        return (
            dict(results[0]) if results else {"passed": False, "error": "Overrun" if late else "it ended its process"}
        )

    def accept(self, request: dict[str, Any]) -> list[int | None]:
        """Store the inputs that the contract allows and the reference answers. Return the index of each, or None."""
        inputs = [text.encode("latin-1") for text in request["inputs"]]
        patient = request["patient"]

        def work() -> Iterator[bytes | None]:
            names = self.load([*self.row["reference"], self.row["contract"]])
            slow = 0
            for given in inputs[len(answers) :]:
                seconds = patient or (REFERENCE_SECONDS if slow < MOST_SLOW else QUICK)
                began = time.perf_counter()
                try:
                    timed(seconds, names["gradeproof_contract"], *pickle.loads(given))
                    answer = timed(seconds, names[self.row["entry"]], *pickle.loads(given))
                    if patient:  # An answer that varies by chance is no measure of another.
                        assert all(
                            answer == timed(seconds, names[self.row["entry"]], *pickle.loads(given)) for _ in "123"
                        )
                    pickled = pickle.dumps(answer)
                    yield pickled if len(pickled) < LARGEST_ANSWER else None
                except (Exception, Overrun, SystemExit):
                    yield None
                slow += time.perf_counter() - began > QUICK

        answers: list[bytes | None] = []
        for _ in range(MOST_OVERRUNS):
            if len(answers) < len(inputs):
                answers += [*in_fork(work, 5 * patient or 0.25)[0], None]  # After the last, or for one that stuck.
        numbers: list[int | None] = []
        for given, answer in zip(inputs, [*answers, *[None] * len(inputs)], strict=False):
            numbers.append(None if answer is None else len(self.inputs))
            self.inputs += [] if answer is None else [(given, pickle.loads(answer))]
        return numbers

    def refute(self, request: dict[str, Any]) -> dict[str, Any]:
        """Run a mutant on stored inputs, and return its first wrong answer or, failing that, its first error."""
        seconds = request["patient"] or MUTANT_SECONDS
        tolerance = self.row["tolerance"]

        def work() -> Iterator[dict[str, Any]]:
            function = self.load(request["parts"])[self.row["entry"]]
            overruns = 0
            has_raised = False
            for number in request["numbers"]:
                given, expected = self.inputs[number]
                try:
                    answer = timed(seconds, function, *pickle.loads(given))
                    lenient = self.row["by_truth"] and bool(answer) == bool(expected)
                    if not lenient and answer != expected and not same(expected, answer, tolerance):
                        yield {"number": number, "expected": f"{expected!r:.2000}", "got": f"{answer!r:.2000}"}
                        return
                except (Overrun, MemoryError, RecursionError):
                    overruns += 1
                    yield {"overruns": overruns}
                    if overruns == MOST_OVERRUNS:
                        return
                except Exception as error:
                    if not has_raised:
                        has_raised = True
                        yield {"number": number, "expected": f"{expected!r:.2000}", "raised": describe(error)}

        merged: dict[str, Any] = {}
        for result in in_fork(work, 2 * request["patient"] or 1)[0]:
            merged |= result
        return merged


def main() -> None:
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)
        row = Row(wire.loads(requests.readline()))
        os.dup2(nothing, 2)
        for request in map(wire.loads, requests):
            replies.write(wire.dumps(getattr(row, request["op"])(request)) + b"\n")
            replies.flush()
