"""The interface of a running container, which Docker and the overlay runner both implement."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Protocol

HOSTNAME = "gradeproof"
IDLE_MARK = "gradeproof-idle"  # in the arguments of the process that keeps a machine running
MOST_PROCESSES = 4096
COMMAND_SECONDS = 120  # for gradeproof's own commands in a container
TAIL = 16_384
# A saved state is a folder with these two files: a tar of what was added or changed, and the paths that were deleted.
STATE_FILES, STATE_DELETED = "files.tar", "deleted.json"
NOT_STARTED = re.compile(rb"OCI runtime|unable to find user|unable to find group|the command cannot start")
Change = Literal["added", "changed", "deleted"]


@dataclass(frozen=True)
class Spec:
    """What to start a machine from."""

    image: str  # its id
    bases: Sequence[str] = ()  # the ids of the images that it was built from
    variables: Mapping[str, str] = field(default_factory=dict)
    workdir: str | None = None  # in place of the image's; it is created if it is missing
    memory_mb: int | None = None
    cpus: float | None = None
    network: str | None = None
    state: Path | None = None  # a saved state, which is laid over the image
    software: Path | None = None  # another beneath that, which counts as part of the image. Docker has no such layer.


class Executed(NamedTuple):
    status: int | None  # None if time ran out
    output: bytes
    errors: bytes = b""  # the tail

    @property
    def said(self) -> str:
        return (self.output + self.errors).decode(errors="replace")

    @property
    def started(self) -> bool:
        """False if the user, the working folder or the program is missing."""
        return not (self.status and NOT_STARTED.search(self.output + self.errors))


class Machine(Protocol):
    """A running container. Its processes last until it is closed, and it lasts no longer than this process."""

    @property
    def config(self) -> Mapping[str, Any]:
        """The image's `Config`, as Docker reports it."""

    @property
    def starved(self) -> bool:
        """Whether a command waited so long for a CPU that a timeout of its own may have tripped."""

    def execute(
        self,
        command: Sequence[str],
        *,
        timeout: float,
        user: str = "",
        workdir: str | None = None,
        environment: Mapping[str, str] | None = None,
        most: int = TAIL,
        given: bytes = b"",
        into: IO[bytes] | None = None,
    ) -> Executed:
        """Run a command, and return the first `most` bytes of its output, or write them `into` a file.

        One that times out is left running. Time spent waiting for a CPU does not count; raise MachineBusyError if there
        is too much of that. A command must read what it is `given` before it writes much.
        """

    def put(self, archive: IO[bytes]) -> None:
        """Extract a tar archive at the root, as root."""

    def get(self, path: str, into: IO[bytes], most: int) -> bool:
        """Write the first `most` bytes of a tar of a file, link or folder. Return False if there is no such path."""

    def changes(self) -> dict[str, Change]:
        """Return each path that differs from the image."""

    def beside(self, command: Sequence[str], output: IO[bytes]) -> AbstractContextManager[None]:
        """Run a command that has strace, and may trace the machine's processes. At the end it gets a line on stdin."""

    def now(self) -> float:
        """Return the time on the machine's fair clock."""

    def sleep(self, seconds: float) -> None:
        """Let the machine's processes run for `seconds` on the fair clock."""


def restore(machine: Machine, state: Path) -> None:
    """Apply a saved state to a machine's file system."""
    if deleted := json.loads((state / STATE_DELETED).read_bytes()):
        machine.execute(["sh", "-c", shlex.join(["rm", "-rf", "--", *deleted])], timeout=COMMAND_SECONDS, user="0")
    with (state / STATE_FILES).open("rb") as archive:
        machine.put(archive)
