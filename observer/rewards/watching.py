"""Notes what a reward function reaches for: a network, and late imports."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from .judge import is_listened_on

LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname"}
OWN_HOSTS = (None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0", os.uname().nodename)


class Watcher:
    def __init__(self) -> None:
        self.network = False
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in LOOKUPS:
            self.network |= arguments[0] not in OWN_HOSTS
        elif event in ("socket.connect", "socket.sendto") and isinstance(address := arguments[1], tuple):
            self.network |= not (address[0] in OWN_HOSTS and is_listened_on(address[1]))


def announce_imports(say: Callable[[bool], object]) -> None:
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
