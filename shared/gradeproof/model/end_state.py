"""What a container holds after a solution, and what some checks then say of it."""

from collections.abc import Mapping
from typing import NamedTuple


class Entry(NamedTuple):
    """One path in a container."""

    kind: str  # "file", "folder", "link" or "special"
    mode: int
    owner: str
    acl: str
    content: str  # a file's digest, or a link's target
    text: bytes | None = None  # a file's contents, if they are short and no binary


class EndState(NamedTuple):
    paths: Mapping[str, Entry | None]  # those that differ from the image; None if one was deleted
    added: frozenset[str]  # those of them that the image lacks
    running: frozenset[str]  # "process COMMAND" and "port NUMBER"
    is_whole: bool = True  # False if the files were too large to read


class CheckRun(NamedTuple):
    status: int | None  # None if time ran out
    output: str

    @property
    def passed(self) -> bool:
        return self.status == 0


class Inspection(NamedTuple):
    state: EndState
    checks: tuple[CheckRun, ...] = ()
    seconds: float = 0  # that the solution took
