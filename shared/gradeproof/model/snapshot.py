"""An in-memory copy of a workspace. A grader reads this, so no file of a candidate's can block it or lead outside."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gradeproof.util.text import parse_reply

ROOT = "/workspace"
MOST_LINKS = 40  # as the kernel has it


class Extent(NamedTuple):
    """How much of a workspace a snapshot takes."""

    entries: int = 2000
    bytes: int = 32 << 20
    file_bytes: int = 4 << 20
    depth: int = 32


class Entry(NamedTuple):
    path: str
    kind: Literal["file", "folder", "link", "fifo", "socket"]
    mode: int
    data: bytes  # of a link: its target
    problem: str | None = None  # why a file's data was not taken


@dataclass(frozen=True)
class Snapshot:
    """A workspace's entries by path. Whatever the candidate left, methods raise only ValueError, with the reason."""

    entries: Mapping[str, Entry] = field(default_factory=dict)
    problem: str | None = None  # why it does not list everything

    def under(self, folder: str = "") -> dict[str, Entry]:
        """Return every entry below a folder. Raise ValueError if the snapshot is incomplete."""
        if self.problem:
            raise ValueError(self.problem)
        prefix = f"{folder}/" if folder else ""
        return {path: entry for path, entry in self.entries.items() if path.startswith(prefix)}

    def changes_since(self, earlier: "Snapshot") -> dict[str, list[str]]:
        now, then = self.entries, earlier.entries
        return {
            "created": sorted(now.keys() - then.keys()),
            "changed": sorted(path for path in now.keys() & then.keys() if now[path] != then[path]),
            "removed": sorted(then.keys() - now.keys()),
        }

    def resolve(self, path: str) -> str:
        """Return the path with its links followed. Raise ValueError if one leads out of the workspace."""
        pending, reached, links = path.split("/")[::-1], list[str](), 0
        while pending:
            part = pending.pop()
            entry = self.entries.get("/".join([*reached, part]))
            if part == ".." and reached:
                reached.pop()
            elif entry and entry.kind == "link":
                target, links = os.fsdecode(entry.data), links + 1
                if links > MOST_LINKS:
                    raise ValueError(f"{path} is a loop of links")
                if f"{target}/".startswith(f"{ROOT}/"):
                    target, reached = target.removeprefix(ROOT), []
                elif target.startswith("/"):
                    raise ValueError(f"{path} leads out of the workspace, by a link to {target[:200]}")
                pending += target.split("/")[::-1]
            elif part == "..":
                raise ValueError(f"{path} leads out of the workspace, by a link")
            elif part not in ("", "."):
                reached.append(part)
        return "/".join(reached)

    def read(self, path: str) -> bytes:
        entry = self.entries.get(self.resolve(path))
        if entry is None:
            raise ValueError(f"{path} is missing" + (f", or was not reached: {self.problem}" if self.problem else ""))
        if entry.kind != "file":
            raise ValueError(f"{path} is a {entry.kind}, not a regular file")
        if entry.problem:
            raise ValueError(f"{path} {entry.problem}")
        return entry.data

    def text(self, path: str) -> str:
        try:
            return self.read(path).decode()
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8, at byte {error.start}") from None

    def json_object(self, path: str) -> dict[str, Any]:
        data = self.text(path).encode()
        try:
            value = parse_reply(data)
        except ValueError as error:
            raise ValueError(f"{path} is not JSON: {error!s:.100}") from None
        if not isinstance(value, dict):
            raise ValueError(f"{path} holds {data.decode().strip()[:60]}, which is not a JSON object")
        return value

    def require_plain(self, but_for: "Snapshot | None" = None) -> None:
        """Raise ValueError unless each entry not in `but_for` is a folder, a readable file or a link within."""
        for path, entry in self.under().items():
            if but_for and but_for.entries.get(path) == entry:
                continue
            if entry.kind == "link":
                self.resolve(path)
            elif entry.kind != "folder":
                self.read(path)
