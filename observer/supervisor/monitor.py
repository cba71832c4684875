"""Finds the candidate's processes, measures what they use, and kills them.

The kernel's own limits are above the task's. They protect the machine, and leave the supervisor room to see which of
the task's limits was exceeded.
"""

from __future__ import annotations

import os
import resource
import sys

from . import clock, confine, folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The supervisor itself and, in an observed trial, the tracer and the launcher.
SPARED = {"1"}
SIGKILL, PR_SET_CHILD_SUBREAPER = 9, 36
# In place, the supervisor shares a container with the harness, and the candidate is known by its user.
IN_PLACE_MARK = "/opt/gradeproof/in-place"
in_place = False


def settle_in_place() -> None:
    """Set the supervisor up to run in an exported task's verifier container, where it is not process 1."""
    global in_place
    if os.getuid() != 0 or not os.path.exists(IN_PLACE_MARK):
        sys.exit("the supervisor runs in place only as root, in the verifier's image of an exported task")
    in_place = True
    confine.prctl(PR_SET_CHILD_SUBREAPER, 1)
    confine.lower(resource.RLIMIT_NPROC, 4096)  # No cgroup counts them here.
    os.chown("/dev/shm", confine.NOBODY, confine.NOBODY)
    if os.path.isdir("/dev/mqueue"):
        os.chmod("/dev/mqueue", 0o755)


def kill_all() -> None:
    """Kill every process of the candidate."""
    if not in_place:
        send(-1, SIGKILL)
    elif helper := os.fork():
        os.waitpid(helper, 0)
    else:
        try:
            # With these ids it may signal just the candidate's processes, and they may not signal it.
            os.setresuid(confine.NOBODY - 1, confine.NOBODY, confine.NOBODY - 1)
            send(-1, SIGKILL)
        finally:
            os._exit(0)


def is_candidates(pid: str) -> bool:
    try:
        with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
            return field(file.read(), b"Uid") == confine.NOBODY
    except OSError:
        return False


def other_processes() -> list[str]:
    """Return the ids of the candidate's processes."""
    others = [pid for pid in clock.all_processes() if pid not in SPARED]
    return list(filter(is_candidates, others)) if in_place else others


def bytes_and_files(most_files: int) -> tuple[int, int]:
    """Return the size and the number of the files in the writable folders."""
    if not in_place:
        disks = [os.statvfs(folder) for folder in folders.WRITABLE]
        return sum((d.f_blocks - d.f_bfree) * d.f_frsize for d in disks), sum(d.f_files - d.f_ffree - 1 for d in disks)
    size = count = 0
    pending = list(folders.WRITABLE)
    while pending and count <= most_files:
        try:
            for entry in os.scandir(pending.pop()):
                size += entry.stat(follow_symlinks=False).st_blocks * 512
                count += 1
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
        except OSError:
            continue
    return size, count


def field(status: bytes, name: bytes) -> int:
    _, found, rest = status.partition(b"\n" + name + b":")
    return int(rest.split(None, 1)[0]) if found else 0


def threads_and_memory(pid: str) -> tuple[int, int]:
    """Return a process's thread count and memory. Read its last thread, since an ended first thread shows no memory."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
        with open(f"/proc/{pid}/task/{threads[-1]}/status", "rb", buffering=0) as file:
            status = file.read()
    except (OSError, IndexError):
        return 1, 0
    return len(threads), (field(status, b"RssAnon") + field(status, b"RssShmem")) << 10


def exceeded_limit(limits: dict[str, Any]) -> str | None:
    """Return the resource limit that the candidate exceeds right now, if any."""
    usage = [threads_and_memory(pid) for pid in other_processes()]
    if sum(threads for threads, _ in usage) > limits["processes"]:
        return "processes"
    if sum(memory for _, memory in usage) > limits["memory_mib"] << 20:
        return "memory"
    size, count = bytes_and_files(limits["files"])
    return "disk" if size > limits["disk_mib"] << 20 else "files" if count > limits["files"] else None


def send(pid: int, number: int) -> None:
    try:  # noqa: SIM105 (importing contextlib would slow every trial)
        os.kill(pid, number)
    except ProcessLookupError:
        pass
