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
from gradeproof.util.paths import observer_source

RECORD = "/tmp/gradeproof-databases"
LONGEST = 16 << 20
FIND = r"find /tests . /tmp -xdev -type f -size +1 -size -4096k \( -name '*.db' -o -name '*.sqlite*' \) -print0"


def recorded_databases(task: Layout, query: str, trial: Trial) -> list[Database]:
    """Run the reference and the tests, and return the different databases on which they run the query."""
    assert task.facts.reference
    lines: list[bytes] = []
    code = (line.partition("--")[0] for line in query.split("\n") if not line.startswith("."))
    first = next((" ".join(line.split()).partition(";")[0] for line in code if line.strip()), "")

    @contextmanager
    def watching(container: TaskContainer) -> Iterator[str]:
        recorder = observer_source("container/record_databases.py")
        hook = f"{recorder}record_connections{(first, RECORD)!a}"
        install = shlex.join(["python3", "-c", observer_source("container/run_at_start.py"), hook])
        container.run(f"install -m 666 /dev/null {RECORD}; {install}", COMMAND_SECONDS, "0")
        yield ":"
        from_files = f"{FIND} | python3 -I -c {shlex.quote(recorder + 'print_files()')}"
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
    given = json.dumps([query, [[db.schema.statements, db.as_lists()] for db in databases]]).encode()
    command = shlex.join(["python3", "-I", "-c", observer_source("container/run_query.py")])
    done = container.run(command, COMMAND_SECONDS, "0", most=LONGEST, given=given)
    results = [json.loads(line) for line in done.output.split(b"\n")[:-1]]
    return [*results, *[None] * len(databases)][: len(databases)]
