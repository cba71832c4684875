"""Shrinks a witness to the smallest input on which the mutant is still wrong."""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from gradeproof.formats.oracle import Input, Oracle, Refuted
from gradeproof.model.task import Candidate
from gradeproof.probes.blind_spots.varied_tables import json_within

MOST_TRIES = 600
MOST_SECONDS = 8
BATCH = 40


def shrunk(
    oracle: Oracle, mutant: Candidate, refuted: Refuted, deadline: float, allows: Callable[[Input], bool]
) -> Refuted:
    """Return the simplest input that still shows the mutant wrong, among those that `allows`."""
    deadline = min(deadline, time.time() + MOST_SECONDS)
    tried = 0
    options = filter(allows, _simpler(refuted.given))
    while tried < MOST_TRIES and time.time() < deadline and (batch := list(islice(options, BATCH))):
        tried += len(batch)
        better = oracle.refute(mutant, oracle.accepted(batch))
        if better and better.raised <= refuted.raised:
            refuted, options = better, filter(allows, _simpler(better.given))
            tried -= len(batch) - batch.index(better.given) - 1
    return refuted


def _simpler(given: Input) -> Iterator[Input]:
    values = _within(given.value) if given.call else smaller(given.value)
    return (replace(given, value=value) for value in values)


def smaller(value: Any) -> Iterator[Any]:
    """Yield strictly simpler values of the same type, the largest reduction first."""
    if isinstance(value, bool):
        return
    if isinstance(value, int):
        sign = -1 if value < 0 else 1
        steps = (abs(value) >> shift for shift in range(1, min(abs(value).bit_length(), 16)))
        options = (0, 1, sign * (abs(value) // 10), *(value - sign * step for step in steps), value - sign)
        yield from (each for each in dict.fromkeys(options) if abs(each) < abs(value))
    elif isinstance(value, float) and math.isfinite(value):
        rounded = (0.0, 1.0, round(value, 0), round(value, 1), round(value, 3))
        yield from (x for x in dict.fromkeys(rounded) if (len(repr(x)), abs(x)) < (len(repr(value)), abs(value)))
    elif isinstance(value, str) and (inner := json_within(value)) is not None:
        texts = (json.dumps(each, separators=(",", ":")) for each in smaller(inner))
        yield from (text for text in texts if len(text) < len(value))
    elif isinstance(value, str) and "\n" in value.strip():
        lines = value.splitlines(keepends=True)
        yield from map("".join, smaller(lines))
    elif isinstance(value, str | bytes):
        yield from _cuts(value)
    elif isinstance(value, list | tuple):
        yield from _cuts(value)
        yield from map(type(value), _within(list(value)))
    elif isinstance(value, set | frozenset):
        yield from map(type(value), _cuts(sorted(value, key=repr)))
    elif isinstance(value, dict):
        yield from map(dict, _cuts(list(value.items())))
        yield from (dict(zip(value, items, strict=True)) for items in _within(list(value.values())))


def _cuts(items: Any) -> Iterator[Any]:
    size = len(items)
    while size:
        yield from (items[:start] + items[start + size :] for start in range(0, len(items), size))
        size = size // 2 if len(items) <= 16 * size else 0


def _within(items: list[Any]) -> Iterator[list[Any]]:
    """Yield copies of a list with one item made simpler, starting with the largest item."""
    for index in sorted(range(len(items)), key=lambda index: -len(repr(items[index]))):
        yield from ([*items[:index], item, *items[index + 1 :]] for item in smaller(items[index]))
