"""What a language's mutator provides."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple, Protocol

LONGEST_CONSTANT = 64  # characters
LINE = re.compile(r".*?(?:\r\n|\r|\n)|.+", re.DOTALL)


class Edit(NamedTuple):
    """One change to a text: `code` replaces the characters from `start` to `end`."""

    operator: str
    start: int
    end: int
    code: str


class Mutator(Protocol):
    def edits(self, text: str) -> Iterator[Edit]:
        """Yield the changes after which the text still parses, and is not plainly the same program."""

    def constants(self, text: str) -> list[Any]:
        """Return the numbers and short strings in the code."""

    def shape(self, text: str) -> object | None:
        """Return a value that is equal for texts that differ only in spacing and comments, or None for a bad text."""


def mutator_for(language: str) -> Mutator:
    """Import a language's mutator. Parsers are slow to import, so none is loaded before it is needed."""
    mutator: Mutator = import_module(f"gradeproof.code.mutators.{language}").MUTATOR
    return mutator
