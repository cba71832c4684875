"""Lays out the map of what a grader checks as rows of text, for the terminal, summary.md and the page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradeproof.model.findings import Finding
from gradeproof.model.output_map import FieldCheck, FileCheck, OutputMap
from gradeproof.reports.verdicts import NOTHING_FOUND, Sorted
from gradeproof.util.text import counted, has_word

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
    tone: str = ""  # "bad" if it is weak in a file with a proven fault, or "unknown" in one with a question

    @property
    def is_weak(self) -> bool:
        return self.check in WEAK


def rows_of(outputs: OutputMap, most_fields: int | None = None, found: Sorted = NOTHING_FOUND) -> Iterator[MapRow]:
    """Yield a row for each file, followed by its fields. With `most_fields`, the unremarkable ones are summed up."""
    for file in outputs.files:
        rows = [_file_row(file), *_field_rows(file, most_fields)]
        tone = "bad" if _shows(found.faults, file) else "unknown" if _shows(found.questions, file) else ""
        if tone and not any(row.is_weak for row in rows):  # Each single change was caught, but that is not all.
            passes = f"a changed one still passes: see the {'fault' if tone == 'bad' else 'question'}"
            rows[0] = rows[0]._replace(check="loose", detail="; ".join(filter(None, (rows[0].detail, passes))))
        yield from (row._replace(tone=tone) if row.is_weak else row for row in rows)


def _shows(findings: Sequence[Finding], file: FileCheck) -> bool:
    """Return whether one of these findings is about wrong contents of this file."""
    about_outputs = (finding for finding in findings if finding.code in ("corruption-missed", "junk-rewarded"))
    return any(has_word(finding.message, file.path) for finding in about_outputs)


def _field_rows(file: FileCheck, most: int | None) -> Iterator[MapRow]:
    fields = file.fields
    if most is None or len(fields) <= most:
        yield from map(_field_row, fields)
        return
    telling = sorted(filter(_is_telling, fields), key=lambda each: each.check not in WEAK)[:most]
    rest = Counter(each.check for each in fields if each not in telling)
    yield from (_field_row(each) for each in fields if each in telling)
    yield from (MapRow(counted(count, "more field"), check, "") for check, count in rest.most_common())


def caption_of(found: OutputMap) -> str:
    return f"measured by {counted(found.tried, 'change')} to the reference's outputs"


def _is_telling(field: FieldCheck) -> bool:
    return field.check not in ("exact", "untried") or bool(field.accepts or field.crashes)


def _file_row(file: FileCheck) -> MapRow:
    return MapRow(file.path + (f" in round {file.round}" if file.round > 1 else ""), file.check, file.detail, True)


def _field_row(field: FieldCheck) -> MapRow:
    is_about_rows = field.name.partition(" of ")[0] == "the rows" and field.check == "exact"
    parts = [field.detail or "which rows are there, not their values" * is_about_rows]
    for verb, forms in (("accepts", field.accepts), ("gives no score for", field.crashes)):
        parts.append(f"{verb} {', '.join(dict.fromkeys(ACCEPTED.get(form, form) for form in forms))}" if forms else "")
    return MapRow(field.name, field.check, "; ".join(filter(None, parts)))
