"""Docker containers, and the Docker back end. A container lasts only as long as this process holds its stdin."""

import io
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
from gradeproof.util.files import File, write_tar

STDOUT = 1
TAIL = 16_384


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

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def send_last(self, data: bytes, timeout: float) -> None:
        self._socket.settimeout(timeout)
        with suppress(ConnectionError):  # The process may exit without reading all its input.
            self._socket.sendall(data)
            self._socket.shutdown(socket.SHUT_WR)

    def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        while len(header := self._read(8)) == 8:
            stream, size = struct.unpack(">BxxxI", header)
            data = self._read(size)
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

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count and (chunk := self._socket.recv(count - len(data))):
            data += chunk
        return data


@dataclass(frozen=True)
class Container:
    api: Any
    id: str
    stream: Stream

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
        """Run a command, and keep the first `most` bytes of its output. One that times out is left running."""
        deadline = time.monotonic() + timeout
        output = bytearray()
        options = {"stdin": bool(given), "user": user, "workdir": workdir, "environment": dict(environment or {})}
        with explained("run a command in a container"):
            job = self.api.exec_create(self.id, list(command), **options)["Id"]
            with closing(Stream(self.api.exec_start(job, socket=True))) as stream, suppress(TimeoutError):
                if given:
                    stream.send_last(given, timeout)
                while chunk := stream.receive(_until(deadline)):
                    output += chunk[: (most or TAIL) - len(output)]
                while (state := self.api.exec_inspect(job))["Running"]:
                    time.sleep(min(0.003, _until(deadline)))
                return Executed(state["ExitCode"], bytes(output), stream.stderr().encode())
        return Executed(None, bytes(output))


def _until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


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
        yield Container(api, identifier, stream)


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
