"""What the adapters share: their base class, their errors, and ways to load code and to carry rows."""

from __future__ import annotations

import base64
import importlib.util
import inspect
import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

Calls = Sequence[tuple[Any, str]]  # each row's payload, with the reply to it
LONGEST_SOURCE = 200_000


class Invalid(Exception):
    """The task is named wrongly. The message says how to fix that."""


class Needs(Exception):
    """The reward needs what a sandbox cannot give it. The message names that."""


class Unusable(Exception):
    """The function returned something that is no score. The message follows "the function"."""


class Adapter:
    """Calls one kind of reward function. Creating it imports the function."""

    def describe(self, count: int) -> dict[str, Any]:
        """Return what is known of the function, with up to `count` rows if it brings its own."""
        raise NotImplementedError

    def score(self, calls: Calls) -> list[dict[str, Any]]:
        """Return the fields of a `Scored` for each call."""
        raise NotImplementedError

    def snippet(self, calls: Calls) -> list[str]:
        """Return three lines of Python that make these calls and print the scores."""
        raise NotImplementedError


def load_file(path: str) -> Any:
    """Import a file by its path. The package around it is imported only if the file asks for that."""
    folder, parts = os.path.dirname(path), [os.path.splitext(os.path.basename(path))[0]]
    while os.access(os.path.join(folder, "__init__.py"), os.F_OK):
        folder, name = os.path.split(folder)
        parts.insert(0, name)
    name = ".".join(part for part in parts if part != "__init__")
    if name in sys.modules or (len(parts) == 1 and _is_taken(name, path)):
        name += "_reward"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with open(path, "rb") as file:  # A stale .pyc beside it must not be used.
        exec(compile(file.read(), path, "exec", dont_inherit=True), vars(module))
    return module


def _is_taken(name: str, path: str) -> bool:
    """Return whether importing this name gives another module, as `math` does."""
    found = importlib.util.find_spec(name) if name.isidentifier() else None
    return found is not None and found.origin != path


def source_of(thing: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(thing)[:LONGEST_SOURCE]
    return ""


def packed(value: Any) -> str | None:
    """Return a library's row as text, or None if it cannot be pickled. Only a sandbox unpacks it."""
    with suppress(Exception):
        return base64.b64encode(pickle.dumps(value)).decode()
    return None


def unpacked(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))


def finished(value: Any) -> Any:
    """Return a value, after running it to its end if it is awaitable."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    async def wait() -> Any:
        return await value

    return asyncio.run(wait())
