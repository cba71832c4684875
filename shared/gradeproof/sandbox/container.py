"""A Docker container, by default without a network, which lasts only as long as this process holds its stdin."""

import io
import socket
import struct
import tarfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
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
    """An attached connection, on which the engine interleaves stdout and stderr in frames."""

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        # Over a Unix socket the SDK returns a read-only wrapper.
        self._socket: socket.socket = getattr(attached, "_sock", attached)
        self._errors = b""

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def send_last(self, data: bytes, timeout: float) -> None:
        self._socket.settimeout(timeout)
        with suppress(ConnectionError):  # It need not read it all.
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

    def complaint(self) -> str:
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


class Container:
    def __init__(self, engine: Engine, identifier: str, stream: Stream) -> None:
        self._api, self.id, self.stream = engine.api, identifier, stream

    def put(self, files: Iterable[File], open_to_all: Collection[str] = ()) -> None:
        """Paths are relative to the container's root."""
        archive = io.BytesIO()
        write_tar(archive, files, open_to_all)
        self.put_archive(archive.getvalue())

    def put_archive(self, archive: bytes) -> None:
        with explained("copy files into a container"):
            self._api.put_archive(self.id, "/", archive)

    def archive(self, path: str, most: int) -> bytes | None:
        """The start of a tar of this file or folder, or None if there is none."""
        with explained(f"read {path} from a container"):
            try:
                chunks, _ = self._api.get_archive(self.id, path, chunk_size=min(most, 1 << 20))
            except docker.errors.NotFound:
                return None
            head = bytearray()
            for chunk in chunks:
                head += chunk
                if len(head) >= most:
                    break
        return bytes(head)

    def read(self, path: str, most: int) -> bytes | None:
        """The start of a regular file, or None if there is none."""
        if not (head := self.archive(path, most + 8192)):
            return None
        with tarfile.open(fileobj=io.BytesIO(head), mode="r:") as archive:
            member = archive.next()
            return head[member.offset_data :][: min(member.size, most)] if member and member.isfile() else None

    def changes(self) -> dict[str, int]:
        """Each path that differs from the image: 0 if it was changed, 1 if added, 2 if deleted."""
        with explained("compare a container with its image"):
            return {change["Path"]: change["Kind"] for change in self._api.diff(self.id) or ()}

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
        """Gives the first `most` bytes of its output. One that overruns is left running, until the container ends."""
        deadline, output, most = time.monotonic() + timeout, bytearray(), most or TAIL
        with explained("run a command in a container"):
            job = self._api.exec_create(
                self.id,
                list(command),
                stdin=bool(given),
                user=user,
                workdir=workdir,
                environment=dict(environment or {}),
            )["Id"]
            stream = Stream(self._api.exec_start(job, socket=True))
            try:
                if given:
                    stream.send_last(given, timeout)
                while chunk := stream.receive(_until(deadline)):
                    output += chunk[: most - len(output)]
                while (state := self._api.exec_inspect(job))["Running"]:
                    time.sleep(min(0.003, _until(deadline)))
                return Executed(state["ExitCode"], bytes(output), stream.complaint().encode())
            except TimeoutError:
                return Executed(None, bytes(output))
            finally:
                stream.close()


def _until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


@contextmanager
def launch(image: str, command: Sequence[str], host: Mapping[str, Any], **config: Any) -> Iterator[Container]:
    """The command must exit at the end of its input: then even a SIGKILL here leaves no container."""
    with ExitStack() as stack:
        engine = stack.enter_context(Engine())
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
        yield Container(engine, identifier, stream)


@dataclass(frozen=True)
class Docker:
    image: str

    @contextmanager
    def open(self, limits: Limits, *, observed: bool = False) -> Iterator[protocol.Channel]:
        disk = protocol.hard_disk_bytes(limits)
        writable = f"rw,exec,nosuid,nodev,size={disk},uid={protocol.NOBODY},gid={protocol.NOBODY},mode=755"
        # Only a backstop: a cgroup kills where bubblewrap's rlimit refuses, and it counts the tmpfs too.
        memory = 2 * protocol.hard_memory_bytes(limits) + 2 * disk
        host = {
            "read_only": True,
            "init": False,
            "extra_hosts": {protocol.HOSTNAME: "127.0.0.1"},
            "tmpfs": dict.fromkeys(protocol.WRITABLE, writable) | {"/dev/mqueue": "ro"},
            # The supervisor is root, with just what it takes to start and kill another user's processes.
            "cap_drop": ["ALL"],
            "cap_add": ["SETUID", "SETGID", "KILL", *[protocol.TRACERS_CAPABILITY] * observed],
            "security_opt": ["no-new-privileges"],
            "pids_limit": protocol.hard_processes(limits),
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
