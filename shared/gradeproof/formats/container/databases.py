"""Finds the SQLite databases on which a container task's tests run a query, and runs any query on other ones."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from gradeproof.documents.databases import Database
from gradeproof.formats.base import Trial
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.formats.container.layout import Layout
from gradeproof.formats.container.runner import started
from gradeproof.sandbox.machine import COMMAND_SECONDS

RECORD = "/tmp/gradeproof-databases"
LONGEST = 16 << 20
# Defines `dump`, which gives a database as JSON: its tables' statements, columns, keys and rows.
DUMP = """
import json, sqlite3
def dump(db):
    def ask(text):
        cursor = sqlite3.Cursor(db)
        cursor.row_factory = None
        return cursor.execute(text).fetchmany(2001)
    tables = {}
    for name, sql in ask("select name, sql from sqlite_master where type = 'table' and name not like 'sqlite_%'"):
        quoted = '"%s"' % name.replace('"', '""')
        columns = ask("pragma table_info(%s)" % quoted)
        tables[name] = {
            "sql": sql, "columns": [c[1] for c in columns], "key": [c[1] for c in columns if c[5]],
            "foreign": [f[2:5] for f in ask("pragma foreign_key_list(%s)" % quoted)],
            "rows": ask("select * from %s" % quoted)}
    rest = [sql for sql, in ask("select sql from sqlite_master where type in ('index', 'view') and sql is not null")]
    return json.dumps({"tables": tables, "rest": rest})
"""
# Every Python in the verifier's container runs this as it starts, and notes each database that meets the query.
HOOK = """
def noting(method):
    def noted(self, text, *rest):
        if str(text).strip(" \\n;") and {first!r} in " ".join(str(text).split()):
            db = getattr(self, "connection", self)
            try:
                db.is_dumping = True
                with open({record!r}, "a") as file:
                    file.write(dump(db) + "\\n")
            except Exception:
                pass
            db.is_dumping = False
        return method(self, text, *rest)
    return noted
class Cursor(sqlite3.Cursor):
    execute, executescript = noting(sqlite3.Cursor.execute), noting(sqlite3.Cursor.executescript)
class Connection(sqlite3.Connection):
    execute, executescript = noting(sqlite3.Connection.execute), noting(sqlite3.Connection.executescript)
    is_dumping = False
    def set_authorizer(self, allows):
        super().set_authorizer(allows and (lambda *asked: 0 if self.is_dumping else allows(*asked)))
    def cursor(self, factory=Cursor):
        return super().cursor(factory)
def connect(*given, real=sqlite3.connect, **named):
    return real(*given, **dict(named, factory=named.get("factory", Connection)))
sqlite3.connect = connect
"""
INSTALL = """
import site, sys, os
for folder in site.getsitepackages():
    os.makedirs(folder, exist_ok=True)
    with open(folder + "/gradeproof.pth", "w") as file:
        file.write("import sys; exec(%r, {})\\n" % sys.argv[1])
"""
# For a verifier that uses the sqlite3 program: each database file that it has, or that the agent was given.
FILES = """
import sys
for path in sys.stdin.read().split("\\0")[:-1]:
    try:
        if open(path, "rb").read(15) == b"SQLite format 3":
            print(dump(sqlite3.connect("file:%s?immutable=1" % path, uri=True)))
    except Exception:
        pass
"""
FIND = r"find /tests . /tmp -xdev -type f -size +1 -size -4096k \( -name '*.db' -o -name '*.sqlite*' \) -print0"
# Prints a line for each database: the rows of the query, and of any table or view that it makes or changes.
RUN = """
import json, sqlite3, sys, time
query, databases = json.load(sys.stdin)
statements = [""]
for part in "\\n".join(line for line in query.split("\\n") if not line.startswith(".")).split(";"):
    statements[-1] += part + ";"
    statements += [""] * sqlite3.complete_statement(statements[-1])
def contents(db):
    names = db.execute("select name from sqlite_master where type in ('table', 'view') and name not like 'sqlite_%'")
    return {name: db.execute('select * from "%s"' % name).fetchall() for name, in names.fetchall()}
for schema, rows in databases:
    db, end = sqlite3.connect(":memory:"), time.process_time() + 1
    db.set_progress_handler(lambda: time.process_time() > end, 10000)
    try:
        db.executescript(";".join(schema))
        for table, cells in rows:
            db.execute('insert into "%s" values (%s)' % (table, ",".join("?" * len(cells))), cells)
        before = contents(db)
        found = [row for statement in statements for row in db.execute(statement).fetchall()]
        found = found or [[name, *row] for name, now in contents(db).items() if now != before.get(name) for row in now]
        print(json.dumps(found[:5000]))
    except Exception:
        print("null")
"""


def recorded_databases(task: Layout, query: str, trial: Trial) -> list[Database]:
    """Run the reference and the tests, and return the different databases that meet the query."""
    assert task.facts.reference
    lines: list[bytes] = []
    code = (line.partition("--")[0] for line in query.split("\n") if not line.startswith("."))
    first = next((" ".join(line.split()).partition(";")[0] for line in code if line.strip()), "")

    @contextmanager
    def watching(container: TaskContainer) -> Iterator[str]:
        install = shlex.join(["python3", "-c", INSTALL, DUMP + HOOK.format(first=first, record=RECORD)])
        container.run(f"install -m 666 /dev/null {RECORD}; {install}", COMMAND_SECONDS, "0")
        yield ":"
        from_files = f"{FIND} | python3 -I -c {shlex.quote(DUMP + FILES)}"
        noted = container.read(RECORD, LONGEST) or container.run(from_files, COMMAND_SECONDS, "0", most=LONGEST).output
        lines.extend(noted.split(b"\n"))

    with started(task, task.facts.reference, trial) as runner:
        runner.observe(watching)
    databases = []
    for line in dict.fromkeys(lines):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            databases.append(Database.of_dump(json.loads(line)))
    return databases


def results_of(container: TaskContainer, query: str, databases: Sequence[Database]) -> list[list[Any] | None]:
    """Return a query's rows on each database. None: it failed, or the database breaks a constraint."""
    given = json.dumps([query, [[each.schema.statements, each.as_lists()] for each in databases]]).encode()
    done = container.run(f"python3 -I -c {shlex.quote(RUN)}", COMMAND_SECONDS, "0", most=LONGEST, given=given)
    results = [json.loads(line) for line in done.output.split(b"\n")[:-1]]
    return [*results, *[None] * len(databases)][: len(databases)]
