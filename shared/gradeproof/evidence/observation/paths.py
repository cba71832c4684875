"""A model of the sandbox's folders, links and processes, updated call by call, to resolve paths as the kernel did."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gradeproof.model.events import HiddenError

MAX_LINKS = 40
SYSTEM_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
}
PROC_LINK = re.compile(r"/proc/(?:\w+/task/)?(self|thread-self|\d{1,9})/(cwd|root|fd/\d{1,9})")


class FileTree:
    """The folders and links in the sandbox. Its size is bounded by the sandbox's limits, however long the trace."""

    def __init__(self) -> None:
        self.nodes: dict[str, str | None] = {}  # a link's target, or None for a folder
        self.aliases: dict[str, str] = {}  # for a hard link, the path that it was first made from

    def begin(self, nodes: Mapping[str, str | None]) -> None:
        self.nodes = {**SYSTEM_LINKS, **nodes}

    def is_folder(self, path: str) -> bool:
        return self.nodes.get(path, "") is None

    def resolve(self, path: str, base: str, proc_link: Callable[[str, str], str], *, follow: bool) -> str:
        """Return `path` made absolute from `base`, with links resolved. `proc_link` resolves the links in /proc."""
        pending = path.split("/")[::-1]
        reached = "" if path.startswith("/") else base.rstrip("/")
        links = 0
        while pending:
            part = pending.pop()
            if part == "..":
                reached = reached.rpartition("/")[0]
            elif part not in ("", "."):
                here = f"{reached}/{part}"
                target = self.nodes.get(here) if pending or follow else None
                if (pending or follow) and here.startswith("/proc/") and (link := PROC_LINK.fullmatch(here)):
                    target = proc_link(*link.groups())
                    if not target.startswith("/"):
                        return target  # a pipe or a socket
                if target is None or links == MAX_LINKS:
                    reached = here
                else:
                    reached = "" if target.startswith("/") else reached
                    links += 1
                    pending += target.split("/")[::-1]
        return reached or "/"

    def remove(self, path: str) -> None:
        self.nodes.pop(path, None)
        self.aliases.pop(path, None)

    def link(self, source: str, path: str) -> None:
        self.aliases[path] = self.aliases.get(source, source)
        if source in self.nodes:
            self.nodes[path] = self.nodes[source]

    def rename(self, source: str, path: str, *, exchange: bool) -> Callable[[str], str]:
        """Apply a rename, and return the function that maps old paths to new ones."""

        def moved(old: str) -> str:
            for start, end in [(source, path), (path, source)] if exchange else [(source, path)]:
                if old == start or old.startswith(f"{start}/"):
                    return end + old[len(start) :]
            return old

        deep = self.is_folder(source) or (exchange and self.is_folder(path))
        if not exchange and source != path:
            self.remove(path)
        tables: list[dict[str, Any]] = [self.nodes, self.aliases]
        for table in tables:
            names = list(table) if deep else table.keys() & {source, path}
            table.update({moved(name): table.pop(name) for name in names if moved(name) != name})
        return moved


@dataclass
class Process:
    """A traced process's working folder and open descriptors, on which its relative paths depend."""

    folder: list[str]  # a one-item list, so that threads can share it
    descriptors: dict[str, str] = field(default_factory=dict)

    def child(self, flags: str) -> "Process":
        folder = self.folder if "CLONE_FS" in flags else [*self.folder]
        return Process(folder, self.descriptors if "CLONE_FILES" in flags else {**self.descriptors})


class Processes(dict[int, Process]):
    def proc_link(self, pid: int, whose: str, name: str) -> str:
        """Return the target of the link /proc/`whose`/`name`, as seen by the process `pid`."""
        process = self.get(int(whose) if whose.isdigit() else pid)
        if name == "root":
            return "/"
        if process and name == "cwd" and process.folder[0]:
            return process.folder[0]
        if not process or name[3:] not in process.descriptors:
            raise HiddenError
        return process.descriptors[name[3:]]

    def move(self, moved: Callable[[str], str]) -> None:
        """Update every working folder and descriptor after a rename."""
        for folder in {id(process.folder): process.folder for process in self.values()}.values():
            folder[0] = moved(folder[0])
        for table in {id(process.descriptors): process.descriptors for process in self.values()}.values():
            table.update({number: moved(path) for number, path in table.items()})
