"""The one process that strace starts. Each start of the candidate is a fork of it, so one tracer serves a trial.

It marks the start and end of each step in the trace, with a call on a descriptor that is never open.
"""

from __future__ import annotations

import _socket
import os
import struct

from . import confine, seccomp, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BEGIN, END = 1_000_000_001, 1_000_000_002
CHANNEL = 0


def mark(number: int) -> None:
    try:  # noqa: SIM105 (importing contextlib would slow every trial)
        os.fchdir(number)
    except OSError:
        pass


def receive(channel: Any) -> tuple[dict[str, Any], list[int]]:
    size, extras, _, _ = channel.recvmsg(4, 64)
    if not size:
        os._exit(0)
    request = wire.loads(channel.recv(int.from_bytes(size, "big"), _socket.MSG_WAITALL))
    return request, [number for _, _, data in extras for (number,) in struct.iter_unpack("i", data)]


def start(launch: dict[str, Any], streams: list[int], code: bytes) -> None:
    """Start the candidate. Fork twice, so that it becomes the supervisor's child, as an unobserved one is."""
    wait, go = os.pipe()
    if middle := os.fork():
        os.waitpid(middle, 0)
        for descriptor in (wait, go, *streams):
            os.close(descriptor)
        return
    if pid := os.fork():
        os.write(CHANNEL, pid.to_bytes(4, "big"))
        os._exit(0)
    os.close(go)
    os.read(wait, 1)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.closerange(3, 1 << 16)
    confine.keep_capability(False)
    confine.install_filter(code)
    confine.become_candidate(launch, launch["limits"], [], lambda: mark(BEGIN))


def main() -> None:
    channel = _socket.socket(fileno=CHANNEL)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.write(CHANNEL, os.getpid().to_bytes(4, "big"))
    code = seccomp.compile_filter(os.uname().machine, observers=(os.getppid(), os.getpid()))
    prepared = compiled = None
    try:
        while True:
            launch, streams = receive(channel)
            if not streams:
                mark(END)
                continue
            if launch["script"] and launch["trial"] != prepared:
                from . import forking

                prepared = launch["trial"]
                compiled = forking.prepare(launch["script"])
            start({**launch, "code": compiled if launch["script"] else None}, streams, code)
    except confine.Forked as child:
        (launch,) = child.args
    channel.detach()
    forking.run(launch["code"], launch)
