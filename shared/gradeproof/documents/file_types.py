"""Finds the codec for a file, and reads and changes the file's values through it."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import PurePosixPath
from typing import Any

from gradeproof.documents.codecs import plain
from gradeproof.documents.edits import TOKEN, Edit, Step, apply, typed
from gradeproof.model.survey import FileChange, Output

Location = tuple[Step, ...]
LARGEST = 4 << 20
DEEPEST = 8
SUFFIXES = {
    ".json": ("json", "jsonl"),
    **dict.fromkeys((".jsonl", ".ndjson"), ("jsonl",)),
    **dict.fromkeys((".geojson", ".ipynb"), ("json",)),
    ".csv": ("csv",),
    ".tsv": ("tsv",),
    **dict.fromkeys((".yaml", ".yml"), ("yaml",)),
    ".toml": ("toml",),
    **dict.fromkeys((".ini", ".cfg", ".conf"), ("ini",)),
    ".xml": ("xml",),
    ".npy": ("npy",),
    **dict.fromkeys((".parquet", ".pq"), ("parquet",)),
    ".xlsx": ("xlsx",),
    ".pdf": ("pdf",),
    **dict.fromkeys(("", ".txt", ".md", ".log", ".out", ".dat", ".lst", ".list", ".text"), ("text",)),
}
BINARY = ("sqlite", "npy", "parquet", "xlsx", "pdf")
# The library that a codec needs, and the extra that has it.
LIBRARIES = {"xlsx": ("openpyxl", "documents"), "pdf": ("pypdf", "documents"), "parquet": ("pyarrow", "parquet")}


def _forms_for(path: str, data: bytes) -> tuple[str, ...]:
    if data.startswith(b"SQLite format 3\0"):
        return ("sqlite",)
    forms = SUFFIXES.get(PurePosixPath(path).suffix.lower(), ())
    return ("json", *forms) if forms == ("text",) and data.lstrip().startswith(b"{") else forms


def form_of(path: str, data: bytes) -> str | None:
    """Return the name of the codec that reads a file. Return None for code, and for any file that none can read."""
    if len(data) > LARGEST or data.startswith(b"#!") or not data.strip():
        return None
    for form in _forms_for(path, data):
        if (form in BINARY or b"\0" not in data) and _parsed(data, form) is not ...:
            return form
    return None


def form_of_input(path: str, data: bytes) -> str | None:
    """Return the name of the codec that reads an input. One of an unknown type is read as text, if it is text."""
    return form_of(path, data) or form_of("input.txt", data)


def obstacle(output: Output) -> str | None:
    """Say why a file of a known type cannot be read here, if the reason is a limit or a missing library."""
    for form in _forms_for(output.path, output.data):
        if form in LIBRARIES and not find_spec(LIBRARIES[form][0]):
            return "{} is missing; install the extra gradeproof[{}]".format(*LIBRARIES[form])
        if len(output.data) > LARGEST:
            return f"it is larger than {LARGEST >> 20} MiB"
        if form in ("npy", "parquet") and _codec(form).is_too_large(output.data):
            return "it holds more than a million values, or 64 MiB"
    return None


@functools.lru_cache(maxsize=128)
def _parsed(data: bytes, form: str) -> Any:
    with suppress(Exception):  # A library can fail in any way on a damaged file.
        return plain.parse(data, form) if form in plain.FORMS else _codec(form).parse(data)
    return ...


def _codec(form: str) -> Any:
    return import_module(f"gradeproof.documents.codecs.{form}")


def parse(data: bytes | None, form: str) -> Any:
    """Return a file's document, or `...` if it has none. The document is shared, so it must not be modified."""
    return ... if data is None else _parsed(data, form)


def serialize(document: Any, form: str, was: bytes) -> bytes:
    """Return a document's bytes, in the style of `was`. Raise ValueError if that type of file cannot hold it."""
    try:
        return plain.serialize(document, form, was) if form in plain.FORMS else _codec(form).serialize(document, was)
    except Exception as error:  # such as a row that breaks a database's constraint
        raise ValueError(f"a {form} file cannot hold that: {error}") from error


def locations(document: Any) -> Iterator[tuple[Location, Any]]:
    """Yield each location with its value, breadth first. Of a list, only the first and last items are visited."""
    level: list[tuple[Location, Any]] = [((), document)]
    for _ in range(DEEPEST):
        yield from level
        level = [((*at, key), holder[key]) for at, holder in level for key in _keys(holder)][:200]


def _keys(holder: Any) -> list[Any]:
    if isinstance(holder, dict):
        return list(holder)
    return [0, -1][: len(holder)] if isinstance(holder, list) else []


def field_names(path: str, data: bytes) -> list[str]:
    """Return the keys and the column names in a file."""
    form = form_of(path, data)
    return [at[-1] for at, _ in locations(parse(data, form)) if at and isinstance(at[-1], str)] if form else []


def value_at(document: Any, at: Sequence[Any]) -> Any:
    """Return the value at a location, or `...` if there is none."""
    try:
        for step in at:
            document = typed(TOKEN.findall(document)[step]) if isinstance(document, str) else document[step]
    except (LookupError, TypeError):
        return ...
    return document


def change_for(output: Output, edit: Edit) -> FileChange | None:
    """Apply an edit to an output. Return None if the edit does not fit, or changes nothing."""
    document = parse(output.data, edit.form)
    try:
        if edit.form in plain.FORMS:
            data = plain.rewritten(document, output.data, edit)
            is_same = data == output.data or (edit.how != "final newline" and data == _written_again(output, edit.form))
        else:
            data = serialize(apply(document, *edit[1:]), edit.form, output.data)
            # A file may store less than it is given: a database turns "1" back into 1, and keeps its rows in order.
            # It is read past the cache, which would keep a whole document for every change.
            is_same = _fingerprint(_parsed.__wrapped__(data, edit.form)) == _fingerprint(document)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    return None if is_same else FileChange(output.path, data, edit, round=output.round)


@functools.lru_cache(maxsize=16)
def _written_again(output: Output, form: str) -> bytes:
    return serialize(parse(output.data, form), form, output.data)


def _fingerprint(value: Any) -> Any:
    """Return a document in a form whose equality includes the types and the order of keys."""
    if isinstance(value, dict):
        return [(key, _fingerprint(item)) for key, item in value.items()]
    return list(map(_fingerprint, value)) if isinstance(value, list) else (type(value), value)
