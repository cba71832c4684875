"""How a command ends: it prints its report or its error, and exits with one of four statuses."""

import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from gradeproof.util.text import for_terminal

GOOD, BAD, WRONG_USE, COULD_NOT_TELL = 0, 1, 2, 3


class Ending(NamedTuple):
    report: Any  # a model, which `--json` prints
    show: Callable[[Any], None]  # prints it for people
    status: int = GOOD


def worst(statuses: Iterable[int]) -> int:
    """Return the exit status of several tasks together."""
    return min(statuses, key=(WRONG_USE, BAD, COULD_NOT_TELL, GOOD).index, default=GOOD)


def complain(message: str) -> None:
    for line in message.split("\n"):
        print(for_terminal(f"error: {line}"), file=sys.stderr)


def finish(ending: Ending, *, as_json: bool) -> NoReturn:
    """Print a command's report, and exit with its status."""
    for task in getattr(ending.report, "tasks", ()):
        if getattr(task, "invalid", False):
            complain(str(task.reason))
    if as_json:
        # In JSON this escape reads the same, and a CI runner does not take it for a command.
        sys.stdout.writelines(part.replace("##[", "#\\u0023[") for part in ending.report.json_parts())
    else:
        ending.show(ending.report)
    sys.stdout.flush()
    sys.exit(ending.status)


def fail(message: str, status: int) -> NoReturn:
    """Print an error, also as JSON if that was asked for, and exit."""
    complain(message)
    if "--json" in sys.argv:
        with suppress(OSError):
            print(json.dumps({"version": 1, "error": message}), flush=True)
    sys.exit(status)
