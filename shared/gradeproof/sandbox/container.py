"""Docker containers, and the Docker back end. A container lasts only as long as this process holds its stdin."""

import io
import re
import socket
import struct
import tarfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import docker

from gradeproof.images.engine import Engine, explained
from gradeproof.model.limits import Limits
from gradeproof.sandbox import protocol
from gradeproof.sandbox.clock import Limit, Meter, jittered
from gradeproof.util.errors import MachineBusyError
from gradeproof.util.files import File, write_tar

STDOUT = 1
TAIL = 16_384
# The command of a container that waits for `execute`. It exits when stdin ends, and until then it takes the samples.
IDLE = ("sh", "-c", 'while read -r _l; do command eval "$_l"; done')
SAMPLE_SECONDS = 0.1
# Prints whether another thread is runnable, and the cgroup's CPU time (v2, else v1). It starts no process.
SAMPLE = b"""{ _r=0 _t=; for _f in /proc/[0-9]*/task/*/status; do case $_f in /proc/$$/*) continue;; esac; \
while read -r _k _v _; do [ "$_k" = State: ] && break; done < "$_f" && [ "$_v" = R ] && _r=1 && break; done; \
if read -r _k _v < /sys/fs/cgroup/cpu.stat && [ "$_k" = usage_usec ]; then _t=${_v}000; \
else read -r _t < /sys/fs/cgroup/cpuacct/cpuacct.usage; fi; echo "gradeproof-sample $_r $_t"; } 2> /dev/null
"""
SAMPLED = re.compile(rb"gradeproof-sample ([01]) (\d{1,20})\n")


class Executed(NamedTuple):
    status: int | None  # None if time ran out
    output: bytes
    errors: bytes = b""  # the tail


class Stream:
    """A connection to a process in a container, on which the engine interleaves stdout and stderr in frames."""

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        # Over a Unix socket the SDK returns a read-only wrapper.
        self._socket: socket.socket = getattr(attached, "_sock", attached)
        self._errors = b""
        self._buffer = bytearray()  # Part of a frame must outlast a timeout.

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def send_last(self, data: bytes, timeout: float) -> None:
        self._socket.settimeout(timeout)
        with suppress(ConnectionError):  # The process may exit without reading all its input.
            self._socket.sendall(data)
            self._socket.shutdown(socket.SHUT_WR)

    def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        while self._fill(8):
            stream, size = struct.unpack_from(">BxxxI", self._buffer)
            self._fill(8 + size)
            data = bytes(self._buffer[8 : 8 + size])
            del self._buffer[: 8 + size]
            if stream == STDOUT and data:
                return data
            self._errors = (self._errors + data)[-TAIL:]
        return b""

    def stderr(self) -> str:
        return self._errors.decode(errors="replace")

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        if response := getattr(self._attached, "_response", None):
            response.close()
        self._attached.close()
        self._socket.close()

    def _fill(self, count: int) -> bool:
        while len(self._buffer) < count and (chunk := self._socket.recv(1 << 16)):
            self._buffer += chunk
        return len(self._buffer) >= count


class Stopwatch:
    """A time limit on the fair clock, for a container that runs IDLE. If no sample comes back, all time counts."""

    def __init__(self, container: "Container", seconds: float) -> None:
        self._container = container
        self._limit = Limit(seconds)
        self.meter = Meter()
        self._due = time.monotonic() + jittered(SAMPLE_SECONDS)

    def next_wait(self) -> float:
        """Take a sample if one is due, and return how long to wait. Raise TimeoutError if the limit is used up."""
        if time.monotonic() >= self._due:
            if sample := self._container.sample():
                self.meter.record(*sample)
            self._due = time.monotonic() + jittered(SAMPLE_SECONDS)
        wall, lost = self.meter.lap()
        self._limit.charge(wall, lost)
        self._container.lost = max(0, self._container.lost + lost)
        if self._limit.too_busy:
            raise MachineBusyError("a container could not get the CPU time that its time limit allows")
        if self._limit.left <= 0:
            raise TimeoutError
        return max(0.001, min(float(self._limit.left), self._due - time.monotonic()))


@dataclass
class Container:
    api: Any
    id: str
    stream: Stream
    cpus: float = 1  # how much of one CPU its quota allows
    # The seconds that its commands have lost to other processes, and whether that may have tripped their own timeouts.
    lost: float = 0
    starved: bool = False
    _sampling: bool = False

    def put(self, files: Iterable[File], open_to_all: Collection[str] = ()) -> None:
        """Copy files into the container. Their paths are relative to its root."""
        archive = io.BytesIO()
        write_tar(archive, files, open_to_all)
        self.put_archive(archive.getvalue())

    def put_archive(self, archive: bytes) -> None:
        with explained("copy files into a container"):
            self.api.put_archive(self.id, "/", archive)

    def archive(self, path: str, most: int) -> bytes | None:
        """Return the first `most` bytes of a tar of a file or folder, or None if the path does not exist."""
        with explained(f"read {path} from a container"):
            try:
                chunks, _ = self.api.get_archive(self.id, path, chunk_size=min(most, 1 << 20))
            except docker.errors.NotFound:
                return None
            head = bytearray()
            for chunk in chunks:
                head += chunk
                if len(head) >= most:
                    break
        return bytes(head)

    def read(self, path: str, most: int) -> bytes | None:
        """Return the first `most` bytes of a regular file, or None if there is no such file."""
        if not (head := self.archive(path, most + 8192)):
            return None
        with tarfile.open(fileobj=io.BytesIO(head), mode="r:") as archive:
            member = archive.next()
            return head[member.offset_data :][: min(member.size, most)] if member and member.isfile() else None

    def changes(self) -> dict[str, int]:
        """Return each path that differs from the image: 0 if it was changed, 1 if added, 2 if deleted."""
        with explained("compare a container with its image"):
            return {change["Path"]: change["Kind"] for change in self.api.diff(self.id) or ()}

    def execute(
        self,
        command: Sequence[str],
        *,
        timeout: float,
        user: str = "",
        workdir: str | None = None,
        environment: Mapping[str, str] | None = None,
        most: int = 0,
        given: bytes = b"",
    ) -> Executed:
        """Run a command, and keep the first `most` bytes of its output. One that times out is left running.

        Time spent waiting for a CPU does not count. Raise MachineBusyError if there is too much of that.
        """
        output = bytearray()
        options = {"stdin": bool(given), "user": user, "workdir": workdir, "environment": dict(environment or {})}
        with explained("run a command in a container"):
            job = self.api.exec_create(self.id, list(command), **options)["Id"]
            with closing(Stream(self.api.exec_start(job, socket=True))) as stream, suppress(TimeoutError):
                stopwatch = Stopwatch(self, timeout)
                if given:
                    stream.send_last(given, Limit(timeout).longest)
                while chunk := _receive(stream, stopwatch):
                    output += chunk[: (most or TAIL) - len(output)]
                while (state := self.api.exec_inspect(job))["Running"]:
                    time.sleep(min(0.003, stopwatch.next_wait()))
                self.starved |= stopwatch.meter.starved
                return Executed(state["ExitCode"], bytes(output), stream.stderr().encode())
        return Executed(None, bytes(output))

    def now(self) -> float:
        """Return the time on this container's fair clock."""
        return time.monotonic() - self.lost

    def sleep(self, seconds: float) -> None:
        """Let the container's processes run for `seconds` on the fair clock."""
        stopwatch = Stopwatch(self, seconds)
        with suppress(TimeoutError):
            while True:
                time.sleep(stopwatch.next_wait())

    def sample(self) -> tuple[bool, float] | None:
        """Return whether any thread is runnable, and the CPU seconds used. A slow answer is left for the next call."""
        with suppress(OSError):
            if not self._sampling:
                self._sampling = True
                self.stream.send(SAMPLE)
            end = time.monotonic() + 0.01
            while (left := end - time.monotonic()) > 0 and (chunk := self.stream.receive(left)):
                if found := SAMPLED.search(chunk):  # The image's entry point may write here too.
                    self._sampling = False
                    return found[1] == b"1", int(found[2]) / 1e9 / self.cpus
        return None


def _receive(stream: Stream, stopwatch: Stopwatch) -> bytes:
    while True:
        seconds = stopwatch.next_wait()
        with suppress(TimeoutError):
            return stream.receive(seconds)


@contextmanager
def launch(image: str, command: Sequence[str], host: Mapping[str, Any], **config: Any) -> Iterator[Container]:
    """Start a container, by default with no network. Its command must exit when stdin ends, or SIGKILL leaks it."""
    with Engine() as engine, ExitStack() as stack:
        api = engine.api
        with explained("start a container"):
            host_config = api.create_host_config(
                auto_remove=True, log_config=docker.types.LogConfig(type="none"), **{"network_mode": "none", **host}
            )
            made = engine.container(image, command, stdin_open=True, host_config=host_config, **config)
            identifier = stack.enter_context(made)
            stream = Stream(api.attach_socket(identifier, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}))
            stack.callback(stream.close)
            api.start(identifier)
        yield Container(api, identifier, stream, min(1, (host.get("nano_cpus") or 1e9) / 1e9))


@dataclass(frozen=True)
class Docker:
    image: str

    @contextmanager
    def open(self, limits: Limits, *, observed: bool = False) -> Iterator[protocol.Channel]:
        hard = protocol.hard_limits(limits)
        disk = hard["hard_disk_bytes"]
        writable = f"rw,exec,nosuid,nodev,size={disk},uid={protocol.NOBODY},gid={protocol.NOBODY},mode=755"
        # Only a backstop: a cgroup kills where bubblewrap's rlimit refuses, and it counts the tmpfs too.
        memory = 2 * hard["hard_memory_bytes"] + 2 * disk
        host = {
            "read_only": True,
            "init": False,
            "extra_hosts": {protocol.HOSTNAME: "127.0.0.1"},
            "tmpfs": dict.fromkeys(protocol.WRITABLE, writable) | {"/dev/mqueue": "ro"},
            # The supervisor is root, with just what it takes to start and kill another user's processes.
            "cap_drop": ["ALL"],
            "cap_add": ["SETUID", "SETGID", "KILL", *([protocol.TRACERS_CAPABILITY] if observed else [])],
            "security_opt": ["no-new-privileges"],
            "pids_limit": hard["hard_processes"],
            "mem_limit": memory,
            "memswap_limit": memory,
        }
        with launch(
            self.image,
            protocol.SUPERVISOR[1:],
            host,
            entrypoint=protocol.SUPERVISOR[:1],
            user="0:0",
            working_dir="/",
            hostname=protocol.HOSTNAME,
            environment=protocol.ENVIRONMENT,
            healthcheck={"test": ["NONE"]},
        ) as container:
            yield container.stream
