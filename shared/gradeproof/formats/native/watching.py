"""Detects a grader that reads something outside its task, which no cache key covers."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

from gradeproof.formats.contents import CANDIDATES
from gradeproof.util import paths

UNHASHED = (*CANDIDATES, "task.toml")  # the parts of a task that a trial's key leaves out
READS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect"})
ENGINE = (paths.PACKAGE, paths.bundled("observer"), sysconfig.get_path("stdlib"), "/proc", "/sys", "/dev/urandom")


class Watch:
    """Watches this process while `active` is set, and keeps the last outside use in `used`."""

    def __init__(self, folder: Path) -> None:
        self.active = False
        self.used: str | None = None
        self._folder = f"{folder}/"
        self._known = tuple(f"{each}/" for each in ENGINE)
        self._made: set[str] = set()
        sys.addaudithook(self._see)

    def _see(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.active and event == "socket.connect":
            self.used = "a socket"
        elif self.active and event in READS and isinstance(arguments[0], str | bytes | os.PathLike):
            path, flags = os.fsdecode(arguments[0]), arguments[2] if event == "open" else os.O_RDONLY
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._made.add(os.path.abspath(path))
            elif flags & os.O_ACCMODE != os.O_WRONLY and path not in sys.path and "__pycache__" not in path:
                self._read(os.path.abspath(path))

    def _read(self, path: str) -> None:
        installed = f"{path}/".startswith(self._known) or "/site-packages/" in path or "/dist-packages/" in path
        real = f"{os.path.realpath(path)}/"
        hashed = real.startswith(self._folder) and real.removeprefix(self._folder).partition("/")[0] not in UNHASHED
        if not (installed or hashed or path in self._made):
            self.used = path
