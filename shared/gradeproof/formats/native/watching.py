"""Notes what a grader reads beyond its task, such as a helper that several tasks share, so that the cache knows."""

import functools
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gradeproof.formats.contents import CANDIDATES
from gradeproof.util import paths

PACKAGE_PREFIX = "gradeproof_task_"
UNHASHED = (*CANDIDATES, "task.toml")  # by a trial's key
READS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect", "socket.connect"})

_watching: list["Watch"] = []
_latest: dict[Path, "Watch"] = {}  # the one that was last active


def outside_use(folder: Path) -> str | None:
    return _latest[folder].used if folder in _latest else None


class Watch:
    def __init__(self, folder: Path, package: str) -> None:
        self._place, self._folder, self._package = folder, f"{folder}/", package
        self.used: str | None = None
        self._made: set[str] = set()
        _install()

    @contextmanager
    def active(self) -> Iterator[None]:
        _latest.clear()
        _latest[self._place] = self
        _watching.append(self)
        try:
            yield
        finally:
            _watching.clear()

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            self.used = "a socket"
        elif isinstance(arguments[0], str | bytes | os.PathLike):
            path, flags = os.fsdecode(arguments[0]), arguments[2] if event == "open" else os.O_RDONLY
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._made.add(os.path.abspath(path))
            elif flags & os.O_ACCMODE != os.O_WRONLY and path not in sys.path and "__pycache__" not in path:
                self._read(path)

    def _read(self, path: str) -> None:
        path = os.path.abspath(path)
        if path in self._made or _is_of_engine(path):
            return
        real = f"{os.path.realpath(path)}/"
        if not real.startswith(self._folder) or real.removeprefix(self._folder).partition("/")[0] in UNHASHED:
            self.used = path


def _is_of_engine(path: str) -> bool:
    return f"{path}/".startswith(_engine_folders()) or "/site-packages/" in path or "/dist-packages/" in path


@functools.cache
def _engine_folders() -> tuple[str, ...]:
    ours = (paths.PACKAGE, paths.bundled("observer"), sysconfig.get_path("stdlib"), "/proc", "/sys", "/dev/urandom")
    return tuple(f"{folder}/" for folder in ours)


@functools.cache
def _install() -> None:
    _engine_folders()
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in READS and _watching:
        watch = _watching.pop()  # Looking at the file is a read too.
        try:
            watch.see(event, arguments)
        finally:
            _watching.append(watch)
