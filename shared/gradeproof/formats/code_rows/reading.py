"""Reads and validates a file of rows."""

import functools
import gzip
import hashlib
import json
import zlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gradeproof.model.task import TaskRef
from gradeproof.util.errors import UsageError

LARGEST = 256 << 20
MOST_ROWS = 100_000


class Row(BaseModel):
    """One task. Other fields, such as EvalPlus's added inputs, are ignored."""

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


def digests_in(file: Path) -> dict[str, str]:
    """Return each row's id and digest. An invalid row is listed too, with an empty digest."""
    return _read(file, *_version(file))[1]


def row_at(ref: TaskRef) -> Row:
    """Return one row. Raise UsageError if it is invalid."""
    row = _read(ref.source, *_version(ref.source))[0][ref.name]
    if isinstance(row, str):
        raise UsageError(row)
    return row


def _version(file: Path) -> tuple[int, int]:
    try:
        status = file.stat()
    except OSError as error:
        raise UsageError(f"{file}: cannot be read ({error.strerror})") from None
    return status.st_ctime_ns, status.st_size


@functools.lru_cache(maxsize=4)
def _read(file: Path, *_: int) -> tuple[dict[str, Row | str], dict[str, str]]:
    """Return, by id, each row or what is wrong with it, and each row's digest."""
    rows: dict[str, Row | str] = {}
    lines = _contents(file).replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n", 2 * MOST_ROWS)
    if len(lines) > 2 * MOST_ROWS or sum(map(bool, map(bytes.strip, lines))) > MOST_ROWS:
        raise UsageError(f"{file}: has more than {MOST_ROWS:,} rows; split it")
    for number, line in enumerate(lines, 1):
        if line.strip():
            name, row = _row(line, f"{file}: line {number}")
            if name in rows:
                name, row = None, f"{file}: line {number}: task_id {name} is used twice; give each its own"
            rows[name or f"line {number}"] = row
    if not rows:
        raise UsageError(f"{file}: has no rows; write one task on each line")
    if all(isinstance(row, str) for row in rows.values()):
        raise UsageError(str(next(iter(rows.values()))))
    return rows, {name: "" if isinstance(row, str) else row.digest for name, row in rows.items()}


def _contents(file: Path) -> bytes:
    try:
        with file.open("rb") as raw:
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            data = (gzip.GzipFile(fileobj=raw) if zipped else raw).read(LARGEST + 1)
        if len(data) > LARGEST:
            raise UsageError(f"{file}: holds more than {LARGEST >> 20} MiB; split it")
        return data.decode("utf-16").encode() if data[:2] in (b"\xff\xfe", b"\xfe\xff") else data
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{file}: cannot be read ({reason}); get a whole copy") from None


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
