"""The codec of SQLite databases. A document maps each table to its rows, as dicts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from gradeproof.documents.codecs.scalars import unwrapped, wrapped

MOST_STEPS = 50_000_000  # A task's own constraints and generated columns run here.


@contextmanager
def _opened(data: bytes) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        # These two bytes ask for a write-ahead log, which a database in memory cannot have.
        database.deserialize(data[:18] + b"\1\1" + data[20:])
        database.set_progress_handler(lambda: 1, MOST_STEPS)
        database.execute("PRAGMA trusted_schema = OFF")
        yield database


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parse(data: bytes) -> dict[str, list[dict[str, Any]]]:
    tables = {}
    with _opened(data) as database:
        own = "type = 'table' AND rootpage > 0 AND name NOT LIKE 'sqlite%'"
        for (table,) in database.execute(f"SELECT name FROM sqlite_master WHERE {own}").fetchall():
            columns = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
            rows = database.execute(f"SELECT {', '.join(map(_quoted, columns))} FROM {_quoted(table)} NOT INDEXED")
            tables[table] = [dict(zip(columns, wrapped(row), strict=True)) for row in rows]
    return tables


def serialize(document: dict[str, list[dict[str, Any]]], was: bytes) -> bytes:
    with _opened(was) as database:
        # A trigger would add changes of its own.
        triggers = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for name, _ in triggers:
            database.execute(f"DROP TRIGGER {_quoted(name)}")
        for table, rows in parse(was).items():
            if table not in document:
                database.execute(f"DROP TABLE {_quoted(table)}")
            elif document[table] != rows:
                database.execute(f"DELETE FROM {_quoted(table)}")
                for row in document[table]:
                    names, marks = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
                    values = unwrapped(list(row.values()))
                    database.execute(f"INSERT INTO {_quoted(table)} ({names}) VALUES ({marks})", values)
        for _, statement in triggers:
            database.execute(statement)
        return database.serialize()
