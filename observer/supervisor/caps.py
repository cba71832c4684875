"""Measures what the candidate uses.

The kernel's own limits sit above the stated caps. They protect the machine, and leave room to see that a
cap was passed and to name it.
"""

from __future__ import annotations

import os

from . import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The supervisor itself and, in an observed trial, the tracer and the launcher.
SPARED = {"1"}


def other_processes() -> list[str]:
    return [name for name in os.listdir("/proc") if name.isdigit() and name not in SPARED]


def field(status: bytes, name: bytes) -> int:
    _, found, rest = status.partition(b"\n" + name + b":")
    return int(rest.split(None, 1)[0]) if found else 0


def threads_and_memory(pid: str) -> tuple[int, int]:
    """Asks the last thread, since a first thread that has ended shows no memory."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
        with open(f"/proc/{pid}/task/{threads[-1]}/status", "rb", buffering=0) as file:
            status = file.read()
    except (OSError, IndexError):
        return 1, 0
    return len(threads), (field(status, b"RssAnon") + field(status, b"RssShmem")) << 10


def passed(limits: dict[str, Any]) -> str | None:
    """The cap that the candidate is over right now."""
    usage = [threads_and_memory(pid) for pid in other_processes()]
    if sum(threads for threads, _ in usage) > limits["processes"]:
        return "processes"
    if sum(memory for _, memory in usage) > limits["memory_mib"] << 20:
        return "memory"
    disks = [os.statvfs(folder) for folder in folders.WRITABLE]
    if sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in disks) > limits["disk_mib"] << 20:
        return "disk"
    if sum(disk.f_files - disk.f_ffree - 1 for disk in disks) > limits["files"]:
        return "files"
    return None


def send(pid: int, number: int) -> None:
    try:  # noqa: SIM105 (importing contextlib would slow every trial)
        os.kill(pid, number)
    except ProcessLookupError:
        pass
