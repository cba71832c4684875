"""Runs the candidate once, from the fork until its last process has ended, and enforces its limits."""

from __future__ import annotations

import fcntl
import os
import sys
import time

from . import confine, monitor
from .clock import Limit, ProcessMeter

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any

    from .tracer import Tracer
else:
    import _signal as signal  # without the enums, which are slow to import

TICK = 0.025
# While many replies are due, waking for each would cost more than the candidate spends on it.
MANY_REPLIES = 24
MOST_GATHERED, REPLY_SECONDS = 200, 0.000004  # Hardly any program answers faster, so it is still busy afterwards.
STDERR_TAIL = 2000
ALL_CHILDREN = 0x40000000  # __WALL
FIONREAD = 0x541B


def read(descriptor: int) -> bytes | None:
    """Read from a pipe. Return b"" at the end of the stream, and None if there is nothing yet."""
    try:
        return os.read(descriptor, 1 << 16)
    except BlockingIOError:
        return None


class Program:
    """A started candidate: its pipes, its remaining time and, once it has ended, how it ended."""

    def __init__(
        self, launch: dict[str, Any], limits: dict[str, Any], trial: Limit, children: int, tracer: Tracer | None
    ) -> None:
        self.tracer = tracer
        self.limits = limits
        self.trial = trial
        self.children = children
        # The pipes are the candidate's, so that it can open /dev/stdin and /dev/stdout.
        with confine.AsCandidate():
            (its_in, self.stdin), (self.stdout, its_out), (self.stderr, its_err) = (os.pipe() for _ in "ioe")
        self.started = time.monotonic()
        streams = [its_in, its_out, its_out if launch["merge"] else its_err]
        self.pid = tracer.spawn(launch, limits, streams) if tracer else os.fork()
        if self.pid == 0:
            confine.become_candidate(launch, limits, streams)
        for descriptor in (its_in, its_out, its_err):
            os.close(descriptor)
        for descriptor in (self.stdin, self.stdout, self.stderr):
            os.set_blocking(descriptor, False)
        self.watched = [self.stdout, self.stderr, children]
        self.unsent = memoryview(b"")
        self.output = bytearray()
        self.tail = b""
        self.lines = self.output_size = self.peak_memory = 0
        self.next_measure = self.started + TICK
        self.meter = ProcessMeter(lambda: [*monitor.other_processes(), *monitor.SPARED])
        self.too_busy = False
        self.status: int | None = None
        self.stopped = self.freezing = False
        self.ending: dict[str, Any] | None = None

    def talk(self, turns: list[bytes], replies: list[int], then: str | None) -> tuple[list[bytearray], bool]:
        """Write each turn once the turn before it has its replies.

        Return the lines that answered each turn that was started, and whether all of them came.
        """
        blocks: list[bytearray] = []
        for data, count in zip(turns, replies, strict=True):
            if then == "kill" and len(blocks) == len(turns) - 1 and count and not self.ending:
                self.freeze_at_each_write()
            self.unsent = memoryview(bytes(self.unsent) + data if self.unsent else data)
            self.write()
            self.await_lines(count)
            complete = self.lines >= count
            blocks.append(self.take_lines(min(count, self.lines)))
            if not complete:
                return blocks, False
        if then == "kill":
            self.kill()
        elif then == "close":
            self.close()
        else:
            self.unsent = memoryview(bytes(self.unsent))  # The next frame may take the place of this one.
        return blocks, True

    def run(self, data: bytes, most: int) -> bytes:
        """Write all of the candidate's input, wait for it to exit, and return the first `most` bytes of its output."""
        self.talk([data], [0], "close")
        output = bytes(self.output[:most])
        self.output.clear()
        return output

    def freeze_at_each_write(self) -> None:
        """Make the kernel stop the candidate inside the very call that writes its reply.

        A kill that raced the candidate would catch one that replies first and saves afterwards only by luck.
        """
        fcntl.fcntl(self.stdout, fcntl.F_SETSIG, signal.SIGSTOP)
        while not self.ending and os.getpgid(self.pid) != self.pid:
            self.pump(0.001)  # It has not called setsid yet.
        if not self.ending:
            fcntl.fcntl(self.stdout, fcntl.F_SETOWN, -self.pid)
            fcntl.fcntl(self.stdout, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)
            self.freezing = True

    def thaw(self) -> None:
        self.stopped = False
        os.killpg(self.pid, signal.SIGCONT)

    def await_lines(self, count: int) -> None:
        """Wait until `count` lines have come. The time limit for a reply starts again with each line."""
        seen = self.lines
        limit = self.start_limit()
        idle = False
        while self.lines < count and not self.ending:
            if self.lines > seen:
                seen = self.lines
                limit = self.start_limit()
            if self.freezing and (self.stopped or idle):
                self.thaw()
            elif count - self.lines > MANY_REPLIES and not self.unsent:
                time.sleep(min(count - self.lines, MOST_GATHERED) * REPLY_SECONDS)
            idle = self.wait(limit, "reply_time")

    def take_lines(self, count: int) -> bytearray:
        end = 0
        if count == self.lines:
            end = self.output.rfind(b"\n") + 1
        else:
            for _ in range(count):
                end = self.output.index(b"\n", end) + 1
        self.lines -= count
        if end == len(self.output):  # The usual case needs no copy.
            block, self.output = self.output, bytearray()
        else:
            block = self.output[:end]
            del self.output[:end]
        return block

    def start_limit(self) -> Limit:
        """Return a new time limit for a reply or the exit. The time until now is not the candidate's."""
        self.meter.lap()
        return Limit(self.limits["reply_seconds"])

    def wait(self, limit: Limit, name: str) -> bool:
        """Wait for one tick, and charge it to the candidate's time limits. Return True if nothing happened."""
        idle = not self.pump(TICK)
        lap = self.meter.lap()
        for each, cap in ((limit, name), (self.trial, "trial_time")):
            each.charge(*lap)
            if not self.ending and (each.left < 0 or each.too_busy):
                self.too_busy = each.too_busy
                self.end(cap)
        return idle

    def run_until_readable(self, descriptor: int) -> None:
        """Enforce the resource limits until the harness's next request comes."""
        while not self.ending and descriptor not in self.pump(TICK, descriptor):
            pass

    def pump(self, timeout: float, *also: int) -> list[int]:
        """Wait for input, output or a child's exit, handle it, and return the descriptors that were ready."""
        writing = [self.stdin] if self.unsent else []
        observed = self.tracer.watched() if self.tracer else []
        readable, writable = self.meter.select([*self.watched, *observed, *also], writing, timeout)
        if self.tracer:
            # Waking for each line of the trace would slow the candidate. While the harness is not reading, it waits.
            self.tracer.attend(readable, with_trace=not also)
        if writable:
            self.write()
        # Children first: whatever a stopped candidate wrote is then read before it is thawed.
        if self.children in readable:
            read(self.children)
            self.reap(os.WNOHANG | os.WUNTRACED)
        if self.stdout in readable or self.stopped:
            self.read_stream(self.stdout)
        if self.stderr in readable:
            self.read_stream(self.stderr)
        if (
            self.status is not None
            or (self.tracer and not self.tracer.alive)
            or self.output_size > self.limits["output_mib"] << 20
        ):
            self.end()
        elif time.monotonic() > self.next_measure:
            if cap := monitor.exceeded_limit(self.limits):
                self.end(cap)
            self.next_measure = time.monotonic() + TICK
        return readable + writable

    def write(self) -> None:
        try:
            self.unsent = self.unsent[os.write(self.stdin, self.unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.unsent = memoryview(b"")

    def read_stream(self, stream: int) -> bool:
        data = read(stream)
        if not data:
            if data is not None and stream in self.watched:
                self.watched.remove(stream)
            return False
        if stream == self.stdout:
            self.output += data
            self.lines += data.count(b"\n") if b"\n" in data else 0  # To search is much quicker than to count.
            self.output_size += len(data)
        else:
            self.tail = (self.tail + data[-STDERR_TAIL:])[-STDERR_TAIL:]
        return True

    def reap(self, options: int) -> bool:
        """Collect the children that have ended or stopped. Return False once there is no child left."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, options | ALL_CHILDREN)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if str(pid) in monitor.SPARED:
                continue
            if os.WIFSTOPPED(status):
                self.stopped = True
                continue
            self.peak_memory = max(self.peak_memory, usage.ru_maxrss << 10)
            if pid == self.pid:
                self.status = os.waitstatus_to_exitcode(status)

    def close(self) -> None:
        limit = self.start_limit()
        while self.unsent and not self.ending:
            self.wait(limit, "exit_time")
        os.close(self.stdin)
        self.stdin = -1
        while not self.ending:
            self.wait(limit, "exit_time")

    def kill(self) -> None:
        # Output that nobody asked for may be a flood. Reading on for a moment lets the output limit report it.
        until = time.monotonic() + 2
        while self.output and not self.ending and time.monotonic() < until:
            if self.freezing:
                fcntl.fcntl(self.stdout, fcntl.F_SETFL, os.O_NONBLOCK)
                self.thaw()
            if not self.pump(4 * TICK):
                break
        self.end()

    def unread_input(self) -> int:
        if self.stdin < 0:
            return 0
        in_pipe = fcntl.ioctl(self.stdin, FIONREAD, bytes(4))
        return len(self.unsent) + int.from_bytes(in_pipe, sys.byteorder)

    def end(self, cap: str | None = None) -> None:
        """Kill every process of the candidate, and record how it ended."""
        if self.ending:
            return
        exited = self.status is not None
        cap = cap or monitor.exceeded_limit(self.limits)
        left = len([pid for pid in monitor.other_processes() if exited or pid != str(self.pid)])
        if self.tracer:
            self.tracer.kill_candidate(lambda: self.reap(os.WNOHANG))
            self.tracer.finish()
        else:
            if not exited:
                monitor.send(self.pid, signal.SIGKILL)  # It may not have given up its privileges yet.
            monitor.kill_all()
            self.reap(0)
        for stream in (self.stdout, self.stderr):
            while self.read_stream(stream):
                pass
        if cap is None and self.peak_memory > self.limits["memory_mib"] << 20:
            cap = "memory"
        if cap is None and self.output_size > self.limits["output_mib"] << 20:
            cap = "output"
        self.ending = {
            "exited": exited,
            "status": self.status,
            "cap": cap,
            "left_running": left,
            "unread_input": self.unread_input(),
            "seconds": round(time.monotonic() - self.started, 4),
            "peak_memory": self.peak_memory,
        }

    def report(self) -> dict[str, Any]:
        assert self.ending is not None
        for descriptor in (self.stdin, self.stdout, self.stderr):
            if descriptor >= 0:
                os.close(descriptor)
        return {
            **self.ending,
            "stderr": self.tail.decode(errors="backslashreplace"),
            "extra_output": self.output[:200].decode(errors="backslashreplace"),
        }
