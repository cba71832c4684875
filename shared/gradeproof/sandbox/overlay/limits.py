"""Watches an overlay machine's processes through its own /proc, since it has no cgroup: their CPU time and memory."""

import os
import signal
import time
from contextlib import suppress

from gradeproof.sandbox.clock import proc_fields

CHECK_SECONDS = 0.05
MOST_FILES = 500_000  # The size of a tmpfs does not count the memory of empty files.
PAGE = os.sysconf("SC_PAGE_SIZE")


class Processes:
    def __init__(self, proc: int, memory_mb: int | None, scratch: str) -> None:
        """`proc` is a descriptor of the machine's /proc. Without a limit, it may use half of the host's memory."""
        self._proc = f"self/fd/{proc}"
        self._memory = memory_mb << 20 if memory_mb else os.sysconf("SC_PHYS_PAGES") * PAGE // 2
        self._scratch = scratch
        self._due = time.monotonic() + CHECK_SECONDS

    def listed(self) -> list[str]:
        """Return the folder of each process, relative to the host's /proc."""
        return [f"{self._proc}/{name}" for name in os.listdir(f"/proc/{self._proc}") if name.isdigit()]

    def signal_init(self, number: int) -> None:
        _send(f"{self._proc}/1", number)

    def enforce(self) -> None:
        """If a check is due, kill the largest process of a machine that uses too much memory, as a cgroup would."""
        if time.monotonic() < self._due:
            return
        others = [path for path in self.listed() if not path.endswith("/1")]
        resident = sum(int(pages) for path in others for pages in proc_fields(f"{path}/statm")[1:2]) * PAGE
        # That sum counts mapped files, and shared pages many times over. The exact figure is slow to get.
        if resident > self._memory and sum((sizes := {path: _memory(path) for path in others}).values()) > self._memory:
            _send(max(sizes, key=sizes.__getitem__), signal.SIGKILL)
        disk = os.statvfs(self._scratch)
        for path in others if disk.f_files - disk.f_ffree > MOST_FILES else ():
            _send(path, signal.SIGKILL)
        self._due = time.monotonic() + CHECK_SECONDS


def _memory(path: str) -> int:
    """Return a process's share of the memory that no file backs."""
    with suppress(OSError), open(f"/proc/{path}/smaps_rollup") as file:
        return sum(int(line.split()[1]) << 10 for line in file if line.startswith(("Pss_Anon", "Pss_Shmem")))
    return 0


def _send(path: str, number: int) -> None:
    with suppress(OSError):  # It may have ended.
        process = os.open(f"/proc/{path}", os.O_DIRECTORY)
        try:
            signal.pidfd_send_signal(process, number)
        finally:
            os.close(process)
