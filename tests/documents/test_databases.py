"""Varied databases obey the schema and the habits of the one that they come from."""

import json
import sqlite3
from contextlib import closing
from random import Random

import pytest

from gradeproof.documents.databases import Database, Link, varied
from gradeproof.util.paths import observer_source

pytestmark = pytest.mark.quick

SCRIPT = """
CREATE TABLE rooms (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE guests (code TEXT PRIMARY KEY);
CREATE TABLE stays (id INTEGER PRIMARY KEY, room_id INTEGER, who TEXT REFERENCES guests, first TEXT, last TEXT, paid);
INSERT INTO rooms VALUES (1, 'Attic'), (2, 'O''Neil');
INSERT INTO guests VALUES ('a'), ('b');
INSERT INTO stays VALUES (1, 1, 'a', '2024-01-03', '2024-01-09', 10), (2, 1, 'b', '2024-01-03', '2024-01-09', 90),
  (3, 2, 'a', '2024-03-01', '2024-03-02', 40);
"""


def recorded(script):
    exec(observer_source("container/record_databases.py"), names := {})
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(script)
        return Database.of_dump(json.loads(names["dump"](db)))


def test_links_are_declared_or_follow_from_names():
    assert set(recorded(SCRIPT).schema.links) == {Link("stays", 1, "rooms", 0), Link("stays", 2, "guests", 0)}


def test_variations_keep_keys_links_ranges_and_the_order_of_columns():
    source = recorded(SCRIPT)
    made = {varied(source, [50.0, 500.0, "2024-02-01"], Random(seed)) for seed in range(400)}
    for each in made:
        again = recorded(";".join(source.schema.statements) + ";" + each.shown())
        assert set(again.rows) == set(each.rows)
        for _, room, who, first, last, paid in (row.cells for row in each.tables.get("stays", ())):
            assert room in each.column("rooms", 0) and who in each.column("guests", 0)
            assert first < last and 10 <= paid <= 90
    assert any(50 in each.column("stays", 5) for each in made)
    assert any("2024-02-01" in each.column("stays", 4) for each in made)
    assert any(len(each.column("stays", 0)) > 3 for each in made)


def test_a_table_too_large_to_record_whole_is_not_used():
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2001) SELECT i FROM n"
    with pytest.raises(ValueError, match="too many rows"):
        recorded(f"CREATE TABLE t AS {numbers}")
