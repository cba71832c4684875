"""The codec of Parquet files. A document is the rows, as dicts. Each column keeps its type."""

import io
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gradeproof.documents.codecs.scalars import unwrapped, wrapped
from gradeproof.documents.edits import Number

MOST_VALUES, MOST_BYTES = 1_000_000, 64 << 20


def is_too_large(data: bytes) -> bool:
    """Return whether a file, which may be small, says that it holds more than is read."""
    try:
        about = pq.read_metadata(pa.BufferReader(data))
    except (pa.ArrowException, OSError):
        return False
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    values = sum(group.column(number).num_values for group in groups for number in range(group.num_columns))
    return values > MOST_VALUES or sum(group.total_byte_size for group in groups) > MOST_BYTES


def _is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _values(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_decimal(column.type):
        return [None if value is None else Number(f"{value:f}") for value in column.to_pylist()]
    if pa.types.is_map(column.type):
        return list(wrapped([None if pairs is None else dict(pairs) for pairs in column.to_pylist()]))
    # Times are text, since a datetime has no nanoseconds.
    return list(wrapped((column.cast(pa.string()) if _is_time(column.type) else column).to_pylist()))


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Raise an error for a value that the type cannot hold, such as a fraction among integers."""
    if pa.types.is_decimal(kind):
        return pa.array([None if value is None else Decimal(value) for value in values], kind)
    if pa.types.is_map(kind):
        return pa.array([None if each is None else list(each.items()) for each in unwrapped(values)], kind)
    if _is_time(kind) or pa.types.is_signed_integer(kind):
        return pa.array(unwrapped(values)).cast(kind)
    return pa.array(unwrapped(values), kind)


def parse(data: bytes) -> list[dict[str, Any]]:
    if is_too_large(data):
        raise ValueError("it holds too much")
    table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    if len(set(table.column_names)) < table.num_columns:
        raise ValueError("two columns have one name")
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*map(_values, table.columns), strict=True)]


def serialize(document: list[dict[str, Any]], was: bytes) -> bytes:
    original = pq.ParquetFile(pa.BufferReader(was))
    schema, fields, columns = original.schema_arrow, [], []
    for name in dict.fromkeys(name for row in document for name in row) or schema.names:
        values = [row.get(name) for row in document]
        field = schema.field(name) if name in schema.names else pa.field(name, pa.array(unwrapped(values)).type)
        fields.append(field)
        columns.append(_column(values, field.type))
    table, file = pa.Table.from_arrays(columns, schema=pa.schema(fields, schema.metadata)), io.BytesIO()
    codec = original.metadata.row_group(0).column(0).compression if original.num_row_groups else "SNAPPY"
    pq.write_table(table, file, compression="NONE" if codec == "UNCOMPRESSED" else codec)
    return file.getvalue()
