"""The sandbox's folders and links, replayed call by call, so that a path can be resolved as the kernel did."""

import re
from collections.abc import Callable, Mapping
from typing import Any

MOST_LINKS = 40
SYSTEM_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
}
MAGIC = re.compile(r"/proc/(?:\w+/task/)?(self|thread-self|\d{1,9})/(cwd|root|fd/\d{1,9})")


class Places:
    """Its size follows what exists in the sandbox, which the caps bound, and not the length of the trace."""

    def __init__(self) -> None:
        self.nodes: dict[str, str | None] = {}  # a link's target, or None for a folder
        self.aliases: dict[str, str] = {}  # for a hard link, the path that it was first made from

    def begin(self, nodes: Mapping[str, str | None]) -> None:
        self.nodes = {**SYSTEM_LINKS, **nodes}

    def is_folder(self, path: str) -> bool:
        return self.nodes.get(path, "") is None

    def resolve(self, path: str, base: str, magic: Callable[[str, str], str], *, follow: bool) -> str:
        """`magic` gives the target of one of /proc's links, from the process and the link's name."""
        pending, reached, links = path.split("/")[::-1], "" if path.startswith("/") else base.rstrip("/"), 0
        while pending:
            part = pending.pop()
            if part == "..":
                reached = reached.rpartition("/")[0]
            elif part not in ("", "."):
                here = f"{reached}/{part}"
                target = self.nodes.get(here) if pending or follow else None
                if (pending or follow) and here.startswith("/proc/") and (link := MAGIC.fullmatch(here)):
                    target = magic(*link.groups())
                    if not target.startswith("/"):
                        return target  # a pipe or a socket
                if target is None or links == MOST_LINKS:
                    reached = here
                else:
                    reached, links = "" if target.startswith("/") else reached, links + 1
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
        """Gives the function from old paths to new ones."""

        def moved(old: str) -> str:
            for start, end in [(source, path), (path, source)][: 1 + exchange]:
                if old == start or old.startswith(f"{start}/"):
                    return end + old[len(start) :]
            return old

        deep = self.is_folder(source) or (exchange and self.is_folder(path))
        if not exchange and source != path:
            self.remove(path)
        tables: list[dict[str, Any]] = [self.nodes, self.aliases]
        for table in tables:
            names = [
                name for name in (list(table) if deep else {source, path}) if name in table and moved(name) != name
            ]
            table.update({moved(name): value for name, value in [(name, table.pop(name)) for name in names]})
        return moved
