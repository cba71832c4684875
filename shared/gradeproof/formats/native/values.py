"""Converts a function's arguments and results to and from JSON."""

import runpy
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from gradeproof.util.errors import UsageError
from gradeproof.util.paths import bundled

# The sandbox's own codec, so that the two ends cannot drift apart.
_VALUES = runpy.run_path(str(bundled("observer") / "supervisor/values.py"))
encode: Callable[[Any], Any] = _VALUES["encode"]
encoded_json: Callable[[Any, Callable[[Any], bytes]], bytes] = _VALUES["encoded_json"]
decode: Callable[[Any], Any] = _VALUES["decode"]


def is_plain(value: Any) -> bool:
    """Return False if a decoded value holds an object that the codec could not represent."""
    if isinstance(value, dict):
        return is_plain(list(value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(is_plain, value))
    return not isinstance(value, _VALUES["Other"])


def call_in(data: Any) -> list[Any]:
    """Decode the arguments in a witness's data. Raise UsageError if it holds none."""
    with suppress(ValueError, TypeError, AttributeError):
        if isinstance(call := decode(data), list) and is_plain(call):
            return call
    raise UsageError("the witness holds no arguments; give the witness.json that `verify` kept for this task")


def format_call(arguments: Sequence[Any]) -> str:
    return f"({', '.join(map(repr, arguments))})"
