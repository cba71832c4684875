"""Reads the harness's frames from stdin, and writes the supervisor's to stdout.

A frame is two big-endian 32-bit lengths, a JSON header and a payload. The header's `sizes` cut the
payload into parts.
"""

from __future__ import annotations

import os
import struct
import sys

from . import monitor, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Frame = tuple[dict[str, Any], list[Any]]  # Each part is bytes, or like them.

LONG, ROOM = 64 << 10, 8 << 20
MADV_WIPEONFORK = 18
_room: list[memoryview] = []


def read() -> Frame:
    """Read a frame. The parts of a long `talk` are views, which last only until the next call."""
    header_size, size = struct.unpack(">II", _bytes(8))
    header = wire.loads(_bytes(header_size))
    if header.get("op") != "talk" or not LONG < size <= ROOM:
        return header, [_bytes(count) for count in header["sizes"]]
    payload = _long_room()[:size]
    _check(sys.stdin.buffer.readinto(payload), size)  # type: ignore[union-attr]
    parts: list[Any] = []
    for count in header["sizes"]:
        parts.append(payload[:count])
        payload = payload[count:]
    return header, parts


def write(header: dict[str, Any], parts: list[bytes]) -> None:
    text = wire.dumps({**header, "sizes": [len(part) for part in parts]})
    size = sum(map(len, parts))
    pieces = [struct.pack(">II", len(text), size), text, *parts]
    sys.stdout.buffer.writelines(pieces if size > LONG else [b"".join(pieces)])
    sys.stdout.buffer.flush()


def _long_room() -> memoryview:
    """Return memory that a fork does not share. After each fork, every page of any other would fault again."""
    if not _room:
        import mmap

        memory = mmap.mmap(-1, ROOM, mmap.MAP_PRIVATE)
        try:  # noqa: SIM105 (importing contextlib would slow every trial)
            memory.madvise(MADV_WIPEONFORK)
        except OSError:
            pass
        _room.append(memoryview(memory))
    return _room[0]


def _bytes(count: int) -> bytes:
    # The harness sends one frame and waits, so the buffer never holds a second one that select would miss.
    data = sys.stdin.buffer.read(count)
    _check(len(data), count)
    return data


def _check(got: int, wanted: int) -> None:
    if got < wanted:
        # The harness is gone. When process 1 ends, the kernel ends everything else in the sandbox.
        monitor.kill_all()
        os._exit(0)
