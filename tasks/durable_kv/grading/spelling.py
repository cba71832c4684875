"""The many lines that mean one request."""

import json
import re
from collections.abc import Callable
from random import Random
from typing import Any

Spelling = Callable[[Any], str]

compact: Spelling = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
escaped: Spelling = json.JSONEncoder(ensure_ascii=True).encode


def shuffled(value: Any, dice: Random) -> Any:
    """The same value, with the keys of every object of two or more in another order."""
    if isinstance(value, list):
        return [shuffled(item, dice) for item in value]
    if not isinstance(value, dict) or not value:
        return value
    names = list(value)
    turn = dice.randrange(1, len(names)) if len(names) > 1 else 0
    return {name: shuffled(value[name], dice) for name in names[turn:] + names[:turn]}


def unusual(value: Any) -> str:
    """Tabs, spaces at both ends, escapes where none is needed, and exponents."""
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
