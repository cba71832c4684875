"""Exit statuses, and errors on stderr."""

import sys
from collections.abc import Iterable

from gradeproof.util.text import printable

GOOD, BAD, WRONG_USE, COULD_NOT_TELL = 0, 1, 2, 3


def worst(statuses: Iterable[int]) -> int:
    return min(statuses, key=(WRONG_USE, BAD, COULD_NOT_TELL, GOOD).index, default=GOOD)


def complain(message: str) -> None:
    for line in printable(message).split("\n"):
        print(f"error: {line}", file=sys.stderr)
