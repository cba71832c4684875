"""strace's output as whole calls. It is written with `-f -xx --decode-fds=path,socket`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_LINE = 1 << 20
LINE = re.compile(r"(\d{1,9}) +(.*)")
CALL = re.compile(
    r"(\w+)\((.*)\) += (\?|-?\d+|0x[0-9a-f]+)(<.*>(?:\(deleted\))?)?(?: (E[A-Z0-9_]+))?(?: \(.*\)| <unavailable>)?"
)
CUT = re.compile(r"(\w+\(.*?) ?<(?:unfinished|detached|pid changed to (\d{1,9})) \.\.\.>")
RESUMED = re.compile(r"<\.\.\. (\w+) resumed>(.*)")
ENDED = re.compile(
    r"\+\+\+ (?:exited with \d+|killed by SIG\w+(?: \(core dumped\))?|(superseded) by execve in pid (\d{1,9})) \+\+\+"
)
STOPPED = re.compile(r"--- .* ---")
# A process was killed at the door of a call, before strace could ask which. The kernel then skips the call.
NEVER_BEGUN = re.compile(
    r"\?\?\?\( <unfinished \.\.\.>|(?:\?\?\?\(|<\.\.\. \?\?\? resumed>)\) += \?(?: <unavailable>)?"
)
UNKNOWN = "?"


class Call(NamedTuple):
    pid: int
    name: str
    arguments: str
    result: str  # UNKNOWN if the process ended within the call, which may then have taken effect
    opened: str | None = None  # what the descriptor that it returned stands for
    error: str | None = None


class Forking(NamedTuple):
    """A call that makes a process has begun. The child's lines may come before its end."""

    pid: int
    arguments: str


class Ended(NamedTuple):
    pid: int


class Unreadable(NamedTuple):
    line: str


Item = Call | Forking | Ended | Unreadable


class Lines:
    """Takes the output in pieces of any size. It holds one unfinished call for each process, and nothing more."""

    def __init__(self) -> None:
        self._rest = b""
        self._unfinished: dict[int, str] = {}

    def feed(self, data: bytes) -> Iterator[Item]:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            yield from self._line(line.decode("latin-1"))
        if len(self._rest) > LONGEST_LINE:
            self._rest = b"?"  # Its end is then unreadable too.

    def finish(self) -> Iterator[Item]:
        for pid in list(self._unfinished):
            yield from self._abandon(pid)

    def _line(self, line: str) -> Iterator[Item]:
        if not (parts := LINE.fullmatch(line)):
            yield Unreadable(line)
            return
        pid, text = int(parts[1]), parts[2]
        if NEVER_BEGUN.fullmatch(text):
            return
        if text.startswith("<... "):
            resumed, start = RESUMED.fullmatch(text), self._unfinished.pop(pid, "")
            if not resumed or not start.startswith(f"{resumed[1]}("):
                yield Unreadable(line)
                return
            text = start + resumed[2].replace(" <unfinished ...>)", ")")
        if text.startswith(("+++", "---")):
            if ended := ENDED.fullmatch(text):
                yield from self._ended(pid, int(ended[2]) if ended[1] else None)
            elif not STOPPED.fullmatch(text):
                yield Unreadable(line)
        elif text.endswith("...>") and (cut := CUT.fullmatch(text)):
            yield from self._abandon(pid)
            self._unfinished[pid] = cut[1]
            if text.startswith(("clone(", "fork(", "vfork(")):
                yield Forking(pid, cut[1])
        elif call := CALL.fullmatch(text.replace(" <unfinished ...>)", ")")):
            yield Call(pid, *call.groups())
        else:
            yield Unreadable(line)

    def _ended(self, pid: int, successor: int | None) -> Iterator[Item]:
        yield from self._abandon(pid)
        # A thread that calls execve takes over its leader's id.
        if successor is not None and successor in self._unfinished:
            self._unfinished[pid] = self._unfinished.pop(successor)
        yield Ended(pid if successor is None else successor)

    def _abandon(self, pid: int) -> Iterator[Item]:
        if start := self._unfinished.pop(pid, None):
            name, _, arguments = start.partition("(")
            yield Call(pid, name, arguments, UNKNOWN)
