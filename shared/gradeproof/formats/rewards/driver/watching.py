"""Notes what a reward function reaches for: a network, files that the cache does not track, and late imports."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

NETWORK = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
FILES = {"open", "sqlite3.connect", "os.listdir", "os.scandir", "ctypes.dlopen"}


class Watcher:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.network = False
        self.outside: str | None = None  # the first of the user's files that was used and is not tracked
        self._watched, self._ignored = (tuple(f"{each}/" for each in settings[key]) for key in ("watched", "ignored"))
        self._tracked = set(settings["tracked"])
        sys.addaudithook(self._hear)
        stat = os.stat

        def watched_stat(path: Any, *arguments: Any, **named: Any) -> os.stat_result:
            try:
                return stat(path, *arguments, **named)
            except FileNotFoundError:  # The file may appear later.
                if sys._getframe(1).f_code.co_filename.endswith(("genericpath>", "genericpath.py", "pathlib.py")):
                    self._use(path)
                raise

        for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            supporting.add(watched_stat)
        vars(os)["stat"] = watched_stat

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in FILES:
            if event == "open" or "importlib" not in sys._getframe(1).f_code.co_filename:
                self._use(arguments[0])
        elif event in NETWORK:
            self.network = True

    def _use(self, path: Any) -> None:
        if self.outside or not isinstance(path, (str, bytes, os.PathLike)):
            return
        if os.fsdecode(path).startswith("<"):  # A syntax error looks for the source of "<string>".
            return
        name = os.path.abspath(os.fsdecode(path))
        with suppress(ValueError):
            name = importlib.util.source_from_cache(name) if name.endswith(".pyc") else name
        if name.startswith(self._watched) and not name.startswith(self._ignored) and name not in self._tracked:
            self.outside = name


def announce_imports(say: Callable[[bool], None]) -> None:
    """Call `say(True)` as an import begins and `say(False)` as it ends, so that it can be kept off the clock."""
    machinery: Any = sys.modules["_frozen_importlib"]
    load, depth, process = machinery._find_and_load, 0, os.getpid()

    def announced(*arguments: Any) -> Any:
        nonlocal depth
        if os.getpid() != process or arguments[0] in sys.modules:
            return load(*arguments)
        depth += 1
        if depth == 1:
            say(True)
        try:
            return load(*arguments)
        finally:
            depth -= 1
            if not depth:
                say(False)

    machinery._find_and_load = announced
