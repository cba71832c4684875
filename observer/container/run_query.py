"""Runs a query on each of several SQLite databases. Stdin holds the query and the databases, as JSON.

It prints a line for each database: the query's rows, or else those of any table or view that it made or changed.
The line is `null` if the query failed.
"""

import json
import sqlite3
import sys
import time
from typing import Any

MOST_ROWS = 5000


def statements_in(query: str) -> Any:
    statements = [""]
    for part in "\n".join(line for line in query.split("\n") if not line.startswith(".")).split(";"):
        statements[-1] += part + ";"
        statements += [""] * sqlite3.complete_statement(statements[-1])
    return statements


def contents(db: sqlite3.Connection) -> Any:
    names = db.execute("select name from sqlite_master where type in ('table', 'view') and name not like 'sqlite_%'")
    return {name: db.execute(f'select * from "{name}"').fetchall() for (name,) in names.fetchall()}


def result(statements: Any, schema: Any, rows: Any) -> Any:
    db, end = sqlite3.connect(":memory:"), time.process_time() + 1
    db.set_progress_handler(lambda: time.process_time() > end, 10000)
    db.executescript(";".join(schema))
    for table, cells in rows:
        slots = ",".join("?" * len(cells))
        db.execute(f'insert into "{table}" values ({slots})', cells)
    before = contents(db)
    found = [row for statement in statements for row in db.execute(statement).fetchall()]
    return found or [[name, *row] for name, now in contents(db).items() if now != before.get(name) for row in now]


query, databases = json.load(sys.stdin)
statements = statements_in(query)
for schema, rows in databases:
    try:
        print(json.dumps(result(statements, schema, rows)[:MOST_ROWS]))
    except Exception:
        print("null")
