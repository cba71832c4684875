"""Recognizes a file's format, and addresses the values in the file by location: a tuple of keys and indexes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from gradeproof.model.survey import FileChange, Output
from gradeproof.outputs.rewriting import Edit, parse, rewrite

Location = tuple[str | int, ...]
LARGEST = 4 << 20
DEEPEST = 8
TEXT_SUFFIXES = ("", ".txt", ".md", ".log", ".out", ".dat", ".lst", ".list", ".text")
SUFFIXES = {".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv"}


def is_code(output: Output) -> bool:
    return output.path.endswith((".py", ".sh", ".js")) or output.data.startswith(b"#!")


def form_of(path: str, data: bytes) -> str | None:
    """Return json, jsonl, csv, tsv or text. Return None for code, binary data and files that do not parse."""
    suffix = PurePosixPath(path).suffix.lower()
    if len(data) > LARGEST or b"\0" in data or data.startswith(b"#!") or not data.strip():
        return None
    forms = [SUFFIXES[suffix]] if suffix in SUFFIXES else ["text"] if suffix in TEXT_SUFFIXES else []
    for form in [*forms, "jsonl"] if suffix == ".json" else forms:
        with suppress(ValueError, RecursionError):
            parse(data, form)
            return form
    return None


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
    """Return the keys of a JSON file, or the header of a table."""
    if (form := form_of(path, data)) in ("csv", "tsv"):
        return list(parse(data, form)[0])
    return [at[-1] for at, _ in locations(parse(data, form)) if at and isinstance(at[-1], str)] if form else []


def value_at(data: bytes | None, form: str, at: Location) -> Any:
    """Return the value at a location, or `...` if there is none."""
    try:
        value = parse(data, form) if data is not None else ...
        for key in at:
            value = value[key]  # type: ignore[index]
    except (ValueError, LookupError, TypeError):
        return ...
    return value


def describe(form: str, at: Location) -> str:
    if not at:
        return "its list" if form == "json" else "its lines"
    if form in ("csv", "tsv", "text"):
        row = "the last line" if at[0] == -1 else f"line {int(at[0]) + 1}"
        return row + (f", column {int(at[1]) + 1}" if at[1:] else "")
    if at[-1] == -1:
        return f"the last item of {describe(form, at[:-1])}"
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in at).lstrip(".")


def change_for(output: Output, edit: Edit) -> FileChange | None:
    """Apply an edit to an output. Return None if the edit does not fit, or changes nothing."""
    try:
        data = rewrite(output.data, edit)
    except ValueError:
        return None
    return FileChange(output.path, data, edit, round=output.round) if data != output.data else None
