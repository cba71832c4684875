"""Parses the output of `strace -f -xx --decode-fds=path,socket`, which prints all strings in hexadecimal."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gradeproof.model.events import HiddenError

STRING = re.compile(r'"((?:\\x[0-9a-f]{2})*)"')
HEXADECIMAL = re.compile(r"(?:\\x[0-9a-f]{2})+")
SOCKET = re.compile(r"[\w/-]+:\[.*\]")
DESCRIPTOR = re.compile(r"(AT_FDCWD|-?\d+)(?:<(.*)>(?:\(deleted\))?)?")
MAX_LINE_BYTES = 1 << 20
LINE = re.compile(r"(\d{1,9}) +(.*)")
CALL = re.compile(
    r"(\w+)\((.*)\) += (\?|-?\d+|0x[0-9a-f]+)(<.*>(?:\(deleted\))?)?(?: (E[A-Z0-9_]+))?(?: \(.*\)| <unavailable>)?"
)
UNFINISHED = re.compile(r"(\w+\(.*?) ?<(?:unfinished|detached|pid changed to (\d{1,9})) \.\.\.>")
RESUMED = re.compile(r"<\.\.\. (\w+) resumed>(.*)")
ENDED = re.compile(
    r"\+\+\+ (?:exited with \d+|killed by SIG\w+(?: \(core dumped\))?|(superseded) by execve in pid (\d{1,9})) \+\+\+"
)
STOPPED = re.compile(r"--- .* ---")
# A process was killed on entering a call, before strace could read which. The kernel then skips the call.
NEVER_BEGUN = re.compile(
    r"\?\?\?\( <unfinished \.\.\.>|(?:\?\?\?\(|<\.\.\. \?\?\? resumed>)\) += \?(?: <unavailable>)?"
)
UNKNOWN = "?"


class Call(NamedTuple):
    pid: int
    name: str
    arguments: str
    result: str  # UNKNOWN if the process ended within the call, which may then have taken effect
    opened: str | None = None  # what the returned descriptor refers to
    error: str | None = None


class Forking(NamedTuple):
    """The start of a fork or clone. The child's lines may come before the call returns."""

    pid: int
    arguments: str


class Ended(NamedTuple):
    pid: int


class Unreadable(NamedTuple):
    line: str


Item = Call | Forking | Ended | Unreadable


class CallParser:
    """Parses strace's output from chunks of any size, and joins calls that strace split over two lines."""

    def __init__(self) -> None:
        self._rest = b""
        self._unfinished: dict[int, str] = {}

    def feed(self, data: bytes) -> Iterator[Item]:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            yield from self._line(line.decode("latin-1"))
        if len(self._rest) > MAX_LINE_BYTES:
            self._rest = b"?"  # Drop the line, and make sure that its remainder is reported as unreadable.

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
            start = self._unfinished.pop(pid, "")
            if not (resumed := RESUMED.fullmatch(text)) or not start.startswith(f"{resumed[1]}("):
                yield Unreadable(line)
                return
            text = start + resumed[2].replace(" <unfinished ...>)", ")")
        if text.startswith(("+++", "---")):
            if ended := ENDED.fullmatch(text):
                yield from self._ended(pid, int(ended[2]) if ended[1] else None)
            elif not STOPPED.fullmatch(text):
                yield Unreadable(line)
        elif text.endswith("...>") and (cut := UNFINISHED.fullmatch(text)):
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
        """Yield the unfinished call of a process, if it has one, with an unknown result."""
        if start := self._unfinished.pop(pid, None):
            name, _, arguments = start.partition("(")
            yield Call(pid, name, arguments, UNKNOWN)


def from_hex(hexadecimal: str) -> str:
    return bytes.fromhex(hexadecimal.replace("\\x", "")).decode(errors="surrogateescape")


def parse_string(word: str) -> str:
    """Decode a quoted argument. Raises HiddenError if strace could not read it and printed its address instead."""
    if word.startswith("0x"):
        raise HiddenError
    if not (found := STRING.fullmatch(word.removesuffix("..."))):  # Three dots follow a truncated path.
        raise ValueError
    return from_hex(found[1])


def parse_annotation(annotation: str) -> str:
    """Return what strace says a descriptor refers to: a path, or a text such as `pipe:[12]`."""
    inner = annotation.removesuffix("(deleted)").removeprefix("<").removesuffix(">")
    if HEXADECIMAL.fullmatch(inner):
        return from_hex(inner)
    if not SOCKET.fullmatch(inner):
        raise ValueError
    return inner


def parse_descriptor(word: str) -> tuple[str, str | None]:
    """Split an argument such as `3</tmp>` into the descriptor and what it refers to."""
    if not (found := DESCRIPTOR.fullmatch(word)):
        raise ValueError
    return found[1], parse_annotation(found[2]) if found[2] else None
