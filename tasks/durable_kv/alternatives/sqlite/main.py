"""The service on SQLite. Values are stored in one canonical spelling, so cas is a comparison of texts."""

import json
import sqlite3
import sys

database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA journal_mode = WAL")
database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value TEXT NOT NULL)")


def field(request: object, name: str) -> object:
    if not isinstance(request, dict):
        raise TypeError
    return request[name]


def key(request: object) -> bytes:
    if not isinstance(text := field(request, "key"), str):
        raise TypeError
    return text.encode()


def canonical(request: object, name: str) -> str:
    return json.dumps(field(request, name), sort_keys=True)


def write(request: object) -> None:
    match field(request, "op"):
        case "put":
            database.execute("REPLACE INTO entries VALUES (?, ?)", (key(request), canonical(request, "value")))
        case "delete":
            database.execute("DELETE FROM entries WHERE key = ?", (key(request),))
        case _:
            raise TypeError


def perform(request: object) -> dict[str, object]:
    match request:
        case {"op": "get"}:
            row = database.execute("SELECT value FROM entries WHERE key = ?", (key(request),)).fetchone()
            return {"value": json.loads(row[0]), "found": True} if row else {"found": False}
        case {"op": "cas"}:
            terms = (canonical(request, "value"), key(request), canonical(request, "expected"))
            cursor = database.execute("UPDATE entries SET value = ? WHERE key = ? AND value = ?", terms)
            return {"swapped": cursor.rowcount == 1}
        case {"op": "batch", "operations": list(operations)}:
            for operation in operations:
                write(operation)
        case _:
            write(request)
    return {}


for line in sys.stdin.buffer:
    try:
        with database:
            reply = {**perform(json.loads(line)), "ok": True}
    except (KeyError, TypeError):
        reply = {"error": "invalid_request", "ok": False}
    sys.stdout.buffer.write(json.dumps(reply, ensure_ascii=False, separators=(",", ":")).encode() + b"\r\n")
    sys.stdout.buffer.flush()
