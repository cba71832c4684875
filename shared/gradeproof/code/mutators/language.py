"""What a language's mutator provides."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import accumulate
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


def python_tree(text: str) -> ast.Module | None:
    """Parse Python code, or return None if it is invalid."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def python_span(text: str) -> Callable[[ast.expr | ast.stmt], tuple[int, int]]:
    """Return the function that gives a node's start and end in a text. Python's own tree counts columns in bytes."""
    lines = LINE.findall(text)
    starts = list(accumulate(map(len, lines), initial=0))

    def offset(line: int | None, column: int | None) -> int:
        assert line
        return starts[line - 1] + len(lines[line - 1].encode()[:column].decode())

    return lambda node: (offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset))


def mutator_for(language: str) -> Mutator:
    """Import a language's mutator. Parsers are slow to import, so none is loaded before it is needed."""
    mutator: Mutator = import_module(f"gradeproof.code.mutators.{language}").MUTATOR
    return mutator
