"""Runs strace for a whole trial, and streams its output to the harness, which parses and judges it.

strace and the launcher are the candidate's user with one capability more, which closes their memory and descriptors
to it. The candidate's filter refuses every way to signal them.
"""

from __future__ import annotations

import _socket
import fcntl
import os
import select
import struct
import sys
import time

from . import confine, folders, launcher, monitor, wire
from .service import Service

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from typing import Any
else:
    import _signal as signal

# With `?`, a call may be missing on this machine. Reads, writes and stat would cost 70 times the run.
CALLS = """
    ?open openat openat2 ?creat ?mkdir mkdirat ?mknod mknodat ?symlink symlinkat ?link linkat ?unlink unlinkat ?rmdir
    ?rename ?renameat renameat2 truncate ftruncate ?chmod fchmod fchmodat ?chown fchown ?lchown fchownat ?utime ?utimes
    utimensat ?futimesat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr execve execveat chdir fchdir
    clone ?fork ?vfork dup ?dup2 dup3 fcntl connect bind listen sendto sendmsg sendmmsg recvmsg recvmmsg getsockname
"""
# Every string is in hexadecimal, so that no name can pass for a part of the line.
OPTIONS = ["-f", "-q", "-xx", "--seccomp-bpf", "--decode-fds=path,socket", "--signal=none", "-o", "/proc/self/fd/2"]
PATIENCE = 30
PIPE_BYTES = 1 << 20


def datagrams_sent() -> int:
    """Return the kernel's count of UDP datagrams sent, which includes those sent with a plain write."""
    with open("/proc/net/snmp", "rb") as file:
        names, counts = (line.split() for line in file if line.startswith(b"Udp:"))
    total = int(counts[names.index(b"OutDatagrams")])
    if os.path.exists("/proc/net/snmp6"):
        with open("/proc/net/snmp6", "rb") as file:
            total += sum(int(line.split()[1]) for line in file if line.startswith(b"Udp6OutDatagrams"))
    return total


def version() -> str:
    readable, writable = os.pipe()
    pid = os.posix_spawnp("strace", ["strace", "-V"], {}, file_actions=[(os.POSIX_SPAWN_DUP2, writable, 1)])
    os.close(writable)
    with open(readable) as output:
        words = output.read().partition("\n")[0].split()
    os.waitpid(pid, 0)
    return "".join(words[-1:])


def layout() -> dict[str, Any]:
    """Return the folders and links that exist when a step starts."""
    nodes: dict[str, str | None] = dict.fromkeys(folders.WRITABLE)
    pending = list(folders.WRITABLE)
    whole = True
    while pending:
        try:
            for entry in list(os.scandir(pending.pop())):
                if entry.is_symlink():
                    nodes[entry.path] = os.readlink(entry.path)
                elif entry.is_dir():
                    nodes[entry.path] = None
                    pending.append(entry.path)
        except OSError:
            whole = False
    return {"nodes": nodes, "whole": whole}


class Tracer:
    def __init__(self, service: dict[str, Any] | None, emit: Callable[[dict[str, Any], list[bytes]], None]) -> None:
        self.emit = emit
        self.tail = b""
        self.alive = True
        self.datagrams = 0
        self.version = version()
        self.channel, theirs = _socket.socketpair()
        self.channel.settimeout(PATIENCE)
        with confine.AsCandidate():
            self.trace, its_output = os.pipe()
        try:  # noqa: SIM105 (importing contextlib would slow every trial)
            fcntl.fcntl(self.trace, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        except OSError:
            pass
        self.pid = os.fork()
        if self.pid == 0:
            self.become_strace(theirs.fileno(), its_output)
        theirs.close()
        os.close(its_output)
        self.launcher = 0
        said = b""
        while not self.launcher:
            if self.channel.fileno() not in select.select([self.channel.fileno(), self.trace], (), ())[0]:
                said = (said + os.read(self.trace, 1 << 16))[-600:]
            elif not (pid := self.channel.recv(4)):
                sys.exit(f"strace could not start: {(said + os.read(self.trace, 600)).decode(errors='replace')}")
            else:
                self.launcher = int.from_bytes(pid, "big")
        monitor.SPARED.update((str(self.pid), str(self.launcher)))
        self.service = Service(service) if service else None

    def become_strace(self, channel: int, output: int) -> None:
        try:
            os.dup2(channel, 0)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.dup2(output, 2)
            os.setsid()
            confine.keep_capability(True)
            home = os.path.dirname(os.path.dirname(__file__))
            code = f"import sys; sys.path.append({home!r}); from supervisor.launcher import main; main()"
            python = [sys.executable, "-I", "-S", "-B", "-c", code]
            os.execvp("strace", ["strace", *OPTIONS, "--trace=" + ",".join(CALLS.split()), *python])
        except OSError as error:
            os.write(2, str(error).encode())
        finally:
            os._exit(127)

    def ask(self, request: dict[str, Any], streams: list[int]) -> None:
        text = wire.dumps(request)
        passed = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("3i", *streams))] if streams else []
        self.channel.sendmsg([len(text).to_bytes(4, "big")], passed)
        self.channel.sendall(text)

    def spawn(self, launch: dict[str, Any], limits: dict[str, Any], streams: list[int]) -> int:
        with confine.AsCandidate():
            begun = {**layout(), "launcher": self.launcher, "folder": launch["folder"]}
        environment = launch["environment"]
        if self.service:
            begun["service"] = self.service.address
            environment = {**environment, "REPORT_URL": self.service.url}
        self.emit({"step": begun}, [])
        self.datagrams = datagrams_sent()
        self.ask({**launch, "environment": environment, "limits": limits}, streams)
        while self.alive and self.channel.fileno() not in (ready := self.wait(PATIENCE, self.channel.fileno())):
            self.alive = self.alive and bool(ready)
        if not self.alive or not (pid := self.channel.recv(4)):
            sys.exit("the tracer died before the candidate was started")
        return int.from_bytes(pid, "big")

    def watched(self) -> list[int]:
        return self.service.watched() if self.service else []

    def attend(self, readable: list[int], *, with_trace: bool) -> None:
        if with_trace and self.alive and select.select([self.trace], (), (), 0)[0]:
            data = os.read(self.trace, PIPE_BYTES)
            self.alive, self.tail = bool(data), (self.tail + data)[-400:]
            self.emit({"trace": True}, [data])
        if self.service:
            self.service.attend(readable)

    def wait(self, seconds: float, *also: int) -> list[int]:
        trace = [self.trace] if self.alive else []
        readable = select.select([*trace, *self.watched(), *also], (), (), seconds)[0]
        self.attend(readable, with_trace=True)
        return readable

    def kill_candidate(self, reap: Callable[[], object]) -> None:
        """Kill the candidate's processes. The tracer is stopped meanwhile, so no fork can slip past the listing."""
        while monitor.other_processes():
            monitor.send(self.pid, signal.SIGSTOP)
            for pid in monitor.other_processes() if self.alive else ["-1"]:
                monitor.send(int(pid), signal.SIGKILL)
            monitor.send(self.pid, signal.SIGCONT)
            self.wait(0.001)
            reap()

    def finish(self) -> None:
        """End a step. Its trace is complete only if the launcher's end mark appears in it."""
        marked = False
        deadline = time.monotonic() + PATIENCE
        self.tail = self.tail.rpartition(b"\n")[2]
        try:
            self.ask({}, [])
        except OSError:
            deadline = 0
        words = [b"%d" % self.launcher, b"fchdir(%d)" % launcher.END]
        while self.alive and not marked and time.monotonic() < deadline:
            self.wait(1)
            marked = any(line.split()[:2] == words for line in self.tail.split(b"\n")[:-1])
        requests, bodies, dropped = self.service.finish() if self.service else ([], [], 0)
        ended = {"traced": marked, "datagrams": datagrams_sent() - self.datagrams, "dropped": dropped}
        self.emit({"ended": ended, "requests": requests}, bodies)
