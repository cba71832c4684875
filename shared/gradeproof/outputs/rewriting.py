"""Applies one edit to a file's contents. An edit is a rule, so it fits any file of the same shape.

Derived candidates carry a copy of this file into their sandbox, so it imports only the standard library.
"""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
WORD = re.compile(r"[^\W\d_]+")


class Edit(NamedTuple):
    form: str  # json, jsonl, csv, tsv or text
    how: str
    at: Sequence[str | int] = ()  # keys and indexes; in a table, the row and the column


class Number(str):
    """A JSON number, kept as its original text so that other edits do not reformat it."""


def rewrite(data: bytes, edit: Edit) -> bytes:
    """Return the edited contents. Raise ValueError if the edit does not fit this file."""
    form, how, at = edit
    if how in ("none", "follow"):  # `digests.follow` makes the second, from the other files.
        return data
    if how == "final newline":
        return data.removesuffix(b"\n").removesuffix(b"\r") if data.endswith(b"\n") else data + b"\n"
    try:
        document = parse(data, form)
        if how == "key order":
            document = _reversed(document)
        elif how != "spacing":
            holder = [document]
            _change(holder, [0, *at], how)
            document = holder[0]
        return serialize(document, form, data, respace=how == "spacing")
    except (LookupError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{how} does not fit at {at}") from error


def parse(data: bytes, form: str) -> Any:
    text = data.decode()
    if form == "json":
        return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=Number)
    if form == "jsonl":
        return [parse(line, "json") for line in data.split(b"\n") if line.strip()]
    if form == "text":
        return text.removesuffix("\n").split("\n")
    try:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter="\t" if form == "tsv" else ","))
    except csv.Error as error:
        raise ValueError(str(error)) from None


def _change(holder: Any, at: list[Any], how: str) -> None:
    for step in at[:-1]:
        holder = holder[step]
    key, value = at[-1], holder[at[-1]]
    if how == "drop":
        del holder[key]
    elif how == "drop column":
        holder[key] = [row[:-1] for row in value]
    elif how == "halve" and isinstance(value, list) and len(value) > 1:
        del value[(len(value) + 1) // 2 :]
    elif how == "empty" and isinstance(value, list) and value:
        value.clear()
    elif how == "flip" and isinstance(value, bool):
        holder[key] = not value
    elif how == "quote" and isinstance(value, Number):
        holder[key] = str(value)
    elif how == "opposite" and type(value) is str and not NUMBER.fullmatch(value.strip()):
        holder[key] = "Aaq"  # It sorts first, as "qzx" sorts late.
    elif how in ("number", "opposite") and (found := list(NUMBER.finditer(value))):
        start, end = found[-1].span()
        holder[key] = type(value)(value[:start] + _far_from(found[-1][0], -1 if how == "opposite" else 1) + value[end:])
    elif how == "word" and type(value) is str and (word := WORD.search(value)):
        holder[key] = value[: word.start()] + ("qzx" if word[0] != "qzx" else "xzq") + value[word.end() :]
    else:
        raise LookupError(how)


def _far_from(number: str, factor: int) -> str:
    """Return a number in the same format that is beyond any tolerance. A factor of -1 changes its sign."""
    sign = -1 if number.startswith("-") else 1
    if number.lstrip("-").isdigit():
        return str(factor * (3 * int(number) + 17 * sign))
    places = len(number.partition(".")[2]) if "e" not in number.lower() else 6
    return f"{factor * (3 * float(number) + 17 * sign):.{places}f}"


def _reversed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _reversed(item) for key, item in reversed(value.items())}
    return [_reversed(item) for item in value] if isinstance(value, list) else value


def serialize(document: Any, form: str, was: bytes, *, respace: bool = False) -> bytes:
    """Return a document's bytes, in the style of the contents that it was parsed from."""
    end = "\r\n" if was.endswith(b"\r\n") and form != "text" else "\n" if was.endswith(b"\n") else ""
    if form in ("json", "jsonl"):
        gap = " " if (b'": ' in was or b", " in was) != respace else ""
        values = [document] if form == "json" else document
        return ("\n".join(_json(value, gap, was.isascii()) for value in values) + end).encode()
    if form == "text":
        return ("\n".join(document) + end).encode() if document else b""
    table, line_end = io.StringIO(), "\r\n" if was.partition(b"\n")[0].endswith(b"\r") else "\n"
    csv.writer(table, delimiter="\t" if form == "tsv" else ",", lineterminator=line_end).writerows(document)
    return (table.getvalue().removesuffix(line_end) + end).encode()


def _json(value: Any, gap: str, escaped: bool) -> str:
    if isinstance(value, dict):
        pairs = (f"{_json(key, gap, escaped)}:{gap}{_json(item, gap, escaped)}" for key, item in value.items())
        return "{" + f",{gap}".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + f",{gap}".join(_json(item, gap, escaped) for item in value) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=escaped)
