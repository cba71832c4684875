"""The program of a function task: imports the candidate's `main.py`, and calls one function of it.

It runs as the candidate, so nothing that it says is trusted. Each input line is a list of calls.
The output line has `{"returned"}` or `{"raised"}` for each.
"""

from __future__ import annotations

import os
import sys

from . import values, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def describe(error: BaseException) -> str:
    where = ""
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__") == "main":
            where = f" at main.py:{trace.tb_lineno}"
        trace = trace.tb_next
    return f"{type(error).__name__}{where}: {error!s:.300}"


def load(name: str) -> Any:
    """Return the candidate's function, or a message that says why it could not be loaded."""
    sys.path.insert(0, os.getcwd())
    try:
        function = getattr(__import__("main"), name, None)
    except BaseException as error:
        return f"{describe(error)} (while main.py was imported)"
    return function if callable(function) else f"an error: main.py has no function {name}"


def outcome(function: Any, arguments: list[Any]) -> bytes:
    if isinstance(function, str):
        return wire.dumps({"raised": function})
    try:
        return b'{"returned":%b}' % values.encoded_json(function(*values.decode(arguments)), wire.dumps)
    except BaseException as error:
        return wire.dumps({"raised": describe(error)})


def main(name: str) -> None:
    bytes(8 << 20)  # Once glibc has freed a block this large, it reuses smaller ones, and spares their page faults.
    # The candidate may print and read as it likes, so requests and replies move to other descriptors.
    with open(os.dup(0), "rb", 1 << 16) as requests, open(os.dup(1), "wb") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        function = load(name)
        for line in requests:
            replies.write(b"[%b]\n" % b",".join([outcome(function, arguments) for arguments in wire.loads(line)]))
            replies.flush()
