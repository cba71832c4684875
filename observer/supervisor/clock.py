"""A fair clock for time limits: time that a program spent waiting for a CPU does not count.

At random moments, a meter samples whether any of the program's threads is runnable. The time in which one was, less
the CPU time that the whole program used, was lost to other processes. So sleeping and spinning both count in full, and
a program gains nothing by crowding out its own threads. The harness loads this file too, so it imports no sibling.
"""

from __future__ import annotations

import os
import select
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# After this many times a limit in wall time, the machine counts as too busy. No limit is given up on within 5 s.
STRETCH = 10
SHORTEST_SECONDS = 0.5
# A program was starved if, over some period, it lost STARVED_SECONDS more than STARVED_SHARE of that period.
STARVED_SHARE = 0.6
STARVED_SECONDS = 0.5
SAMPLE_SECONDS = 0.025
LATE_SECONDS = 0.003
# Fields of /proc/PID/stat, counted from the one after the program's name.
STATE, CHILD_FAULTS, CPU_TIMES, THREADS = 0, 8, slice(11, 15), 17
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class Limit:
    """A time limit, and the time charged to it so far."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.longest = STRETCH * max(seconds, SHORTEST_SECONDS)
        self.wall = self.lost = 0.0

    def charge(self, wall: float, lost: float) -> None:
        self.wall += wall
        self.lost += lost

    @property
    def left(self) -> float:
        """The seconds left on the fair clock, which never runs faster than wall time."""
        return self.seconds - self.wall + max(self.lost, 0)

    @property
    def too_busy(self) -> bool:
        """Whether the limit is still not used up after the longest wall time that is allowed for it."""
        return self.wall > self.longest and self.left >= 0


class Meter:
    """Estimates from samples how much time a program has lost to other processes."""

    def __init__(self) -> None:
        self.starved = False
        self._lost = self._excess = 0.0
        self._cpu: float | None = None
        self._sampled = self._lap_began = time.monotonic()

    def record(self, runnable: bool, cpu: float) -> None:
        """Add a sample: whether any thread is runnable now, and the program's CPU seconds so far."""
        now = time.monotonic()
        if self._cpu is not None:
            # One sample's estimate may be negative. Rounding it up to zero would bias the sum.
            lost = (now - self._sampled if runnable else 0) - max(0, cpu - self._cpu)
            self._lost += lost
            self._excess = max(0, self._excess + lost - STARVED_SHARE * (now - self._sampled))
            self.starved |= self._excess > STARVED_SECONDS
        self._sampled = now
        self._cpu = cpu

    def lap(self) -> tuple[float, float]:
        """Return the wall time and the lost time since the previous lap."""
        now = time.monotonic()
        lap = (now - self._lap_began, self._lost)
        self._lap_began = now
        self._lost = 0
        return lap


def jittered(seconds: float) -> float:
    """Return a random time with this mean, so that a program cannot be runnable just when it is sampled."""
    return seconds * (0.5 + os.urandom(1)[0] / 255)


def all_processes() -> list[str]:
    return [name for name in os.listdir("/proc") if name.isdigit()]


def proc_fields(path: str) -> list[bytes]:
    """Return the words of a file in /proc, after the program's name if it has one. An ended process has none."""
    try:
        descriptor = os.open(f"/proc/{path}", os.O_RDONLY)
        try:
            return os.read(descriptor, 1024).rpartition(b")")[2].split()
        finally:
            os.close(descriptor)
    except OSError:
        return []


def is_runnable(pid: str, stat: list[bytes]) -> bool:
    """Return whether a process has a runnable thread. One that lowered its session's priority chose to wait."""
    try:
        threads = os.listdir(f"/proc/{pid}/task") if stat[THREADS] != b"1" else []
    except OSError:
        return False
    runnable = stat[STATE] == b"R" or any(proc_fields(f"{pid}/task/{each}/stat")[:1] == [b"R"] for each in threads)
    return runnable and int((proc_fields(f"{pid}/autogroup") or [b"0"])[-1]) <= 0


class ProcessMeter(Meter):
    """Meters processes through /proc. The calling process counts as one of them, since they may be waiting for it."""

    def __init__(self, processes: Callable[[], list[str]] = all_processes) -> None:
        super().__init__()
        self._processes = processes
        self._own = str(os.getpid())
        self._seen: set[str] = set()
        self._child_faults = 0
        self._due = time.monotonic() + jittered(SAMPLE_SECONDS / 5)  # A quicker program is never sampled.

    def select(self, readers: list[int], writers: list[int], timeout: float) -> tuple[list[int], list[int]]:
        """Wait as `select.select` does, and take the samples that fall due meanwhile."""
        now = time.monotonic()
        end = now + timeout
        while True:
            readable, writable, _ = select.select(readers, writers, (), max(0, min(end, self._due) - now))
            if (now := time.monotonic()) >= self._due:
                self._sample(kept_waiting=bool(readable or writable) and now > self._due + LATE_SECONDS)
            if readable or writable or now >= end:
                return readable, writable

    def _sample(self, *, kept_waiting: bool) -> None:
        stats = {pid: stat for pid in {self._own, *self._processes()} if (stat := proc_fields(f"{pid}/stat"))}
        runnable = kept_waiting or any(is_runnable(pid, stat) for pid, stat in stats.items() if pid != self._own)
        child_faults = sum(int(stat[CHILD_FAULTS]) for stat in stats.values())
        if self._seen - stats.keys() and child_faults == self._child_faults:
            runnable = False  # A process ended and nobody waited for it, so its CPU time is unknown.
        self.record(runnable, sum(sum(map(int, stat[CPU_TIMES])) for stat in stats.values()) / TICKS_PER_SECOND)
        self._seen = set(stats)
        self._child_faults = child_faults
        self._due = time.monotonic() + jittered(SAMPLE_SECONDS)
