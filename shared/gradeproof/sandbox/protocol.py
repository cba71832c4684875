"""The interface of a sandbox back end, and the settings that the back ends share."""

from contextlib import AbstractContextManager
from typing import Protocol

from gradeproof.model import snapshot
from gradeproof.model.limits import Limits

NOBODY = 65534
HOSTNAME = "sandbox"
HOSTS = f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"
CANDIDATE, STATE, WORKSPACE = "/candidate", "/state", snapshot.ROOT
WRITABLE = (CANDIDATE, STATE, WORKSPACE, "/tmp", "/dev/shm")
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": "/tmp", "TMPDIR": "/tmp"}
# This capability allows nothing. Only the tracer has it, so the kernel keeps the candidate out of the tracer.
TRACERS_CAPABILITY = "NET_BROADCAST"
OBSERVER_HOME = "/opt/gradeproof"
FROM_OBSERVER = f"import sys; sys.path.append('{OBSERVER_HOME}'); from supervisor"
# Importing the fair clock fails in an image whose supervisor has none, and whose time limits would be unfair.
_START = f"{FROM_OBSERVER}.clock import Limit; from supervisor.server import main; main()"
SUPERVISOR = ["python3", "-I", "-S", "-B", "-c", _START]


def caller(function: str) -> tuple[str, ...]:
    """Return the command that runs a function task's candidate."""
    return ("python3", "-I", "-B", "-c", f"{FROM_OBSERVER}.caller import main; main({function!r})")


def hard_limits(limits: Limits) -> dict[str, int]:
    """Return the kernel's limits. They are above the task's, so that the supervisor can name the limit exceeded."""
    return {
        "hard_processes": limits.processes + 16,
        "hard_memory_bytes": (2 * limits.memory_mib) << 20,
        "hard_disk_bytes": (limits.disk_mib + limits.candidate_mib + 1) << 20,
    }


class Channel(Protocol):
    """A connection to the supervisor's stdin and stdout."""

    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes:
        """Return some bytes, or b"" once the supervisor has exited. Raise TimeoutError if none come in time."""

    def stderr(self) -> str:
        """Return what the sandbox itself wrote to stderr."""


class Sandbox(Protocol):
    def open(self, limits: Limits, *, observed: bool = False) -> AbstractContextManager[Channel]:
        """Start a fresh sandbox. It is removed when the context ends, or when this process dies."""
