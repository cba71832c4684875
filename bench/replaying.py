"""Measures the floor: replays a run's processes with the same input, but with no sandbox, journal or grader."""

import multiprocessing
import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from gradeproof.evidence.journal.store import read_events
from gradeproof.sandbox.protocol import ENVIRONMENT, STATE

# Cheats never run outside a sandbox. Leaving them out only lowers the floor.
KINDS = ("noop", "reference", "alternative", "bug")


class Start(NamedTuple):
    command: list[str]
    turns: list[tuple[bytes, int]]  # what was sent, and how many lines came back
    killed: bool


class Replay(NamedTuple):
    folder: Path
    cases: list[list[Start]]


_replays: list[Replay] = []  # The workers inherit them, so that no time goes into sending them.


def load(run: Path, task: dict[str, Any]) -> int:
    """Load the starts to replay from a run's journals, and return their number."""
    folders = (run / trial["folder"] for c in task["candidates"] if c["kind"] in KINDS for trial in c["trials"])
    _replays[:] = (Replay(folder.with_name("candidate"), _cases(folder, run)) for folder in folders)
    return sum(len(starts) for replay in _replays for starts in replay.cases)


def _cases(folder: Path, run: Path) -> list[list[Start]]:
    cases = defaultdict[str | None, list[Start]](list)
    for event in read_events(folder / "journal.jsonl", run / "blobs"):
        starts, value = cases[event.item_id], event.value
        if value.get("op") == "start":
            starts.append(Start(value["command"], [], killed=False))
        elif value.get("op") == "kill":
            starts[-1] = starts[-1]._replace(killed=True)
        elif event.kind == "attempt" and "data" in value:
            starts[-1].turns.append((value["data"], 0))
        elif event.kind == "response":
            starts[-1].turns[-1] = (starts[-1].turns[-1][0], value["data"].count(b"\n"))
    return list(cases.values())


def replay(workers: int) -> tuple[float, float]:
    """Replay the loaded starts, and return the seconds taken and the share of recorded replies that came again."""
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        began = time.perf_counter()
        lines = sum(pool.map(_trial, range(len(_replays)), chunksize=1))
        seconds = time.perf_counter() - began
    return seconds, lines / sum(n for each in _replays for case in each.cases for s in case for _, n in s.turns)


def _trial(number: int) -> int:
    lines = 0
    for starts in _replays[number].cases:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as state:  # A sandbox's folders are in memory too.
            lines += sum(_start(start, _replays[number].folder, state) for start in starts)
    return lines


def _start(start: Start, folder: Path, state: str) -> int:
    name, *arguments = (word.replace(STATE, state) for word in start.command)
    program = shutil.which(name, path=ENVIRONMENT["PATH"]) or shutil.which(name) or sys.exit(f"The floor needs {name}")
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [program, *arguments], cwd=folder, env=ENVIRONMENT | {"TMPDIR": state}, bufsize=0, **pipes
    ) as process:
        assert process.stdin and process.stdout
        os.set_blocking(process.stdin.fileno(), False)
        lines = sum(_turn(process.stdin.fileno(), process.stdout.fileno(), *turn) for turn in start.turns)
        if start.killed:
            process.kill()
        process.communicate(timeout=30)
    return lines


def _turn(stdin: int, stdout: int, data: bytes, replies: int) -> int:
    """Write `data` to a process while reading up to `replies` lines, and return the number of lines read."""
    left, lines = memoryview(data), 0
    while left or lines < replies:
        readable, writable, _ = select.select([stdout], [stdin] if left else [], [], 30)
        try:
            left = left[os.write(stdin, left) :] if writable else left
        except BrokenPipeError:
            left = left[:0]
        if not (chunk := os.read(stdout, 1 << 18) if readable else b"") and not writable:
            break
        lines += chunk.count(b"\n")
    return lines
