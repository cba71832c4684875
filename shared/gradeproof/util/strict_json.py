"""Parses JSON that a candidate wrote, rejecting NaN, Infinity and repeated keys."""

import json
from typing import Any, NoReturn


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object repeats a key")
    return result


_STRICT = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_without_repeats)


def parse_reply(line: bytes) -> Any:
    """Parse strict UTF-8 JSON. Whatever the input, the only exception raised is ValueError."""
    try:
        return _STRICT.decode(line.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
