"""Lays out the map of what a grader checks as rows of text, for the terminal, summary.md and the page."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from gradeproof.model.output_map import FieldCheck, FileCheck, OutputMap
from gradeproof.util.text import counted

WEAK = ("unchecked", "partly", "loose")
ACCEPTED = {
    "nan": "NaN",
    "hedge": "a list of rival answers",
    "misplaced": "a value in another field",
    "swapped fields": "two fields swapped",
    "swapped rows": "two rows' values swapped",
    "flat": "one value throughout",
    "boolean": "true for 1",
    "integer": "1 for true",
    "decimal": "1.0 for 1",
    "fraction": "an added fraction",
    "quote": "a string for a number",
    "shape": "another shape",
    "past limit": "a value past the schema's limit",
    "drop": "its absence",
    "drop row": "a missing row",
    "empty": "no rows",
    "duplicate": "a repeated row",
    "contradiction": "a contradictory row",
    "later contradiction": "a contradictory row",
    "extra row": "an invented row",
    "extra key": "an unknown key",
    "reversed": "the reverse order",
    "negate": "the other sign",
    "embed": "a longer value",
    "extend": "a longer value",
    "digits": "other digits",
}


class MapRow(NamedTuple):
    name: str
    check: str
    detail: str
    is_file: bool = False

    @property
    def is_weak(self) -> bool:
        return self.check in WEAK


def rows_of(found: OutputMap, most_fields: int | None = None) -> Iterator[MapRow]:
    """Yield a row for each file, followed by its fields. With `most_fields`, the unremarkable ones are summed up."""
    for file in found.files:
        yield _file_row(file)
        fields = list(file.fields)
        if most_fields is not None and len(fields) > most_fields:
            telling = sorted(filter(_is_telling, fields), key=lambda each: each.check not in WEAK)[:most_fields]
            rest = Counter(each.check for each in fields if each not in telling)
            yield from (_field_row(each) for each in fields if each in telling)
            yield from (MapRow(counted(count, "more field"), check, "") for check, count in rest.most_common())
        else:
            yield from map(_field_row, fields)


def caption_of(found: OutputMap) -> str:
    return f"{counted(found.tried, 'change')} tried, of a budget of {found.budget:,}"


def _is_telling(field: FieldCheck) -> bool:
    return field.check not in ("exact", "untried") or bool(field.accepts or field.crashes)


def _file_row(file: FileCheck) -> MapRow:
    return MapRow(file.path + (f" in round {file.round}" if file.round > 1 else ""), file.check, file.detail, True)


def _field_row(field: FieldCheck) -> MapRow:
    parts = [field.detail]
    for verb, forms in (("accepts", field.accepts), ("gives no score for", field.crashes)):
        parts.append(f"{verb} {', '.join(dict.fromkeys(ACCEPTED.get(form, form) for form in forms))}" if forms else "")
    return MapRow(field.name, field.check, "; ".join(filter(None, parts)))
