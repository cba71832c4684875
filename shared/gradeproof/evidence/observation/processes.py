"""Sums up a verifier's trace by process: its command, the paths that it used, and what it read and printed."""

import posixpath
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from gradeproof.evidence.observation.strace import (
    STRING,
    Call,
    CallParser,
    from_hex,
    parse_annotation,
    parse_descriptor,
)
from gradeproof.model.trace import Use

ABSENT = ("ENOENT", "ENOTDIR")
CHECKS = ("stat", "lstat", "newfstatat", "statx", "access", "faccessat", "faccessat2", "readlink", "readlinkat")
# Each of these makes the last path among its arguments.
MAKERS = ("creat", "mkdir", "mkdirat", "rename", "renameat", "renameat2", "link", "linkat", "symlink", "symlinkat")


@dataclass
class Process:
    """One program's run. A process that runs another program becomes another of these."""

    folder: str
    command: list[str] = field(default_factory=list)
    program: str = ""
    uses: dict[str, set[Use]] = field(default_factory=lambda: defaultdict(set))
    stdin: str = ""
    stdout: str = ""  # and stderr

    def has_read(self, path: str) -> bool:
        return "read" in self.uses.get(path, ())


def processes_in(trace: bytes, folder: str) -> list[Process]:
    """Parse the output of strace for a command that started in `folder`. What it cannot parse is left out."""
    found = [Process(folder)]
    current: dict[int, Process] = {}
    parser = CallParser()
    for call in (item for item in (*parser.feed(trace), *parser.finish()) if isinstance(item, Call)):
        # A child may be seen before its parent's fork returns. Then the process that was seen last is a fair guess.
        process = current.setdefault(call.pid, found[-1])
        with suppress(ValueError, IndexError):
            if call.name in ("clone", "clone3", "fork", "vfork"):
                if call.result.isdigit() and (int(call.result) not in current or "CLONE_THREAD" in call.arguments):
                    current[int(call.result)] = process
            elif call.name == "execve" and not call.error:
                path, *command = map(from_hex, STRING.findall(call.arguments))
                program = _absolute(process.folder, path)
                found.append(started := Process(process.folder, command, program))
                started.uses[program].add("ran")
                current[call.pid] = started
            else:
                _note(process, call)
    return found


def _note(process: Process, call: Call) -> None:
    first = call.arguments.partition(", ")[0]
    strings = [from_hex(each) for each in STRING.findall(call.arguments)]
    if call.name in ("read", "write"):
        descriptor = parse_descriptor(first)[0]
        if call.name == "read" and descriptor == "0":
            process.stdin += strings[0]
        elif call.name == "write" and descriptor in ("1", "2"):
            process.stdout += strings[0]
        return
    folder = process.folder
    if not first.startswith('"'):
        descriptor, where = parse_descriptor(first)
        folder = where or folder
        process.folder = folder if descriptor == "AT_FDCWD" or call.name == "fchdir" else process.folder
    if not strings or not (name := strings[-1] if call.name in MAKERS else strings[0]):
        return
    path = _absolute(folder, name)
    if call.name == "chdir" and not call.error:
        process.folder = path
    elif use := _use(call):
        process.uses[path].add(use)
        if call.opened:  # The file may have been reached through a link.
            process.uses[parse_annotation(call.opened)].add(use)


def _use(call: Call) -> Use | None:
    opens = call.name in ("open", "openat", "openat2")
    if call.name in MAKERS or (opens and "O_CREAT" in call.arguments):
        return None if call.error else "created"
    if call.error:
        return "missed" if call.error in ABSENT and (opens or call.name in (*CHECKS, "execve")) else None
    if opens and "O_WRONLY" not in call.arguments and "O_PATH" not in call.arguments:
        return "listed" if "O_DIRECTORY" in call.arguments else "read"
    return "checked" if call.name in CHECKS else None


def _absolute(folder: str, path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join(folder, path)).lstrip("/")
