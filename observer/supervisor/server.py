"""Answers the harness, one frame for each frame.

A frame is two big-endian 32-bit lengths, a JSON header and a payload. The header's `sizes` cut the
payload into parts.
"""

from __future__ import annotations

import json
import os
import signal
import struct
import sys

from . import confine, folders
from .program import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Frame = tuple[dict[str, Any], list[bytes]]

PROTOCOL = 1


def read_exactly(count: int) -> bytes:
    # The harness sends one frame and waits, so the buffer never holds a second one that select would miss.
    data = sys.stdin.buffer.read(count)
    if len(data) < count:
        # The harness is gone. When process 1 ends, the kernel ends everything else in the sandbox.
        os._exit(0)
    return data


def read_frame() -> Frame:
    header_size, _ = struct.unpack(">II", read_exactly(8))
    header = json.loads(read_exactly(header_size))
    return header, [read_exactly(size) for size in header["sizes"]]


def write_frame(header: dict[str, Any], parts: list[bytes]) -> None:
    text = json.dumps({**header, "sizes": [len(part) for part in parts]}).encode()
    sys.stdout.buffer.write(b"".join([struct.pack(">II", len(text), sum(map(len, parts))), text, *parts]))
    sys.stdout.buffer.flush()


def watch_children() -> int:
    """A descriptor that becomes readable whenever a child ends or stops."""
    readable, writable = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    return readable


class Server:
    def __init__(self, setup: dict[str, Any], contents: list[bytes]) -> None:
        self.limits: dict[str, Any] = setup["limits"]
        self.environment: dict[str, str] = setup["environment"]
        self.files = [(path, kind, data) for (path, kind), data in zip(setup["files"], contents, strict=True)]
        self.seconds_left: float = self.limits["trial_seconds"]
        self.children = watch_children()
        self.program: Program | None = None

    def has_program(self, name: str) -> bool:
        return any(os.access(f"{folder}/{name}", os.X_OK) for folder in os.get_exec_path(self.environment))

    def start(self, header: dict[str, Any]) -> Frame:
        with confine.AsCandidate():
            folders.lay_out(self.files, keep_state=header["keep_state"])
        self.program = Program(header["command"], self.environment, self.limits, self.seconds_left, self.children)
        return {}, []

    def talk(self, header: dict[str, Any], parts: list[bytes]) -> Frame:
        program = self.program
        assert program is not None
        blocks, complete = program.talk(parts, header["replies"], header["then"])
        if header["then"] is None and complete:
            return {"ending": None}, blocks
        self.program, self.seconds_left = None, program.seconds_left
        return {"ending": program.report()}, blocks

    def serve(self) -> None:
        while True:
            if self.program:
                self.program.run_until_readable(0)
            header, parts = read_frame()
            write_frame(*(self.start(header) if header["op"] == "start" else self.talk(header, parts)))


def main() -> None:
    # It signals every process that it can see, which is safe only in a namespace of its own.
    if os.getpid() != 1:
        sys.exit("the supervisor runs only as process 1 of a sandbox")
    confine.shield_supervisor()
    setup, contents = read_frame()
    server = Server(setup, contents)
    missing = [name for name in setup["interpreters"] if not server.has_program(name)]
    write_frame({"protocol": PROTOCOL, "missing": missing}, [])
    server.serve()
