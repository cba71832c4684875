"""Puts into words how a changed output differs from the reference's, and quotes the files behind a question."""

import difflib
import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from gradeproof.documents.edits import Edit, Number, apply
from gradeproof.documents.fields import describe
from gradeproof.documents.file_types import Location
from gradeproof.model.survey import Found, Output, Survey

MOST_LINES, LONGEST_VALUE, LONGEST_FILE, MOST_INPUTS = 24, 200, 900, 3


def difference(path: str, document: Any, edit: Edit) -> str:
    """Return each value that an edit changes in a document, with what it was."""
    lines = list(islice(_changes(edit.form, document, apply(document, *edit[1:]), ()), MOST_LINES + 1))
    lines[MOST_LINES:] = ["and more of the same"] * len(lines[MOST_LINES:])
    return "\n  ".join([f"A candidate does what the reference solution does, except that in {path}:", *lines])


def line_difference(old: bytes, new: bytes, most_lines: int = MOST_LINES, context: int = 0) -> str:
    """Return the lines that differ between two texts, marked - and +, with `context` lines around them.

    The limit is for each mark, so that many removed lines cannot hide the added ones.
    """
    before, after = (data.decode(errors="replace").splitlines()[:5000] for data in (old, new))
    shown, counts = [], Counter[str]()
    for line in islice(difflib.unified_diff(before, after, n=context, lineterm=""), 2, None):
        counts[line[0]] += 1
        if line[0] != "@" and counts[line[0]] <= most_lines:
            shown.append(_short(line))
    is_cut = max(counts["-"], counts["+"]) > most_lines
    return "\n".join([*shown, *(["[more lines differ]"] if is_cut else [])])


def _changes(form: str, old: Any, new: Any, at: Location, row: str = "") -> Iterator[str]:
    if old is new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        row = f", in {shown(old)}" if at and isinstance(at[-1], int) and len(old) > 1 else ""
        for key in old | new:
            if key in old and key in new:
                yield from _changes(form, old[key], new[key], (*at, key), row)
            else:
                verb, value = ("removed", old[key]) if key in old else ("added", new[key])
                yield f"{describe(form, (*at, key))}: {shown(value)} was {verb}{row}"
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_changes(form, old, new, at)
    elif new is None and form in ("csv", "tsv", "ini", "xml", "xlsx", "pdf"):
        yield f"{describe(form, at)}: {shown(old)} was left empty{row}"
    elif shown(old) != shown(new):
        yield f"{describe(form, at)}: {shown(old)} was changed to {shown(new)}{row}"


def _list_changes(form: str, old: list[Any], new: list[Any], at: Location) -> Iterator[str]:
    if len(old) == len(new) > 1 and old != new and old == new[::-1]:
        yield f"{describe(form, at)} has the same items in reverse order: {shown(old)} became {shown(new)}"
    elif len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(form, *pair, (*at, index))
    else:
        shorter, longer = sorted((old, new), key=len)
        start = next((n for n, item in enumerate(shorter) if item is not longer[n]), len(shorter))
        items = ", ".join(map(shown, longer[start : start + min(3, len(longer) - len(shorter))]))
        if form == "text" and not at and len(old) > len(new) + 1:
            left = Counter(map(shown, new))
            yield from (f"the line {line} was removed" for line in (Counter(map(shown, old)) - left).elements())
        elif longer is new:
            before = f"before {shown(old[start])}" if start < len(old) else "at the end"
            after = f"after {shown(old[start - 1])} and " if start else ""
            yield f"{describe(form, at)}: {items} was added, {after}{before}"
        else:
            yield f"{describe(form, at)} has {len(new)} of its {len(old)} items, and lacks {items}"


def shown(value: Any) -> str:
    """Return a value as short JSON, with each number's own digits."""
    if isinstance(value, dict):
        return _short("{" + ", ".join(f"{shown(key)}: {shown(item)}" for key, item in islice(value.items(), 40)) + "}")
    if isinstance(value, list):
        return _short("[" + ", ".join(map(shown, value[:80])) + "]")
    return _short(value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False, default=str))


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}..."


def files_behind(survey: Survey, *outputs: Output) -> str:
    """Quote the first lines of the task's inputs, and of these outputs of the reference."""
    written = {output.path for output in outputs}
    inputs = [given for given in survey.inputs if given.path not in written][:MOST_INPUTS]
    quotes = [_quote("The task gives", given) for given in inputs]
    return "\n".join(filter(None, [*quotes, *(_quote("The reference solution leaves", output) for output in outputs)]))


def _quote(opening: str, file: Found | Output) -> str:
    head = file.data[:LONGEST_FILE]
    if b"\0" in head or not head.strip():
        return ""
    text = head.decode(errors="replace").rstrip() + ("\n[...]" if len(file.data) > len(head) else "")
    return f"{opening} {file.path}:\n{textwrap.indent(text, '  ')}"
