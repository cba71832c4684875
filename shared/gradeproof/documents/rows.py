"""Reads a file of rows: JSON Lines, JSON, CSV, Parquet or Arrow. A folder of such shards is one table."""

import ast
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from gradeproof.util.config_files import decode
from gradeproof.util.errors import UsageError
from gradeproof.util.files import head_of

LARGEST = 256 << 20
MOST_ROWS = 100_000  # of a file in which each row is a task
LONGEST_TABLE = 1_000_000  # Later rows are not read.
SHARDS = (".parquet", ".arrow", ".jsonl", ".jsonl.gz", ".csv")
# Hidden files, Spark's unfinished ones, and what `datasets` caches of a `map`.
NO_SHARD = re.compile(r"(^|/)(\.|_temporary/|cache-\w{16})")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
ARROW_STARTS = (b"ARROW1", b"\xff\xff\xff\xff")  # of a file, and of a stream, which Hugging Face writes
NOT_SPACE = re.compile(r"[^\s\ufeff]")  # Files that were joined have a byte order mark in the middle.
Record = dict[str, Any]


class Table(NamedTuple):
    records: list[Record]
    is_text: bool = False  # it is CSV, so a cell that reads as a number may have been one


def read_table(path: Path) -> Table:
    """Read a file's rows. Raise UsageError, with the line and the fix, if it is not a table."""
    if path.is_dir() and (shards := shards_in(path)):
        records: list[Record] = []
        for shard in (shard for shard in shards if len(records) < LONGEST_TABLE):
            # A partitioned table keeps a column only in its folders' names, as in `data_source=math/`.
            pairs = (name.split("=", 1) for name in shard.relative_to(path).parent.parts if "=" in name)
            partition = {name: unquote(value) for name, value in pairs if value != NULL_PARTITION}
            table = _read_file(shard)
            records += (partition | record for record in table.records)
        table = Table(records[:LONGEST_TABLE], table.is_text)
    elif path.is_file():
        table = _read_file(path)
    else:
        what = "holds no rows" if path.is_dir() else "is not a file"
        raise UsageError(f"{path}: {what}; give the rows as JSON Lines, JSON, CSV, Parquet or Arrow")
    if not table.records:
        raise UsageError(f"{path}: has no rows; add some")
    return table


def _read_file(path: Path) -> Table:
    if head_of(path).startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        return Table(_columnar(path, "Parquet"))
    if head_of(path).startswith(ARROW_STARTS) or path.suffix.lower() == ".arrow":
        return Table(_columnar(path, "Arrow"))
    text = read_rows_text(path)
    is_csv = bool({".csv", ".tsv"} & set(map(str.lower, path.suffixes))) or text.lstrip()[:1] not in ("{", "[")
    is_csv = is_csv and not {".json", ".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes))
    return Table(list(islice(_csv(text, path) if is_csv else _json(text, path), LONGEST_TABLE)), is_csv)


def shards_in(folder: Path) -> list[Path]:
    """Return a folder's files of rows, all of one type."""
    found = [path for path in folder.rglob("*") if not NO_SHARD.search(str(path.relative_to(folder)))]
    for ending in SHARDS:
        if shards := [path for path in found if path.name.lower().endswith(ending) and path.is_file()]:
            return sorted(shards)
    return []


def read_rows_text(path: Path) -> str:
    """Return the text of a UTF-8 file, which may be gzipped."""
    try:
        with path.open("rb") as file:
            data = (gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(LARGEST + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{path}: cannot be read ({reason}); get a whole copy") from None
    if len(data) > LARGEST:
        raise UsageError(f"{path}: holds more than {LARGEST >> 20} MiB; split it")
    return decode(data, path)


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value of a text with the number of its first line, or else the error in that value.

    After an error, each of the remaining lines is read as one value. A broken array ends the text.
    """
    text, decoder, line, start, end = text.replace("\r", "\n"), json.JSONDecoder(), 1, 0, 0
    while found := NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            yield line, error
            rest = [] if text[start] == "[" and not end else text[start:].split("\n")[1:]
            yield from ((number, _json_line(row)) for number, row in enumerate(rest, line + 1) if row.strip())
            return
        yield line, value


def _json_line(line: str) -> Any:
    try:
        return json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        return error


def _columnar(path: Path, kind: str) -> list[Record]:
    try:
        import pyarrow.ipc
        import pyarrow.parquet
    except ImportError:
        raise UsageError(
            f"{path}: reading {kind} needs pyarrow; install the extra gradeproof[parquet], or give JSON Lines"
        ) from None
    try:
        if kind == "Parquet":
            batches = pyarrow.parquet.ParquetFile(path).iter_batches(1000, use_threads=False)
        elif head_of(path).startswith(ARROW_STARTS[0]):
            batches = pyarrow.ipc.open_file(path).read_all().to_batches()
        else:
            batches = pyarrow.ipc.open_stream(path)
        records = list(islice((record for batch in batches for record in batch.to_pylist()), LONGEST_TABLE))
    except (pyarrow.ArrowException, OSError) as error:
        raise UsageError(f"{path}: cannot be read as {kind} ({error}); get a whole copy") from None
    plain: list[Record] = json.loads(json.dumps(records, default=str))
    return plain


def _json(text: str, path: Path) -> Iterator[Record]:
    """Yield the objects of a file that holds one after another, an array of them, or an object around the table."""
    values = []
    for line, value in islice(json_values(text), LONGEST_TABLE):
        if isinstance(value, Exception):
            raise UsageError(f"{path}: line {line} is not JSON ({value!s:.100}); fix it")
        values.append(value)
    for number, record in enumerate(_unwrapped(values[0]) if len(values) == 1 else values):
        if not isinstance(record, dict):
            raise UsageError(f"{path}: row {number} is not an object; write each row as one, with named columns")
        yield record


def _unwrapped(value: Any) -> list[Any]:
    """Return the rows of a file that is one JSON value: an array, columns by name, or an object around an array."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    columns = list(value.values())
    if len(columns) > 1 and all(isinstance(cells, list) and len(cells) == len(columns[0]) for cells in columns):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*columns, strict=True)]
    if columns and all(isinstance(cells, dict) and "0" in cells for cells in columns):  # as pandas writes by default
        return [{name: cells.get(index) for name, cells in value.items()} for index in columns[0]]
    tables = [rows for rows in columns if isinstance(rows, list) and rows and isinstance(rows[0], dict)]
    return tables[0] if len(tables) == 1 and "role" not in tables[0][0] else [value]


def _csv(text: str, path: Path) -> Iterator[Record]:
    csv.field_size_limit(LARGEST)
    header = next((line for line in text.splitlines() if line.strip()), "")
    delimiter = max(",;\t|", key=header.count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    names: list[str] = []
    try:
        for cells in (cells for cells in lines if any(map(str.strip, cells))):
            if not names:
                names = [cell.strip() for cell in cells]
                if len(named := list(filter(None, names))) < min(2, len(names)) or len(set(named)) < len(named):
                    raise UsageError(f"{path}: line {lines.line_num} must be the header, with a name for each column")
            elif any(map(str.strip, cells[len(names) :])) or len(cells) < len(list(filter(None, names))):
                raise UsageError(
                    f"{path}: line {lines.line_num} has {len(cells)} cells, and the header {len(names)}; "
                    "start the file with its header, and quote cells that hold the separator"
                )
            elif lost := [at for at, cell in enumerate(cells[1 : len(names)], 1) if cell.strip() and not names[at]]:
                # The first column may have no name, as pandas writes its index there.
                raise UsageError(
                    f"{path}: line {lines.line_num} has a value in column {lost[0] + 1}, which has no name; "
                    "start the file with one header line that names each column"
                )
            else:
                yield _nested({name: cell.strip() for name, cell in zip(names, cells, strict=False) if name})
    except csv.Error as error:
        raise UsageError(f"{path}: line {lines.line_num} is not CSV ({error}); fix its quotes") from None


def _nested(flat: Record) -> Record:
    """Turn a column such as `reward_model.ground_truth` into an object within the row."""
    record: Record = {}
    for name, cell in flat.items():
        outer, _, inner = name.partition(".")
        if outer.isidentifier() and inner.isidentifier() and outer not in flat:
            record.setdefault(outer, {})[inner] = cell
        else:
            record[name] = cell
    return record


def typed(value: Any, *, numbers: bool) -> Any:
    """Return what a cell held before it was saved as text: a list or an object, and a number if `numbers`."""
    if isinstance(value, dict):
        return {key: typed(cell, numbers=numbers) for key, cell in value.items()}
    if isinstance(value, str) and len(value) < 100_000 and (numbers or value[:1] in ("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                parsed = parse(value)
                if isinstance(parsed, list | dict | int | float):
                    return json.loads(json.dumps(parsed))
    return value
