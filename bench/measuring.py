"""Measures the wall time and the peak memory of a command."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
GRADEPROOF = (sys.executable, "-m", "gradeproof")
ROUNDS = 3
# A child's peak starts from its parent's, so a small process starts it.
METER = """import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
cpu, status = usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status)
print(f"\\n{time.perf_counter() - began} {usage.ru_maxrss} {cpu} {status}", file=sys.stderr)"""

# A sandbox's first process outlives bubblewrap for a moment, so this one adopts orphans, and counts their time too.
CPU_METER = """import ctypes, os, sys
ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
total = 0.0
while True:
    try:
        usage = os.wait3(0)[2]
    except ChildProcessError:
        break
    total += usage.ru_utime + usage.ru_stime
print(f"\\n{total}", file=sys.stderr)"""


class Measured(NamedTuple):
    seconds: float
    mib: float  # of its largest process
    output: str
    cpu_seconds: float = 0  # with that of the children for which it waited

    @property
    def document(self) -> Any:
        return json.loads(self.output)

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB"


def measured(*command: object, may_fail: bool = False, **options: Any) -> Measured:
    """Run a command and return its measurements. Unless `may_fail`, a failing command ends the benchmark."""
    words = [sys.executable, "-I", "-S", "-c", METER, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, check=True, **options)
    seconds, kib, cpu, status = done.stderr.split()[-4:]
    if int(status) and not may_fail:
        sys.exit(f"{command} exited with {status}:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
    return Measured(float(seconds), int(kib) / 1024, done.stdout, float(cpu))


def cpu_seconds(*command: object, **options: Any) -> float:
    """Run a command, which may report findings, and return the CPU time of all its processes."""
    words = [sys.executable, "-I", "-S", "-c", CPU_METER, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, check=True, **options)
    if "error:" in done.stderr:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
    return float(done.stderr.split()[-1])


def median(runs: Iterable[Measured]) -> Measured:
    return statistics.median_low(runs)


def spread(ratios: Iterable[float]) -> str:
    listed = sorted(ratios)
    return f"{statistics.median(listed):.2f} (from {listed[0]:.2f} to {listed[-1]:.2f})"


def say(line: str) -> None:
    print(f"  {line}", flush=True)
