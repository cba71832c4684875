"""The limits on a candidate's resources, and how a candidate's process ended."""

import re
import signal
from typing import Literal

from pydantic import Field

from gradeproof.model.frozen import Frozen
from gradeproof.util.text import counted, last_lines

Cap = Literal["reply_time", "exit_time", "trial_time", "memory", "processes", "disk", "files", "output"]
TIME_CAPS: frozenset[Cap] = frozenset({"reply_time", "exit_time", "trial_time"})
# When the kernel refuses one large request outright, the supervisor sees no limit exceeded. Only stderr tells.
REFUSALS = {
    "memory": "MemoryError|out of memory|Cannot allocate memory|allocation failed|bad_alloc",
    "disk": "No space left on device|ENOSPC|disk is full",
    "processes": "can't start new thread|(?s:fork.*Resource temporarily unavailable)",
    "open_files": "Too many open files|EMFILE",
}


class Limits(Frozen):
    reply_seconds: float = Field(10, gt=0, le=86_400)
    trial_seconds: float = Field(600, gt=0, le=86_400)
    memory_mib: int = Field(512, ge=64, le=1 << 20)
    processes: int = Field(64, ge=1, le=10_000)
    open_files: int = Field(1024, ge=16, le=1 << 20)
    disk_mib: int = Field(256, ge=1, le=1 << 20)
    files: int = Field(20_000, ge=1)
    output_mib: int = Field(16, ge=1, le=1024)
    candidate_mib: int = Field(32, ge=1, le=1024)
    candidate_files: int = Field(2000, ge=1)
    breaches: int | None = Field(None, ge=1)  # A candidate that exceeds limits this often is not started again.

    def describe(self, limit: str) -> str:
        return {
            "reply_time": f"the time limit ({self.reply_seconds:g} s) for a reply",
            "exit_time": f"the time limit ({self.reply_seconds:g} s) to exit",
            "trial_time": f"the time limit ({self.trial_seconds:g} s) for a trial",
            "memory": f"the memory limit ({self.memory_mib} MiB)",
            "processes": f"the process limit ({self.processes} processes and threads)",
            "open_files": f"the limit on open files ({self.open_files:,})",
            "disk": f"the disk limit ({self.disk_mib} MiB)",
            "files": f"the disk limit ({self.files:,} files)",
            "output": f"the output limit ({self.output_mib} MiB on stdout)",
        }[limit]


class Ending(Frozen):
    status: int | None = None  # the exit status, or minus the signal that ended the process; None if it never started
    exited: bool = False  # whether the process ended by itself, and was not killed by the harness
    cap: Cap | None = None  # the limit that it exceeded
    left_running: int = 0
    unread_input: int = 0
    extra_output: str = ""  # the start of what it wrote beyond the lines received
    stderr: str = ""  # the tail
    summary: str = ""  # all this in words, to follow "the candidate"

    @property
    def clean(self) -> bool:
        """Whether the process exited 0 by itself, within its limits, and wrote nothing that was not asked for."""
        return self.exited and self.status == 0 and self.cap is None and not self.extra_output


def summarise(ending: Ending, limits: Limits) -> str:
    """Return how a process ended, in words that follow "the candidate"."""
    if ending.cap:
        words = f"exceeded {limits.describe(ending.cap)}"
        if ending.cap == "reply_time":
            words += " and was killed, " + ("never having read its input" if ending.unread_input else "hanging")
    elif not ending.exited:
        words = "was killed by the grader"
    elif ending.status is not None and ending.status < 0:
        words = f"died of signal {-ending.status} ({signal.strsignal(-ending.status)})"
    else:
        words = f"exited with status {ending.status}"
    refused = [limit for limit, pattern in REFUSALS.items() if re.search(pattern, ending.stderr)]
    if refused and ending.exited and ending.status and not ending.cap:
        words += f", apparently at {limits.describe(refused[0])}"
    if ending.exited and ending.left_running:
        words += f", and left {counted(ending.left_running, 'process', 'processes')} running (now killed)"
    if ending.extra_output:
        words += f"; it also wrote {ending.extra_output[:80]!r}"
    if ending.stderr.strip() and (ending.cap or (ending.exited and ending.status)):
        words += f"; its stderr ends:\n{last_lines(ending.stderr)}"
    return words
