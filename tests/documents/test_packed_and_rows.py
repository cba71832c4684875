"""Reading rows, archives and schemas."""

import bz2
import gzip
import io
import json
import subprocess
import sys
import zipfile

import pytest

from gradeproof import UsageError
from gradeproof.code.replies import candidate_from_file
from gradeproof.documents.archives import packed_in
from gradeproof.documents.rows import json_values, read_table
from gradeproof.documents.schemas import Schema
from gradeproof.formats.code_rows.reading import digests_in
from gradeproof.model.survey import Found

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("read", [read_table, digests_in, candidate_from_file])
def test_a_file_in_another_encoding_gets_the_cause_and_the_fix(read, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text('{"a": 1}\n', "utf-16")
    with pytest.raises(UsageError, match="line 1 is not UTF-8; save the file as UTF-8"):
        read(path)


def test_parquet_without_pyarrow_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (path := tmp_path / "rows.parquet").write_bytes(b"PAR1")
    with pytest.raises(UsageError, match=r"install the extra gradeproof\[parquet\]"):
        read_table(path)


def test_no_column_is_dropped_for_want_of_a_name_but_the_index_that_pandas_writes(tmp_path):
    (path := tmp_path / "rows.csv").write_text(",q,a,\n0,x,1,\n")
    assert read_table(path).records == [{"q": "x", "a": "1"}]
    path.write_text("Details,,Results\nq,a,level\nx,1,2\n")
    with pytest.raises(UsageError, match="line 2 has a value in column 2, which has no name"):
        read_table(path)


def test_each_json_value_has_its_line_and_a_broken_line_spoils_no_other():
    text = json.dumps({"a": 1}, indent=2) + '\n\n{"b":\n{"c": 3}\n{\n[4]\n'
    values = [(line, "error" if isinstance(value, Exception) else value) for line, value in json_values(text)]
    assert values == [(1, {"a": 1}), (5, "error"), (6, {"c": 3}), (7, "error"), (8, [4])]


def test_a_member_of_a_compressed_archive_comes_with_a_command_that_prints_it(tmp_path):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("answer", b"\xff42")
    (path := tmp_path / "old").write_bytes(data := gzip.compress(zipped.getvalue()))
    found, other = packed_in([Found(str(path), data), Found("/b", bz2.compress(b"43"))])
    assert found.data == subprocess.check_output(["sh", "-c", found.command]) == b"\xff42"
    assert (other.data, other.command) == (b"43", "bzip2 -dc < /b")


@pytest.mark.parametrize("link", ["#/$defs/a~1b", "#count", "count.json", "#/$defs/list/anyOf/0"])
def test_a_schema_follows_each_kind_of_reference(link):
    rule = {"minimum": 3}
    targets = {
        "a/b": rule,
        "anchored": {"$anchor": "count", **rule},
        "named": {"$id": "count.json", **rule},
        "list": {"anyOf": [rule]},
    }
    schema = Schema("s.json", {"$defs": targets, "properties": {"n": {"$ref": link}}})
    assert schema.rules(("n",))["minimum"] == 3


@pytest.mark.parametrize("link", ["#/nowhere", "other.json", "#/title/x", "#/properties/n"])
def test_a_reference_that_leads_nowhere_adds_no_rule(link):
    schema = Schema("s.json", {"title": "t", "properties": {"n": {"$ref": link}}})
    assert schema.rules(("n",)) == {"$ref": link}
