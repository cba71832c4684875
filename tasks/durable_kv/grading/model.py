"""The contract as code: what each request must be answered with. It shares nothing with the reference."""

import functools
import json
from typing import Any, NamedTuple

from .formatting import compact

Origin = tuple[int, str]  # the start and the line that last wrote a key


def difference(expected: Any, got: Any) -> str | None:
    """Return the path to where two JSON values first differ, or None if they are equal by the contract."""
    kind = type(expected)
    if kind is dict:
        if type(got) is not dict or expected.keys() != got.keys():
            return ""
        parts: Any = expected
    elif kind is list:
        if type(got) is not list or len(expected) != len(got):
            return ""
        parts = range(len(expected))
    else:
        return None if (kind is type(got) and expected == got) or _same_number(expected, got) else ""
    for part in parts:
        if (where := difference(expected[part], got[part])) is not None:
            return f"[{part!r}]{where}"
    return None


def _same_number(expected: Any, got: Any) -> bool:
    """Return whether an integer and a double are equal: a double may be rounded to, an integer must be exact."""
    if type(expected) is int:
        return type(got) is float and expected == got
    try:
        return type(expected) is float and type(got) is int and expected == float(got)
    except OverflowError:
        return False


def _writes(request: Any) -> list[Any] | None:
    """Return the puts and deletes that a request consists of, or None if it has anything else."""
    match request:
        case {"op": "batch", "operations": list(operations)}:
            pass
        case _:
            operations = [request]
    for operation in operations:
        match operation:
            case {"op": "put", "key": str(), "value": _} | {"op": "delete", "key": str()}:
                pass
            case _:
                return None
    return operations


class Model:
    def __init__(self) -> None:
        self.held: dict[str, Any] = {}
        self._origins: dict[str, Origin] = {}

    def answer(self, request: Any, origin: Origin) -> dict[str, Any]:
        match request:
            case {"op": "get", "key": str(key)}:
                if key in self.held:
                    return {"ok": True, "found": True, "value": self.held[key]}
                return {"ok": True, "found": False}
            case {"op": "cas", "key": str(key), "expected": expected, "value": value}:
                swapped = key in self.held and difference(self.held[key], expected) is None
                if swapped:
                    self.held[key], self._origins[key] = value, origin
                return {"ok": True, "swapped": swapped}
        if (writes := _writes(request)) is None:
            return {"ok": False, "error": "invalid_request"}
        for write in writes:
            self._origins[write["key"]] = origin
            if write["op"] == "put":
                self.held[write["key"]] = write["value"]
            else:
                self.held.pop(write["key"], None)
        return {"ok": True}

    def origin_of_read(self, request: Any) -> Origin | None:
        match request:
            case {"op": "get", "key": str(key)} | {"op": "cas", "key": str(key)}:
                return self._origins.get(key)
        return None


class Answer(NamedTuple):
    value: dict[str, Any]
    line: bytes  # one way to write it
    origin: Origin | None


@functools.lru_cache(maxsize=16)  # Every candidate gets the same lines.
def replay(starts: tuple[tuple[str, ...], ...]) -> list[Answer]:
    """Return the right answer to each line of each start, on a store that begins empty."""
    model, answers = Model(), []
    for number, lines in enumerate(starts):
        for line in lines:
            request = json.loads(line)
            origin = model.origin_of_read(request)
            value = model.answer(request, (number, line))
            answers.append(Answer(value, compact(value).encode(), origin))
    return answers
