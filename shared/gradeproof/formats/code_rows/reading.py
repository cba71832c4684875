"""Reads a file of rows. A row's place is the file's path, then its `task_id`."""

import functools
import gzip
import hashlib
import json
import os
import zlib
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gradeproof.util.errors import UsageError

SUFFIXES = (".jsonl", ".ndjson", ".json", ".gz")
LARGEST = 256 << 20
MOST_ROWS = 100_000


class Row(BaseModel):
    """Any other field is dropped unread, such as EvalPlus's added inputs."""

    model_config = ConfigDict(
        frozen=True, extra="ignore", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    task_id: str = Field(min_length=1)
    prompt: str
    canonical_solution: str
    entry_point: str = Field(pattern=r"^[^\W\d]\w*$")
    test: str
    contract: str | None = None
    atol: float | None = Field(None, ge=0)

    @property
    def digest(self) -> str:
        return hashlib.sha256(ascii(self.model_dump()).encode()).hexdigest()


def file_of(place: Path) -> Path | None:
    """The file of rows that this is, or that this is a row of."""
    file = place
    while not os.path.exists(file) and file != file.parent:
        file = file.parent
    return file if file.suffix.lower() in SUFFIXES and file.is_file() else None


def rows_in(file: Path) -> dict[Path, tuple[str, Row | str]]:
    """By place: each row's name, and the row or what is wrong with it."""
    try:
        status = file.stat()
    except OSError as error:
        raise UsageError(f"{file}: cannot be read ({error.strerror})") from None
    return _read(file, status.st_mtime_ns, status.st_size)


def row_at(file: Path, place: Path) -> Row:
    _, row = rows_in(file)[places_in(file, place)[0]]
    if isinstance(row, str):
        raise UsageError(row)
    return row


def places_in(file: Path, place: Path) -> list[Path]:
    """Those of all its rows if the place is the file itself."""
    rows = rows_in(file)
    if place != file and place not in rows:
        raise UsageError(f"{file} has no row {place.relative_to(file)}; name one as {next(iter(rows))}")
    return list(rows) if place == file else [place]


@functools.lru_cache(maxsize=4)
def _read(file: Path, *_: int) -> dict[Path, tuple[str, Row | str]]:
    rows: dict[Path, tuple[str, Row | str]] = {}
    lines = _contents(file).replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n", 2 * MOST_ROWS)
    if len(lines) > 2 * MOST_ROWS or sum(map(bool, map(bytes.strip, lines))) > MOST_ROWS:
        raise UsageError(f"{file}: has more than {MOST_ROWS:,} rows; split it")
    for number, line in enumerate(lines, 1):
        if line.strip():
            name, row = _row(line, f"{file}: line {number}")
            if name is None or _place(file, name) in rows:
                row = row if name is None else f"{file}: line {number}: task_id {name} is used twice; give each its own"
                name = f"line {number}"
            rows[_place(file, name)] = (name, row)
    if not rows:
        raise UsageError(f"{file}: has no rows; write one task on each line")
    if all(isinstance(row, str) for _, row in rows.values()):
        raise UsageError(str(next(iter(rows.values()))[1]))
    return rows


def _contents(file: Path) -> bytes:
    try:
        with file.open("rb") as raw:
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            data = (gzip.GzipFile(fileobj=raw) if zipped else raw).read(LARGEST + 1)
        if len(data) > LARGEST:
            raise UsageError(f"{file}: holds more than {LARGEST >> 20} MiB; split it")
        return data.decode("utf-16").encode() if data[:2] in (b"\xff\xfe", b"\xfe\xff") else data
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UsageError(
            f"{file}: cannot be read ({getattr(error, 'strerror', None) or error}); get a whole copy"
        ) from None


def _row(line: bytes, where: str) -> tuple[str | None, Row | str]:
    try:
        fields: Any = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return None, f"{where}: is not UTF-8; save the file as UTF-8"
    except (ValueError, RecursionError) as error:
        return None, f"{where}: is not JSON ({error!s:.100}); write each task as one object on one line"
    if not isinstance(fields, dict):
        return None, f"{where}: is not an object; write each task as one object on one line"
    try:
        row = Row(**{name: fields[name] for name in Row.model_fields if name in fields})
    except ValidationError as error:
        name = fields.get("task_id")
        problems = (
            f"{each['loc'][0]}: is missing; add it" if each["type"] == "missing" else f"{each['loc'][0]}: {each['msg']}"
            for each in error.errors()
        )
        return name if name and isinstance(name, str) else None, "\n".join(f"{where}: {each}" for each in problems)
    return row.task_id, row


def _place(file: Path, name: str) -> Path:
    path = PurePosixPath(name)
    plain = str(path) == name and name.isprintable() and not {"..", "/", "//"} & set(path.parts) and name != "."
    return file / (name if plain else quote(name, safe="", errors="backslashreplace").replace(".", "%2E"))
