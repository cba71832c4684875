"""Validates the rows of a file of code tasks."""

import functools
import hashlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from gradeproof.documents.rows import MOST_ROWS, json_values, read_rows_text
from gradeproof.model.task import TaskRef
from gradeproof.util.errors import UsageError

LAYOUT = "write each task as an object, on a line of its own or in one array"


class Row(BaseModel):
    """One task. Other fields, such as EvalPlus's added inputs, are ignored."""

    model_config = ConfigDict(
        frozen=True, extra="ignore", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    task_id: str = Field(min_length=1)
    prompt: str
    canonical_solution: str
    entry_point: str = Field(pattern=r"^[^\W\d]\w*$")
    test: str = Field(validation_alias=AliasChoices("test", "assertion"))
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
    for position, fields in _records(file):
        name, row = _row(fields, f"{file}: {position}")
        if name in rows:
            name, row = None, f"{file}: {position}: task_id {name} is used twice; give each its own"
        rows[name or position] = row
        if len(rows) > MOST_ROWS:
            raise UsageError(f"{file}: has more than {MOST_ROWS:,} rows; split it")
    if not rows:
        raise UsageError(f"{file}: has no rows; write one task on each line")
    if all(isinstance(row, str) for row in rows.values()):
        raise UsageError(str(next(iter(rows.values()))))
    return rows, {name: "" if isinstance(row, str) else row.digest for name, row in rows.items()}


def _records(file: Path) -> Iterator[tuple[str, Any]]:
    """Yield each row's position and its JSON value, or the error in it. The file is JSON Lines, or one JSON value."""
    values = list(islice(json_values(read_rows_text(file)), MOST_ROWS + 1))
    if len(values) == 1 and isinstance(array := values[0][1], list):
        return ((f"row {number}", fields) for number, fields in enumerate(array, 1))
    return ((f"line {number}", fields) for number, fields in values)


def _row(fields: Any, where: str) -> tuple[str | None, Row | str]:
    """Validate one row. Return its id, if it has one, and the row or what is wrong with it."""
    if isinstance(fields, Exception):
        return None, f"{where}: is not JSON ({fields!s:.100}); {LAYOUT}"
    if not isinstance(fields, dict):
        return None, f"{where}: is not an object; {LAYOUT}"
    try:
        row = Row.model_validate(fields)
    except ValidationError as error:
        name = fields.get("task_id")
        problems = (
            f"{where}: {detail['loc'][0]}: {'is missing; add it' if detail['type'] == 'missing' else detail['msg']}"
            for detail in error.errors()
        )
        return name if name and isinstance(name, str) else None, "\n".join(problems)
    return row.task_id, row
