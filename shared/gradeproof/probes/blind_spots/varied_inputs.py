"""Makes new inputs by varying recorded ones. Each value keeps its type, and may borrow the reference's constants."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from gradeproof.formats.oracle import Input
from gradeproof.probes.blind_spots.varied_tables import Tables, cells_of, json_within

ODD_CHARACTERS = " \t\n\r-_.,0179azAZ\xe9\u0663\u2028"
TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
MOST_REMEMBERED = 4000
LONGEST = 24
SMALL, LARGEST = 1500, 12_000  # characters, of the input's repr
PIECES = 24


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple):
        for item in value[: 4 * LONGEST]:
            yield from leaves(item)
    else:
        yield value


class Variety:
    def __init__(self, recorded: Sequence[Input], constants: Iterable[Any], rng: Random) -> None:
        self._rng = rng
        seen = [leaf for each in recorded for leaf in leaves(each.value)][:MOST_REMEMBERED]
        given = list(constants)
        texts, own_texts = ([_text(x) for x in each if isinstance(x, str | bytes)] for each in (seen, given))
        self._numbers: list[float] = [x for x in seen if type(x) in (int, float) and abs(x) < 1e18] or [0]
        self._constants: list[float] = [*(x for x in given if type(x) in (int, float) and abs(x) < 1e18), 0, 1]
        self._texts: list[str] = [text for text in [*texts, *own_texts] if len(text) <= 4 * LONGEST] or [""]
        self._tokens: list[str] = [token for text in self._texts for token in TOKEN.findall(text)] or ["a"]
        characters = (chr(x) for x in given if type(x) is int and 32 <= x < 127)
        self._own: list[str] = [*own_texts, *"".join(own_texts), *characters]
        self._letters = sorted(set("".join(self._texts))) or ["a"]
        self._siblings: list[float] = []
        self._tables = Tables((each.value for each in recorded), rng)

    def varied(self, given: Input, other: Input) -> Input:
        """Return a random variation of `given`, which may borrow an argument from `other`."""
        rng = self._rng
        value = given.value
        self._siblings = [leaf for leaf in leaves(value) if type(leaf) in (int, float) and abs(leaf) < 1e18] or [0]
        for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 5))):
            if not given.call:
                value = self._vary(value)
            elif value:
                value = list(value)
                index = rng.randrange(len(value))
                alike = [each for each in (*value, *other.value) if type(each) is type(value[index])]
                value[index] = rng.choice(alike) if rng.random() < 0.08 else self._vary(value[index])
        if given.call and rng.random() < 0.8:
            value = _with_counts(given.value, value)
        return replace(given, value=value if len(repr(value)) <= LARGEST else given.value)

    def _vary(self, value: Any) -> Any:
        rng = self._rng
        if isinstance(value, bool):
            return not value
        if isinstance(value, int):
            return int(self._number(value))
        if isinstance(value, float):
            near = value if math.isfinite(value) else 0.0
            return float(self._number(near) + rng.choice((0, 0, 0, 0.5, -0.5, 0.1, -0.01, round(rng.random(), 2))))
        if isinstance(value, bytes):
            return self._string(_text(value)).encode(errors="surrogateescape")
        if isinstance(value, str):
            inner = json_within(value)
            return self._string(value) if inner is None else json.dumps(self._vary(inner))
        if isinstance(value, list | tuple):
            if rng.random() < 0.06:  # Moving every number alike keeps the relations between them.
                return _shifted(value, int(self._number(-abs(rng.choice(self._siblings or [0])))))
            return type(value)(self._sequence(list(value)))
        if isinstance(value, set | frozenset):
            return type(value)(self._sequence(sorted(value, key=repr)))
        return self._mapping(value) if isinstance(value, dict) else value

    def _number(self, value: float) -> float:
        rng = self._rng
        roll = rng.random()
        if roll < 0.2:
            return value + rng.choice((1, -1, 1, -1, 2, -2))
        if roll < 0.35:
            return rng.randint(-3, 12)
        if roll < 0.55:
            return rng.choice(self._constants) * rng.choice((1, 1, 1, -1)) + rng.choice((0, 0, 1, -1))
        if roll < 0.75:
            a, b = rng.choice(self._siblings), rng.choice([*self._siblings, *self._constants])
            return rng.choice((a, a, -a, a + b, a - b, abs(a - b), a * b, a * a, a + 1, a - 1))
        if roll < 0.82:
            seen = rng.choice(self._numbers)
            return seen if roll < 0.78 else rng.randint(*sorted((int(seen), int(value))))
        if roll < 0.92:
            boundary = 10 ** rng.randint(1, 4) - rng.randint(0, 1)
            return rng.choice((-value, value * 2, value // 2, value * 10, value // 10, boundary))
        if roll < 0.985:
            return rng.randint(-20, 130) if roll < 0.97 else rng.randint(-1000, 10_000)
        return rng.randrange(1 << 53, 1 << 59)  # Past here a double loses digits.

    def _piece(self) -> str:
        rng = self._rng
        roll = rng.random()
        if roll < 0.3 and self._own:
            return rng.choice(self._own)
        if roll < 0.6:
            return rng.choice(self._letters)
        if roll < 0.85:
            return rng.choice(self._tokens)
        return rng.choice(ODD_CHARACTERS) if roll < 0.94 else chr(rng.randrange(32, 127))

    def _string(self, text: str) -> str:
        rng = self._rng
        if "\n" in text.strip() and rng.random() < 0.7:
            body = text.rstrip("\n")
            return "\n".join(self._sequence(body.split("\n"))) + text[len(body) :]
        if " " in text and rng.random() < 0.2:
            return " ".join(self._sequence(text.split(" ")))
        roll = rng.random()
        start = rng.choice((0, len(text), rng.randint(0, len(text)), rng.randint(0, len(text))))
        end = min(len(text), start + rng.choice((1, 1, 1, 2, 3, len(text))))
        if roll < 0.25:
            return text[:start] + self._piece() + text[start:]
        if roll < 0.4:
            return text[:start] + self._piece() + text[end:]
        if roll < 0.53:
            return text[:start] + text[end:]
        if roll < 0.6:
            return rng.choice((text[start:end], text[start:], text[:start], text[start:] + text[:start], text[::-1]))
        if roll < 0.66:
            return text[:end] + text[start:]
        if roll < 0.7:
            return text[:start] + text[start:end].swapcase() + text[end:]
        if roll < 0.78:
            return "".join(self._piece() for _ in range(rng.randint(0, 4)))
        if roll < 0.82 or not (tokens := TOKEN.findall(text)):
            return text[:start] + rng.choice(self._texts)
        index = rng.choice([n for n, token in enumerate(tokens) if token.isalnum()] or range(len(tokens)))
        if (token := tokens[index]).isascii() and token.isdigit() and len(token) < 18:
            tokens[index] = str(abs(int(self._number(int(token))))).zfill(len(token) if token[0] == "0" else 0)
        else:
            tokens[index] = self._piece()
        return "".join(tokens)

    def _sequence(self, items: list[Any]) -> list[Any]:
        rng = self._rng
        roll = rng.random()
        if not items:
            return items
        index, other = rng.randrange(len(items)), rng.randrange(len(items))
        is_row = bool(cells_of(items[index]))
        if rng.random() < (0.25 if is_row else 0.04):
            return self._grown(items)
        if roll < 0.2 and is_row:
            items[index] = self._tables.mixed(items[index], items)
        elif roll < 0.5:
            items[index] = self._vary(items[index])
        elif roll < 0.62:
            items.insert(rng.randint(0, len(items)), self._vary(items[index]))
        elif roll < 0.68:
            items.insert(rng.randint(0, len(items)), items[index])
        elif roll < 0.8:
            del items[index]
        elif roll < 0.86:
            items = items[min(index, other) : max(index, other) + rng.randint(0, 1)]
        elif roll < 0.93:
            items[index], items[other] = items[other], items[index]
        else:
            items = rng.choice((items[::-1], items[index:] + items[:index], [items[index]] * len(items)))
        return items

    def _grown(self, items: list[Any]) -> list[Any]:
        """Add new items to a list: a few, or as many again. Generations of that reach any size up to LARGEST."""
        rng = self._rng
        count, index = rng.choice((1, 2, 4, 8, min(len(items), LONGEST))), rng.randrange(len(items))
        if cells_of(items[index]) and rng.random() < 0.4:
            return [*items[:index], *self._tables.series(items[index], items, count), *items[index:]]
        for _ in range(count):
            new = self._tables.new_row(items)
            place = rng.choice((len(items), rng.randint(0, len(items))))
            items.insert(place, self._vary(new) if not cells_of(new) and rng.random() < 0.5 else new)
        return items

    def _mapping(self, table: dict[Any, Any]) -> dict[Any, Any]:
        rng = self._rng
        roll = rng.random()
        if not table:
            return table
        # The larger a part, the more there is to vary in it.
        weights = [3 if isinstance(item, list | dict) and item else 1 for item in table.values()]
        (key,) = rng.choices(list(table), weights)
        if roll < 0.8:
            return {**table, key: self._vary(table[key])}
        rest = {name: item for name, item in table.items() if name != key}
        return rest if roll < 0.87 else {**(rest if roll < 0.94 else table), self._vary(key): table[key]}


def _shifted(value: Any, by: int) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_shifted(item, by) for item in value)
    return value + by if type(value) in (int, float) else value


def _with_counts(before: list[Any], after: list[Any]) -> list[Any]:
    """Where an argument was the length of another, as in `f(items, n)`, keep it so."""
    sized = {len(old): new for old, new in zip(before, after, strict=True) if isinstance(old, list | tuple | str)}
    return [
        len(sized[old]) if type(old) is int and old in sized and old == new else new
        for old, new in zip(before, after, strict=True)
    ]


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


def pieces(given: Input, rng: Random) -> Iterator[Input]:
    """Yield an input if it is small enough to vary, and random excerpts of it if it is large."""
    if (size := len(repr(given.value))) <= LARGEST:
        yield given
    for _ in range(0 if size <= SMALL else 1 if given.call else PIECES):
        draw = rng.random()
        value = [_cut(each, draw) for each in given.value] if given.call else _cut(given.value, draw)
        if len(repr(value)) <= LARGEST:
            yield replace(given, value=value)


def _cut(value: Any, draw: float) -> Any:
    """Return an excerpt of a value. Lists of equal length are cut alike, so that questions keep their answers."""
    if isinstance(value, dict):
        return {key: _cut(item, draw) for key, item in value.items()}
    if isinstance(value, list):
        rng = Random(f"{draw} {len(value)}")
        nested = bool(value) and isinstance(value[0], dict | list)
        if len(value) > 3:
            size = rng.randint(1, 3 if nested and len(repr(value[0])) > SMALL // 4 else 8)
            start = rng.randrange(max(1, len(value) - size + 1))
            value = value[start : start + size]
        return [_cut(item, draw) for item in value]
    if isinstance(value, str | bytes) and len(value) > SMALL * 4:
        inner = json_within(value) if isinstance(value, str) else None
        return value[:100] if inner is None else json.dumps(_cut(inner, draw))
    return value
