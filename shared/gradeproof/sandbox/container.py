"""Starts Docker containers, and runs the supervisor in one. Each lasts only while this process holds its stdin."""

import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import docker

from gradeproof.model.limits import Limits
from gradeproof.sandbox import protocol
from gradeproof.sandbox.images.engine import Engine, explained
from gradeproof.sandbox.machine import TAIL

STDOUT = 1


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
            # A TLS socket's own `shutdown` also stops decrypting, and the reply is still to come.
            plain = socket.socket if isinstance(self._socket, socket.socket) else type(self._socket)
            plain.shutdown(self._socket, socket.SHUT_WR)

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


class Container(NamedTuple):
    engine: Engine
    id: str
    stream: Stream


def fetch(engine: Engine, container: str, path: str, into: IO[bytes], most: int) -> bool:
    """Write the first `most` bytes of a tar of a container's file or folder. Return False if there is no such path."""
    with explained(f"read {path} from a container"):
        try:
            chunks, _ = engine.api.get_archive(container, path, chunk_size=min(most, 1 << 20))
        except docker.errors.APIError as error:
            if error.status_code == 404 or "not a directory" in str(error):
                return False
            raise
        for chunk in chunks:
            if (most := most - into.write(chunk[:most])) <= 0:
                break
    return True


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
        yield Container(engine, identifier, stream)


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
