"""The overlay back end of the `Machine` protocol: runs commands through process 1, and reads the upper layer.

Files go in and out through the image's own `tar`, so no path of a trial is ever resolved on the host.
"""

import io
import itertools
import os
import posixpath
import select
import signal
import stat
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any

from gradeproof.sandbox.bwrap import host_program
from gradeproof.sandbox.clock import Limit, ProcessMeter
from gradeproof.sandbox.machine import COMMAND_SECONDS, HOSTNAME, TAIL, Change, Executed, Spec
from gradeproof.sandbox.overlay import init, namespace
from gradeproof.sandbox.overlay.limits import CHECK_SECONDS, Processes
from gradeproof.sandbox.overlay.namespace import Namespace, OverlayError, images_folder
from gradeproof.sandbox.overlay.unpacking import name_of
from gradeproof.util.errors import MachineBusyError
from gradeproof.util.text import last_lines

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class OverlayMachine:
    config: Mapping[str, Any]
    spec: Spec
    space: Namespace
    folders: Sequence[str]  # its own, then those of the saved state and the software under it
    processes: Processes
    requests: IO[bytes]
    reports: IO[bytes]
    stdin: tuple[IO[bytes], IO[bytes]]  # both ends of the pipe from which commands get their input
    outputs: int  # a descriptor of the folder with the commands' output
    lost: float = 0
    starved: bool = False
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def execute(
        self,
        command: Sequence[str],
        *,
        timeout: float,
        user: str = "",
        workdir: str | None = None,
        environment: Mapping[str, str] | None = None,
        most: int = TAIL,
        given: bytes | IO[bytes] = b"",
        into: IO[bytes] | None = None,
    ) -> Executed:
        source = io.BytesIO(given) if isinstance(given, bytes) else given
        size = source.seek(0, os.SEEK_END)
        source.seek(0)
        own = dict(pair.partition("=")[::2] for pair in self.config.get("Env") or ())
        variables = {"PATH": DEFAULT_PATH, "HOSTNAME": HOSTNAME, **own, **self.spec.variables, **(environment or {})}
        who, folder = user or self.config.get("User") or "0", workdir or self.workdir
        number = next(self._numbers)
        with suppress(BrokenPipeError):  # `_wait` finds out that the machine has ended.
            self.requests.write(init.starting(number, command, who, folder, variables, self.stdin[0].fileno(), size))
            self.requests.flush()
        status = self._wait(timeout, source)
        output = io.BytesIO()
        with self._output(f"{number}.out") as file:
            while most > 0 and (chunk := file.read(min(most, 1 << 20))):
                most -= (into or output).write(chunk)
        with self._output(f"{number}.err") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL))
            return Executed(status, output.getvalue(), file.read(TAIL))

    @property
    def workdir(self) -> str:
        return self.spec.workdir or self.config.get("WorkingDir") or "/"

    def _wait(self, seconds: float, source: IO[bytes]) -> int | None:
        """Feed a command its input, and return its exit status, or None if its time ran out."""
        limit, meter = Limit(seconds), ProcessMeter(self.processes.listed)
        reports, stdin = self.reports.fileno(), self.stdin[1].fileno()
        pending = source.read(1 << 16)
        while limit.left > 0:
            readable, writable = meter.select([reports], [stdin] if pending else [], min(limit.left, CHECK_SECONDS))
            if readable:
                self.starved |= meter.starved
                return self._status()
            if writable:
                pending = pending[self.stdin[1].write(pending) or 0 :] or source.read(1 << 16)
            self._charge(limit, meter)
        # The signal is lost if it comes before process 1 begins to wait.
        for _ in range(int(COMMAND_SECONDS / CHECK_SECONDS)):
            self.processes.signal_init(signal.SIGUSR1)
            if meter.select([reports], [], CHECK_SECONDS)[0]:
                self._status()
                return None
            self.processes.enforce()
        raise OverlayError("the overlay's process 1 does not answer")

    def _status(self) -> int:
        report = self.reports.read(64).split()
        if len(report) != 2 or not report[1].isdigit():
            raise OverlayError("the overlay's process 1 has ended")
        while select.select([self.stdin[0]], [], [], 0)[0]:  # Discard the input that the command left unread.
            self.stdin[0].read(1 << 16)
        return int(report[1])

    def _charge(self, limit: Any, meter: Any) -> None:
        self.processes.enforce()
        wall, lost = meter.lap()
        limit.charge(wall, lost)
        self.lost = max(0, self.lost + lost)
        if limit.too_busy:
            raise MachineBusyError("a container could not get the CPU time that its time limit allows")

    def _output(self, name: str) -> IO[bytes]:
        """Open a command's output, and remove its name. Root in the machine may have put anything there."""
        with suppress(OSError):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.outputs)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                with suppress(OSError):
                    os.unlink(name, dir_fd=self.outputs)
                return open(descriptor, "rb")
            os.close(descriptor)
        return io.BytesIO()

    def put(self, archive: IO[bytes]) -> None:
        owners = ["--numeric-owner"] if namespace.has_users() else ["--no-same-owner"]
        if (done := self._as_root(["tar", "-xpf", "-", *owners], given=archive)).status != 0:
            raise OverlayError(f"the image's tar could not copy files into the overlay: {last_lines(done.said, 2)}")

    def get(self, path: str, into: IO[bytes], most: int) -> bool:
        script = '[ -e "$0/$1" ] || [ -L "$0/$1" ] || exit 99; exec tar -cf - --numeric-owner -C "$0" -- "$1"'
        done = self._as_root(["sh", "-c", script, *posixpath.split(path)], most=most, into=into)
        if done.status not in (0, 1, 99) and into.tell() < most:  # With 1, a file changed while it was read.
            raise OverlayError(f"the image's tar could not read {path} from the overlay: {last_lines(done.said, 2)}")
        return done.status != 99

    def _as_root(self, command: Sequence[str], **options: Any) -> Executed:
        variables = {"PATH": DEFAULT_PATH}
        return self.execute(command, timeout=COMMAND_SECONDS, user="0", workdir="/", environment=variables, **options)

    def changes(self) -> dict[str, Change]:
        image, folders = images_folder() / name_of(self.spec.image) / "root", list(self.folders)
        software = self.space.path(f"{folders.pop()}/upper") if self.spec.software else image
        changes: dict[str, Change] = {}
        for upper in (f"{folder}/upper" for folder in reversed(folders)):
            entries = self.space.run(["find", upper, "-mindepth", "1", "-printf", r"%y/%P\0"]).split(b"\0")[:-1]
            kinds = {os.fsdecode(entry[1:]): entry[:1] for entry in entries}
            for path, kind in kinds.items():
                was_there = os.path.lexists(f"{image}{path}") or os.path.lexists(f"{software}{path}")
                # An overlay marks a deleted path with a device, and a replaced folder with an attribute.
                changes[path] = "deleted" if kind == b"c" else "changed" if was_there else "added"
                with suppress(OSError):
                    if kind == b"d" and was_there and os.getxattr(self.space.path(upper + path), "user.overlay.opaque"):
                        hidden = {f"{path}/{name}" for name in os.listdir(f"{image}{path}")} - kinds.keys()
                        changes |= dict.fromkeys(hidden, "deleted")
        return changes

    @contextmanager
    def beside(self, command: Sequence[str], output: IO[bytes]) -> Iterator[None]:
        if not host_program("strace"):
            raise OverlayError("strace is not installed")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        tracer = self.space.start(["env", "TMPDIR=/scratch", *command], **pipes)
        try:
            yield
        finally:
            output.write(tracer.communicate(b"\n")[0])

    def now(self) -> float:
        return time.monotonic() - self.lost

    def sleep(self, seconds: float) -> None:
        limit, meter = Limit(seconds), ProcessMeter(self.processes.listed)
        while limit.left > 0:
            meter.select([], [], min(limit.left, CHECK_SECONDS))
            self._charge(limit, meter)
