"""Small pieces of a large recorded input. A change to one shows sooner, and is quicker to try."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any

from gradeproof.formats.oracle import Input
from gradeproof.search.vary import json_within

SMALL, LARGEST = 1500, 12_000  # characters, as Python spells it
PIECES = 24


def pieces(given: Input, dice: Random) -> Iterator[Input]:
    if (size := len(repr(given.value))) <= LARGEST:
        yield given
    for _ in range(0 if size <= SMALL else 1 if given.call else PIECES):
        draw = dice.random()
        value = [_cut(each, draw) for each in given.value] if given.call else _cut(given.value, draw)
        if len(repr(value)) <= LARGEST:
            yield Input(given.case, value, given.call)


def _cut(value: Any, draw: float) -> Any:
    """Lists of one length are cut alike, so that questions keep their answers."""
    if isinstance(value, dict):
        return {key: _cut(item, draw) for key, item in value.items()}
    if isinstance(value, list):
        dice, nested = Random(f"{draw} {len(value)}"), bool(value) and isinstance(value[0], dict | list)
        if len(value) > 3:
            size = dice.randint(1, 3 if nested and len(repr(value[0])) > SMALL // 4 else 8)
            start = dice.randrange(max(1, len(value) - size + 1))
            value = value[start : start + size]
        return [_cut(item, draw) for item in value]
    if isinstance(value, str | bytes) and len(value) > SMALL * 4:
        inner = json_within(value) if isinstance(value, str) else None
        return value[:100] if inner is None else json.dumps(_cut(inner, draw))
    return value
