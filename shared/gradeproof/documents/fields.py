"""Groups the values of a document into fields: the values that play the same part, such as a table's column."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gradeproof.documents.edits import TOKEN, Number, typed
from gradeproof.documents.file_types import DEEPEST, Location

# Rows are a list, or a dict whose keys are data. A record is a dict whose keys are names.
Kind = Literal["number", "text", "boolean", "rows", "record"]
KINDS: dict[type, Kind] = {Number: "number", str: "text", bool: "boolean"}
Values = dict[Location, Any]
LONGEST_TUPLE, MOST_TOKENS, MOST_LINES = 8, 4, 40
LONGEST_ANSWER = 16  # In a line of more words, a word of the inputs is only part of the prose.


@dataclass(frozen=True, eq=False)
class Field:
    pattern: Location  # with None where its values differ in position
    kind: Kind
    values: Values
    name: str

    @property
    def keys(self) -> list[str]:
        return [step for step in self.pattern if isinstance(step, str)]

    @property
    def key(self) -> str:
        return self.keys[-1] if self.keys else ""

    @property
    def is_scalar(self) -> bool:
        return self.kind not in ("rows", "record")

    @property
    def is_whole(self) -> bool:
        return self.kind == "number" and all(value.is_whole for value in self.values.values())

    @property
    def main(self) -> Location:
        """The value on which the field is measured: the first that is neither zero nor empty, or the longest list."""
        if self.kind == "rows":
            return max(self.values, key=lambda at: len(self.values[at]))
        plain = (at for at, value in self.values.items() if (float(value) if self.kind == "number" else value))
        return next(plain, next(iter(self.values)))


def describe(form: str, at: Location) -> str:
    """Return a location or a pattern in words, such as `orders[2].price`, `price in row 3` or `word 2 of line 1`."""
    if not at:
        return {"text": "the text", "csv": "the table", "tsv": "the table"}.get(form, "the file")
    if form in ("csv", "tsv", "text"):
        noun, first = "line" if form == "text" else "row", at[0]
        row = f"each {noun}" if first is None else f"the last {noun}" if first == -1 else f"{noun} {int(first) + 1}"
        if len(at) == 1:
            return row
        if isinstance(at[1], str):
            return at[1] if first is None else f"{at[1]} in {row}"
        return f"{'word' if form == 'text' else 'column'} {int(at[1] or 0) + 1} of {row}"
    if form == "pdf":  # A form's own names are long paths, such as form[0].Page2[0].Item1[0].Name[0].
        return ".".join(str(at[0]).replace("[0]", "").split(".")[-2:])
    steps = ("[*]" if step is None else f".{step}" if isinstance(step, str) else f"[{step}]" for step in at)
    return "".join(steps).removeprefix(".")


def fields_of(
    document: Any, form: str, is_data: Callable[[Sequence[Any]], bool], is_answer: Callable[[str], bool]
) -> list[Field]:
    """Return a document's fields. `is_data` judges a dict's keys, and `is_answer` a word of a text."""
    found = _in_text(document, is_answer) if form == "text" else _walk((), {(): document}, form, is_data)
    return [Field(pattern, kind, values, describe(form, pattern)) for pattern, kind, values in found]


def _walk(
    pattern: Location, values: Values, form: str, is_data: Callable[[Sequence[Any]], bool]
) -> Iterator[tuple[Location, Kind, Values]]:
    by_type = defaultdict[type, Values](dict)
    for at, value in values.items():
        if not isinstance(value, Number) or (len(value) < 100 and abs(float(value)) < 1e300):
            by_type[type(value)][at] = value
    for kind, group in by_type.items():
        if kind in KINDS:
            yield pattern, KINDS[kind], group
        elif kind in (dict, list) and len(pattern) < DEEPEST:
            are_rows = _are_rows(pattern, list(group.values()), form, is_data)
            yield pattern, "rows" if are_rows else "record", group
            children = defaultdict[Any, Values](dict)
            for at, holder in group.items():
                for key, item in _items(holder):
                    children[None if are_rows else key][*at, key] = item
            for step, own in children.items():
                yield from _walk((*pattern, step), own, form, is_data)


def _items(holder: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(holder, dict):
        yield from ((key, item) for key, item in holder.items() if isinstance(key, str | int))
    else:
        yield from enumerate(holder)


def _are_rows(pattern: Location, holders: list[Any], form: str, is_data: Callable[[Sequence[Any]], bool]) -> bool:
    types = {type(item) for holder in holders for _, item in _items(holder)} - {type(None)}
    if isinstance(holders[0], list):
        is_tuple = len(types) > 1 and max(map(len, holders)) <= LONGEST_TUPLE
        return not (is_tuple or (form in ("csv", "tsv") and pattern))
    keys = list(dict.fromkeys(key for holder in holders for key in holder))
    return form in ("json", "jsonl", "yaml", "toml", "ini") and len(types) == 1 and len(keys) > 1 and is_data(keys)


def _in_text(lines: list[str], is_answer: Callable[[str], bool]) -> Iterator[tuple[Location, Kind, Values]]:
    """Take the lines as rows if they are alike, and otherwise each by itself. Their values are numbers and answers."""
    filled = {index: line for index, line in enumerate(lines) if line.strip()}
    shapes = {re.sub(r"(?:w ?)+", "w", TOKEN.sub(_shape, line)) for line in filled.values()}
    # Two or three lines with labels, such as "min: 1", are separate answers.
    are_rows = len(filled) > 1 and len(shapes) == 1 and (len(filled) > 3 or shapes <= {"w", "0"})
    if len(filled) > 1:
        yield (), "rows" if are_rows else "record", {(): lines}
    groups = defaultdict[tuple[Location, Kind], Values](dict)
    for index in filled if are_rows else list(filled)[:MOST_LINES]:
        tokens = list(enumerate(map(typed, TOKEN.findall(filled[index]))))
        is_short = len(tokens) <= LONGEST_ANSWER
        telling = [(n, token) for n, token in tokens if isinstance(token, Number) or (is_short and is_answer(token))]
        row = None if are_rows else index
        if not telling or is_answer(filled[index].strip()):
            groups[(row,), "text"][index,] = filled[index]
            continue
        for n, token in telling[:MOST_TOKENS]:
            if len(token) < 100:
                groups[(row, n), KINDS[type(token)]][index, n] = token
    yield from ((pattern, kind, values) for (pattern, kind), values in groups.items())


def _shape(token: re.Match[str]) -> str:
    return "0" if isinstance(typed(token[0]), Number) else "w"
