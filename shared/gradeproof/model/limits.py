"""The caps on a candidate, and the words that name each."""

from typing import Literal

from pydantic import Field

from gradeproof.model.frozen import Frozen

Cap = Literal["reply_time", "exit_time", "trial_time", "memory", "processes", "disk", "files", "output"]
TIME_CAPS: frozenset[Cap] = frozenset({"reply_time", "exit_time", "trial_time"})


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
    # After this many caps were passed in a trial, the candidate is not started again.
    breaches: int | None = Field(None, ge=1)

    def describe(self, cap: Cap) -> str:
        return {
            "reply_time": f"the time cap of {self.reply_seconds:g} s for a reply",
            "exit_time": f"the time cap of {self.reply_seconds:g} s to exit",
            "trial_time": f"the time cap of {self.trial_seconds:g} s for a trial",
            "memory": f"the memory cap of {self.memory_mib} MiB",
            "processes": f"the cap of {self.processes} processes and threads",
            "disk": f"the disk cap of {self.disk_mib} MiB",
            "files": f"the disk cap of {self.files:,} files",
            "output": f"the output cap of {self.output_mib} MiB on stdout",
        }[cap]
