"""Rows and rollouts as people save them."""

import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

import gradeproof
from gradeproof.documents.rows import read_table
from gradeproof.rewards.rollouts import read_rollouts
from reward_rows import FUNCTIONS, ROWS
from support import write

pytestmark = pytest.mark.quick

TEXTS = [{"question": 'Say "é",\nplease', "answer": "é"}, {"question": "1; 2", "answer": "007"}]


def as_csv(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in TEXTS)
SAVED = {
    "windows.jsonl": ("\ufeff" + LINES.replace("\n", "\r\n\r\n")).encode(),
    "lines.json": LINES.strip().encode(),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "indented.jsonl": "\n".join(json.dumps(row, indent=2) for row in TEXTS).encode(),
    "array.json": json.dumps(TEXTS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": TEXTS}).encode(),
    "columns.json": json.dumps({name: [row[name] for row in TEXTS] for name in TEXTS[0]}).encode(),
    "pandas.json": json.dumps({name: {at: row[name] for at, row in enumerate(TEXTS)} for name in TEXTS[0]}).encode(),
    "excel.CSV": ("\ufeff" + as_csv(TEXTS, delimiter=";") + ";\r\n").encode(),
    "tabs.txt": as_csv(TEXTS, delimiter="\t").encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_to_save_gives_the_same_rows(name, tmp_path):
    (tmp_path / name).write_bytes(SAVED[name])
    assert read_table(tmp_path / name).records == TEXTS


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.jsonl", b'{"a": 1}\n{"a": \n', "is not JSON"),
        ("a.jsonl", b'{"a": 1}\n[1]\n', "row 1 is not an object"),
        ("a.csv", "q,a\né,1\n".encode("cp1252"), "line 2 is not UTF-8"),
        ("a.csv", b"My rows\nq,a\nx,1\n", "start the file with its header"),
        ("a.csv", b"q,a\n", "has no rows"),
        ("a.parquet", b"PAR1 cut short", "cannot be read as Parquet"),
    ],
)
def test_a_damaged_file_gets_its_cause(name, data, words, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(gradeproof.UsageError, match=words):
        read_table(tmp_path / name)


@pytest.mark.parametrize(("function", "rows"), [("flawed.py:any_number", "sums"), ("sound.py:any_alias", "aliases")])
def test_csv_and_parquet_give_the_result_of_json(function, rows, tmp_path, bubblewrap):
    write(tmp_path / "rows.json", json.dumps(ROWS[rows]))
    write(tmp_path / "rows.csv", as_csv(ROWS[rows]))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS[rows]), tmp_path / "rows.parquet")
    results = []
    for suffix in ("json", "csv", "parquet"):
        (task,) = gradeproof.probe(f"{FUNCTIONS}/{function}", data=tmp_path / f"rows.{suffix}", jobs=1).tasks
        results.append((task.verdict, task.rewards, [each.message for each in task.findings]))
    assert results[0] == results[1] == results[2] and results[0][0] != "unknown"


def test_a_rollout_finds_its_row_by_position_id_or_prompt(tmp_path):
    rows = [{"task_id": f"t{n}", "question": f"q{n}"} for n in range(3)]
    stored = [
        {"row": 2, "reply": "a", "label": "wrong"},
        {"task_id": "t1", "completion": [{"role": "assistant", "content": "b"}], "is_correct": True},
        {"prompt": "q0", "responses": ["c", "d"], "correct": [1, 0]},
        {"question": "q1", "small": {"solution": "e", "is_correct": False}, "large": {"solution": "f"}},
    ]
    found = read_rollouts(write(tmp_path / "r.json", json.dumps(stored)), rows, "question")
    expected = [(2, "a", False), (1, "b", True), (0, "c", True), (0, "d", False), (1, "f", None), (1, "e", False)]
    assert [(*each.call[:2], each.label) for each in found] == expected
    with pytest.raises(gradeproof.UsageError, match="rollout 0 matches none of the 3 rows"):
        read_rollouts(write(tmp_path / "r.json", '{"reply": "a"}'), rows, "question")


def test_a_folder_of_shards_keeps_its_partitions_and_passes_over_empty_and_unfinished_ones(tmp_path):
    shards = {
        "data_source=a%2Fb/part-0.parquet": [],
        "data_source=a%2Fb/part-1.PARQUET": ["1"],
        "data_source=__HIVE_DEFAULT_PARTITION__/part-0.parquet": ["2"],
        "_temporary/0/part-0.parquet": ["3"],
    }
    for name, answers in shards.items():
        pyarrow.parquet.write_table(
            pyarrow.table({"answer": pyarrow.array(answers, "str")}), write(tmp_path / name, "")
        )
    assert read_table(tmp_path).records == [{"answer": "2"}, {"data_source": "a/b", "answer": "1"}]
