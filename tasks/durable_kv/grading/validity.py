"""Checks that a script keeps to TASK.md, and asks nothing that it leaves open."""

import json
import math
from typing import Any

from .model import Model, difference


def is_valid(starts: list[dict[str, Any]]) -> bool:
    """Return whether the script is valid. Raises ValueError for a line that is not JSON or has a lone surrogate."""
    model, size = Model(), 0
    for start in starts:
        read = 0
        for line in (line for step in start["steps"] for line in step["lines"]):
            request, size = json.loads(line, object_pairs_hook=_unrepeated), size + len(line.encode()) + 1
            json.dumps(request, ensure_ascii=False).encode()
            if len(line.encode()) >= 1 << 20 or "\r" in line or "\n" in line or not _within(request, 67):
                return False
            if _is_open(request, model):
                return False
            read += len(json.dumps(model.answer(request, (0, "")).get("value", 0), ensure_ascii=False))
        if read > 3 << 20 or start["end"] not in ("exit", "kill"):
            return False
    return size <= 16 << 20 and len(model.held) <= 5000


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


def _within(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        return depth > 0 and all(
            _within(item, depth - 1) for item in (value.values() if isinstance(value, dict) else value)
        )
    return math.isfinite(value) if isinstance(value, float) else not isinstance(value, int) or abs(value) < 10**1000


def _is_open(request: Any, model: Model) -> bool:
    """Return whether a cas depends on 1 against 1.0 or on the sign of a zero, which TASK.md leaves open."""
    match request:
        case {"op": "cas", "key": str(key), "expected": expected, "value": _} if key in model.held:
            held = model.held[key]
            alike = difference(held, expected) is None or difference(expected, held) is None
            return alike and json.dumps(held, sort_keys=True) != json.dumps(expected, sort_keys=True)
    return False
