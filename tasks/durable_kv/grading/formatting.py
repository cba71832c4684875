"""Formats one request as a line of JSON, in several equivalent ways."""

import json
import re
from collections.abc import Callable
from random import Random
from typing import Any

Formatter = Callable[[Any], str]

compact: Formatter = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
escaped: Formatter = json.JSONEncoder(ensure_ascii=True).encode


def shuffled(value: Any, dice: Random) -> Any:
    """Return an equal value in which the keys of every object are in another order."""
    if isinstance(value, list):
        return [shuffled(item, dice) for item in value]
    if not isinstance(value, dict) or not value:
        return value
    names = list(value)
    turn = dice.randrange(1, len(names)) if len(names) > 1 else 0
    return {name: shuffled(value[name], dice) for name in names[turn:] + names[:turn]}


def unusual(value: Any) -> str:
    """Format a value with tabs, spaces at both ends, needless escapes, and exponents."""
    return f" \t{_unusual(value)} "


def _unusual(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + "\t, ".join(f"{_unusual(name)} :\t{_unusual(item)}" for name, item in value.items()) + " }"
    if isinstance(value, list):
        return "[ " + " ,".join(map(_unusual, value)) + "\t]"
    if isinstance(value, str):
        return '"' + re.sub(r"[^0-9b-df-oq-z]", _escape, value) + '"'
    return f"{value:.17E}" if isinstance(value, float) else json.dumps(value)


def _escape(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be").hex(" ", 2).upper().split()
    return "\\/" if match[0] == "/" else "".join(f"\\u{unit}" for unit in units)
