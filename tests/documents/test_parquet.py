"""Parquet outputs keep their schema when they are changed, and a column that the grader ignores is asked about."""

import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gradeproof.documents import file_types
from gradeproof.documents.edits import Edit
from gradeproof.documents.file_types import change_for, form_of, obstacle, parse, serialize
from gradeproof.model.survey import Output
from in_memory import MemoryTask

pytestmark = pytest.mark.quick

TABLE = pa.table(
    {
        "small": pa.array([1, None], pa.int8()),
        "huge": pa.array([2**64 - 1, 0], pa.uint64()),
        "share": pa.array([0.1, float("inf")], pa.float32()),
        "price": pa.array([Decimal("12345678901234567.10"), None], pa.decimal128(20, 2)),
        "when": pa.array([1_700_000_000_123_456_789, 0], pa.timestamp("ns", "Europe/Paris")),
        "day": [date(2024, 2, 29), None],
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "nested": [{"values": [1, 2], "flag": True}, None],
        "pairs": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32())),
        "raw": [b"\0", b""],
    },
    metadata={"writer": "a test"},
)


def written(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def read(data):
    return pq.ParquetFile(io.BytesIO(data)).read()


@pytest.mark.parametrize("compression", ["NONE", "ZSTD", "LZ4"])
def test_a_round_trip_keeps_the_schema_and_the_values(compression):
    data = written(TABLE, compression=compression)
    assert read(serialize(parse(data, "parquet"), "parquet", data)).equals(read(data), check_metadata=True)


def test_a_change_keeps_the_schema_or_is_not_made():
    output = Output("/app/t.parquet", written(TABLE), None, 1)
    changed = read(change_for(output, Edit("parquet", "negate", (0, "price"))).data)
    assert changed.schema == read(output.data).schema and changed["price"][0].as_py() == -TABLE["price"][0].as_py()
    for value in ("2.5", "300"):
        assert change_for(output, Edit("parquet", "set number", (0, "small"), value)) is None


def test_a_column_that_the_grader_ignores_is_asked_about():
    table = pa.table({"city": ["Oslo", "Lima", "Pune"], "count": [4, 17, 9], "mean": [1.5, 22.25, 7.75]})

    def grader(files):
        got = read(files["out.parquet"])
        return got.schema == table.schema and got.drop_columns("mean") == table.drop_columns("mean")

    prompt = "Write each `city` with its `count` and `mean` to `/app/out.parquet`."
    result = MemoryTask(prompt, {"out.parquet": written(table)}, grader).audit()
    asked = [each.question.text for each in result.findings if each.code == "corruption-missed" and each.question]
    assert len(asked) == 1 and "mean" in asked[0]
    assert [field.name for field in result.output_map.files[0].fields if field.check == "unchecked"] == ["[*].mean"]


def test_a_file_that_cannot_be_read_says_why(monkeypatch):
    assert form_of("t.parquet", written(TABLE)[:-9]) is None
    large = Output("t.parquet", written(pa.table({"a": pa.repeat(0, 1_000_001)})), None, 1)
    assert form_of(large.path, large.data) is None and "a million values" in obstacle(large)
    monkeypatch.setattr(file_types, "find_spec", lambda name: None)
    assert obstacle(large) == "pyarrow is missing; install the extra gradeproof[parquet]"
