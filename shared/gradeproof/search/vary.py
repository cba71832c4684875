"""New inputs from recorded ones: each value is varied within its type, drawing on the reference's constants."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from random import Random
from typing import Any

from gradeproof.formats.oracle import Input

ODD_CHARACTERS = " \t\n\r-_.,0179azAZ\xe9\u0663\u2028"
TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
MOST_REMEMBERED = 4000
LONGEST = 24
SMALL, LARGEST = 1500, 12_000  # characters, as Python spells it
PIECES = 24


def json_within(text: str) -> Any:
    """The object or array that a string holds, as a request line does. None if it holds none."""
    if text.lstrip()[:1] != "{" and not text.lstrip().startswith(('["', "[{")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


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
    def __init__(self, recorded: Iterable[Input], constants: Iterable[Any], dice: Random) -> None:
        self._dice = dice
        seen, given = [leaf for each in recorded for leaf in leaves(each.value)][:MOST_REMEMBERED], list(constants)
        texts, own_texts = ([_text(x) for x in each if isinstance(x, str | bytes)] for each in (seen, given))
        self._numbers: list[float] = [x for x in seen if type(x) in (int, float) and abs(x) < 1e18] or [0]
        self._constants: list[float] = [*(x for x in given if type(x) in (int, float) and abs(x) < 1e18), 0, 1]
        self._texts: list[str] = [text for text in [*texts, *own_texts] if len(text) <= 4 * LONGEST] or [""]
        self._tokens: list[str] = [token for text in self._texts for token in TOKEN.findall(text)] or ["a"]
        self._own: list[str] = [
            *own_texts,
            *"".join(own_texts),
            *(chr(x) for x in given if type(x) is int and 32 <= x < 127),
        ]
        self._letters = sorted(set("".join(self._texts))) or ["a"]
        self._siblings: list[float] = []

    def varied(self, given: Input, other: Input) -> Input:
        """`other` is any other input, which it may borrow from."""
        dice, value = self._dice, given.value
        self._siblings = [leaf for leaf in leaves(value) if type(leaf) in (int, float) and abs(leaf) < 1e18] or [0]
        for _ in range(dice.choice((1, 1, 1, 2, 2, 3, 5))):
            if not given.call:
                value = self._vary(value)
            elif value:
                value, place = list(value), dice.randrange(len(value))
                alike = [each for each in (*value, *other.value) if type(each) is type(value[place])]
                value[place] = dice.choice(alike) if dice.random() < 0.08 else self._vary(value[place])
        return Input(given.case, value, given.call)

    def _vary(self, value: Any) -> Any:
        dice = self._dice
        if isinstance(value, bool):
            return not value
        if isinstance(value, int):
            return int(self._number(value))
        if isinstance(value, float):
            near = value if math.isfinite(value) else 0.0
            return float(self._number(near) + dice.choice((0, 0, 0, 0.5, -0.5, 0.1, -0.01, round(dice.random(), 2))))
        if isinstance(value, bytes):
            return self._string(_text(value)).encode(errors="surrogateescape")
        if isinstance(value, str):
            inner = json_within(value)
            return self._string(value) if inner is None else json.dumps(self._vary(inner))
        if isinstance(value, list | tuple):
            return type(value)(self._sequence(list(value)))
        if isinstance(value, set | frozenset):
            return type(value)(self._sequence(sorted(value, key=repr)))
        return self._mapping(value) if isinstance(value, dict) else value

    def _number(self, value: float) -> float:
        dice, roll = self._dice, self._dice.random()
        if roll < 0.2:
            return value + dice.choice((1, -1, 1, -1, 2, -2))
        if roll < 0.35:
            return dice.randint(-3, 12)
        if roll < 0.55:
            return dice.choice(self._constants) * dice.choice((1, 1, 1, -1)) + dice.choice((0, 0, 1, -1))
        if roll < 0.75:
            a, b = dice.choice(self._siblings), dice.choice([*self._siblings, *self._constants])
            return dice.choice((a, a, -a, a + b, a - b, abs(a - b), a * b, a * a, a + 1, a - 1))
        if roll < 0.82:
            return dice.choice(self._numbers)
        if roll < 0.92:
            return dice.choice(
                (-value, value * 2, value // 2, value * 10, value // 10, 10 ** dice.randint(1, 4) - dice.randint(0, 1))
            )
        if roll < 0.985:
            return dice.randint(-20, 130) if roll < 0.97 else dice.randint(-1000, 10_000)
        return dice.randrange(1 << 53, 1 << 59)  # Past here a double loses digits.

    def _piece(self) -> str:
        dice, roll = self._dice, self._dice.random()
        if roll < 0.3 and self._own:
            return dice.choice(self._own)
        if roll < 0.6:
            return dice.choice(self._letters)
        if roll < 0.85:
            return dice.choice(self._tokens)
        return dice.choice(ODD_CHARACTERS) if roll < 0.94 else chr(dice.randrange(32, 127))

    def _string(self, text: str) -> str:
        dice, roll = self._dice, self._dice.random()
        start = dice.choice((0, len(text), dice.randint(0, len(text)), dice.randint(0, len(text))))
        end = min(len(text), start + dice.choice((1, 1, 1, 2, 3, len(text))))
        if roll < 0.25:
            return text[:start] + self._piece() + text[start:]
        if roll < 0.4:
            return text[:start] + self._piece() + text[end:]
        if roll < 0.53:
            return text[:start] + text[end:]
        if roll < 0.6:
            return dice.choice((text[start:end], text[start:], text[:start], text[start:] + text[:start], text[::-1]))
        if roll < 0.66:
            return text[:end] + text[start:]
        if roll < 0.7:
            return text[:start] + text[start:end].swapcase() + text[end:]
        if roll < 0.78:
            return "".join(self._piece() for _ in range(dice.randint(0, 4)))
        if roll < 0.82 or not (tokens := TOKEN.findall(text)):
            return text[:start] + dice.choice(self._texts)
        place = dice.choice([n for n, token in enumerate(tokens) if token.isalnum()] or range(len(tokens)))
        if (token := tokens[place]).isascii() and token.isdigit() and len(token) < 18:
            tokens[place] = str(abs(int(self._number(int(token))))).zfill(len(token) * (token[0] == "0"))
        else:
            tokens[place] = self._piece()
        return "".join(tokens)

    def _sequence(self, items: list[Any]) -> list[Any]:
        dice, roll = self._dice, self._dice.random()
        if not items:
            return items
        place, other = dice.randrange(len(items)), dice.randrange(len(items))
        if roll < 0.5:
            items[place] = self._vary(items[place])
        elif roll < 0.62:
            items.insert(dice.randint(0, len(items)), self._vary(items[place]))
        elif roll < 0.68:
            items.insert(dice.randint(0, len(items)), items[place])
        elif roll < 0.8:
            del items[place]
        elif roll < 0.86:
            items = items[min(place, other) : max(place, other) + dice.randint(0, 1)]
        elif roll < 0.93:
            items[place], items[other] = items[other], items[place]
        else:
            items = dice.choice((items[::-1], items[place:] + items[:place], [items[place]] * len(items)))
        return items

    def _mapping(self, table: dict[Any, Any]) -> dict[Any, Any]:
        dice, roll = self._dice, self._dice.random()
        if not table:
            return table
        # The larger a part, the more there is to vary in it.
        weights = [3 if isinstance(item, list | dict) and item else 1 for item in table.values()]
        (key,) = dice.choices(list(table), weights)
        if roll < 0.8:
            return {**table, key: self._vary(table[key])}
        rest = {name: item for name, item in table.items() if name != key}
        return rest if roll < 0.87 else {**(rest if roll < 0.94 else table), self._vary(key): table[key]}


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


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
