"""Applies one edit to a parsed file. An edit is a rule, so it fits any document of the same shape.

A document is made of dicts, lists, strings, `Number`s, booleans and None, whatever the type of its file.
Derived candidates carry a copy of this file into their sandbox, so it imports only the standard library.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")  # A code such as 007 is not one.
WORD = re.compile(r"[^\W\d_]+")
TOKEN = re.compile(r"(?:(?<!\w)-(?=\d))?\w(?:[\w.+@/-]*\w)?")
NONSENSE = "qzx"
Step = str | int | None  # a key or an index; None for every item; within a string, the index of a token


class Edit(NamedTuple):
    form: str  # the type of the file, which names its codec
    how: str
    at: Sequence[Step] = ()
    value: Any = None  # the operator's argument, as JSON


class Number(str):
    """A number, kept as its original text so that other edits do not reformat it."""

    @property
    def is_whole(self) -> bool:
        return self.lstrip("-").isdigit()


def typed(text: str) -> str:
    """Return a cell or a token as a Number if it is one."""
    return Number(text) if PLAIN_NUMBER.fullmatch(text) else text


def apply(document: Any, how: str, at: Sequence[Step] = (), value: Any = None) -> Any:
    """Return an edited copy of a document. Raise ValueError if the edit does not fit."""
    try:
        if how == "drop":
            return _at(document, at[:-1], lambda holder: _without(holder, at[-1]))
        return _at(document, at, lambda found: OPERATORS[how](found, value))
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{how} does not fit at {at}") from error


def _at(holder: Any, at: Sequence[Any], change: Callable[[Any], Any]) -> Any:
    if not at:
        return change(holder)
    if isinstance(holder, str):
        token = list(TOKEN.finditer(holder))[at[0]]
        return f"{holder[: token.start()]}{change(typed(token[0])) or ''}{holder[token.end() :]}"
    copy = holder.copy()
    if at[0] is not None:
        copy[at[0]] = _at(holder[at[0]], at[1:], change)
        return copy
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        with suppress(LookupError, TypeError, AttributeError, ArithmeticError, ValueError):
            copy[key] = _at(holder[key], at[1:], change)
    return copy


def _without(holder: Any, key: Any) -> Any:
    copy = holder.copy()
    del copy[key]
    return copy


def _only(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(kind)
    return value


def _far(value: str, factor: int) -> str:
    """Move the first number in a value beyond any tolerance, in the same format. A factor of -1 changes its sign."""
    found = list(NUMBER.finditer(value))[0]  # noqa: RUF015
    number, sign = found[0], -1 if found[0].startswith("-") else 1
    if number.lstrip("-").isdigit():
        far = str(factor * (3 * int(number) + 17 * sign))
    else:
        places = len(number.partition(".")[2]) if "e" not in number.lower() else 6
        far = f"{factor * (3 * float(number) + 17 * sign):.{places}f}"
    return type(value)(value[: found.start()] + far + value[found.end() :])


def _word(value: str, _: None) -> str:
    """Replace every word of a string by nonsense. In a string without one, such as a date, change a number."""
    if not WORD.search(_only(str, value)):
        return _far(value, 1) if NUMBER.search(value) else NONSENSE
    return WORD.sub(lambda word: NONSENSE if word[0] != NONSENSE else "xzq", value)


def _opposite(value: str, _: None) -> str:
    # "Aaq" sorts first, as the other nonsense sorts late.
    return _far(value, -1) if isinstance(value, Number) or NUMBER.fullmatch(value.strip()) else "Aaq"


def _shift(value: Number, by: str) -> Number:
    return Number(f"{Decimal(_only(Number, value)) + Decimal(by):f}")


def _negate(value: Number, _: None) -> Number:
    return Number(value[1:] if _only(Number, value).startswith("-") else f"-{value}") if float(value) else value


def _embed(value: str, _: None) -> str:
    """Put a value inside a longer one, which a search for a substring still finds."""
    if not isinstance(value, Number):
        return f"{NONSENSE}{_only(str, value)}{NONSENSE}"
    return Number(re.sub(r"(?=[1-9]|0(?!\d))", "97", value, count=1) + ("7" if value.is_whole else ""))


def _hedge(value: str, rivals: Sequence[str]) -> str:
    """List a value among its rivals, and neither first nor last."""
    if isinstance(value, Number):
        step = max(1, abs(int(float(value))) // 2)
        rivals = [_shift(value, str(-step)), _shift(value, str(step))]
    others = [rival for rival in rivals if rival != value]
    return ", ".join([others[0], value + "", *(others[1:] or others)])


def _decimal(value: Number, zeros: int) -> Number:
    if not PLAIN_NUMBER.fullmatch(_only(Number, value)) or "e" in value.lower():
        raise TypeError(value)
    return Number(value + ("." if value.is_whole else "") + "0" * zeros)


def _get(value: Any, at: Sequence[Any]) -> Any:
    for step in at:
        value = typed(TOKEN.findall(value)[step]) if isinstance(value, str) else value[step]
    return value


def _swap(holder: Any, pair: Sequence[Sequence[Step]]) -> Any:
    one, other = (_get(holder, at) for at in pair)
    return _at(_at(holder, pair[0], lambda _: other), pair[1], lambda _: one)


def _insert(rows: Any, how: Sequence[Any]) -> Any:
    """Copy a row, edit the copy, and put it before the row (0) or after it (1). In a dict it gets a new key."""
    key, side, edits = how
    row = _several(rows[key], edits)
    if isinstance(rows, dict):
        return {**rows, NONSENSE: row}
    index = key % len(rows) + side
    return [*rows[:index], row, *rows[index:]]


def _several(document: Any, edits: Sequence[Sequence[Any]]) -> Any:
    for edit in edits:
        document = apply(document, *edit)
    return document


def _reverse(value: Any, _: None) -> Any:
    return dict(reversed(value.items())) if isinstance(value, dict) else _only(list, value)[::-1]


def _keys_reversed(value: Any, _: None = None) -> Any:
    if isinstance(value, dict):
        return {key: _keys_reversed(item) for key, item in reversed(value.items())}
    return list(map(_keys_reversed, value)) if isinstance(value, list) else value


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "number": lambda value, _: _far(value, 1),
    "opposite": _opposite,
    "word": _word,
    "shift": _shift,
    "negate": _negate,
    "flip": lambda value, _: not _only(bool, value),
    "set": lambda _, new: new,
    "set number": lambda _, text: Number(text),
    "quote": lambda value, _: _only(Number, value) + "",
    "boolean": lambda value, _: {"0": False, "1": True}[_only(Number, value)],
    "integer": lambda value, _: Number(int(_only(bool, value))),
    "decimal": _decimal,
    "wrap": lambda value, _: [value],
    "embed": _embed,
    "extend": lambda value, _: Number(f"{value}7") if isinstance(value, Number) else value.rstrip() + NONSENSE,
    "hedge": _hedge,
    "swap": _swap,
    "halve": lambda rows, _: _only(list, rows)[: (len(rows) + 1) // 2],
    "empty": lambda rows, _: {} if isinstance(rows, dict) else _only(list, rows)[:0],
    "insert": _insert,
    "reverse": _reverse,
    "key order": _keys_reversed,
    "several": _several,
}
