"""What a back end provides, and the settings that both share."""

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
# It allows nothing. The tracer has it and the candidate does not, which keeps the one closed to the other.
TRACERS_CAPABILITY = "NET_BROADCAST"
OBSERVER_HOME = "/opt/gradeproof"
FROM_OBSERVER = f"import sys; sys.path.append('{OBSERVER_HOME}'); from supervisor"
SUPERVISOR = ["python3", "-I", "-S", "-B", "-c", f"{FROM_OBSERVER}.server import main; main()"]


def caller(function: str) -> tuple[str, ...]:
    """The command of a function task."""
    return ("python3", "-I", "-B", "-c", f"{FROM_OBSERVER}.caller import main; main({function!r})")


# The kernel's limits lie above the caps, so that the supervisor can see a cap passed and name it.
def hard_processes(limits: Limits) -> int:
    return limits.processes + 16


def hard_memory_bytes(limits: Limits) -> int:
    return (2 * limits.memory_mib) << 20


def hard_disk_bytes(limits: Limits) -> int:
    return (limits.disk_mib + limits.candidate_mib + 1) << 20


class Channel(Protocol):
    """The supervisor's stdin and stdout."""

    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes:
        """Some bytes, or none once the supervisor is gone. Raises TimeoutError."""

    def complaint(self) -> str:
        """What the sandbox itself wrote to stderr."""


class Sandbox(Protocol):
    def open(self, limits: Limits, *, observed: bool = False) -> AbstractContextManager[Channel]:
        """A fresh sandbox. Nothing of it is left when the context ends, or when this process dies."""
