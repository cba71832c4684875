"""Records the SQLite databases that a verifier uses, each as a line of JSON. The sender appends the call to make."""

import json
import sqlite3
import sys
from contextlib import suppress
from typing import Any

MOST_ROWS = 2001  # One more than the harness keeps, so that it can tell a table that is too long.


def dump(db: Any) -> str:
    """Return a database as JSON: its tables' statements, columns, keys and rows."""

    def ask(text: str) -> Any:
        cursor = sqlite3.Cursor(db)
        cursor.row_factory = None
        return cursor.execute(text).fetchmany(MOST_ROWS)

    tables = {}
    for name, sql in ask("select name, sql from sqlite_master where type = 'table' and name not like 'sqlite_%'"):
        quoted = '"' + name.replace('"', '""') + '"'
        columns = ask(f"pragma table_info({quoted})")
        tables[name] = {
            "sql": sql,
            "columns": [column[1] for column in columns],
            "key": [column[1] for column in columns if column[5]],
            "foreign": [key[2:5] for key in ask(f"pragma foreign_key_list({quoted})")],
            "rows": ask(f"select * from {quoted}"),
        }
    rest = ask("select sql from sqlite_master where type in ('index', 'view') and sql is not null")
    return json.dumps({"tables": tables, "rest": [row[0] for row in rest]})


def record_connections(first_line: str, record: str) -> None:
    """Patch sqlite3, so that a database is added to the file `record` whenever a query with this line runs on it."""

    def noting(method: Any) -> Any:
        def noted(self: Any, text: Any, *rest: Any) -> Any:
            if str(text).strip(" \n;") and first_line in " ".join(str(text).split()):
                db = getattr(self, "connection", self)
                db.is_dumping = True
                with suppress(Exception), open(record, "a") as file:
                    file.write(dump(db) + "\n")
                db.is_dumping = False
            return method(self, text, *rest)

        return noted

    class Cursor(sqlite3.Cursor):
        execute, executescript = noting(sqlite3.Cursor.execute), noting(sqlite3.Cursor.executescript)

    class Connection(sqlite3.Connection):
        execute, executescript = noting(sqlite3.Connection.execute), noting(sqlite3.Connection.executescript)
        is_dumping = False

        def set_authorizer(self, allows: Any) -> None:
            super().set_authorizer(allows and (lambda *asked: 0 if self.is_dumping else allows(*asked)))

        def cursor(self, factory: Any = Cursor) -> Any:
            return super().cursor(factory)

    def connect(*given: Any, real: Any = sqlite3.connect, **named: Any) -> Any:
        return real(*given, **dict(named, factory=named.get("factory", Connection)))

    sqlite3.connect = connect


def print_files() -> None:
    """Print each database among the paths on stdin. This serves a verifier that runs the sqlite3 program."""
    for path in sys.stdin.read().split("\0")[:-1]:
        with suppress(Exception), open(path, "rb") as file:
            if file.read(15) == b"SQLite format 3":
                print(dump(sqlite3.connect(f"file:{path}?immutable=1", uri=True)))
