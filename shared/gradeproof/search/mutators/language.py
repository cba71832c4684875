"""What a language's mutator provides, and how a file's language is chosen."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Protocol

# Each language's module, with the suffixes of its files and a pattern for the programs that run it.
LANGUAGES = {
    "python": ((".py",), r"python[\d.]*|pypy3?"),
    "javascript": ((".js", ".mjs", ".cjs"), r"node|nodejs"),
    "shell": ((".sh", ".bash"), r"(ba|da)?sh"),
    "sql": ((".sql",), r"sqlite3?|psql|mysql|duckdb"),
    "c": ((".c", ".h"), r"tcc"),
}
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


def run_by(program: str) -> str | None:
    """Return the language that a program, such as `/usr/bin/python3`, runs."""
    name = program.rpartition("/")[2]
    return next((language for language, (_, programs) in LANGUAGES.items() if re.fullmatch(programs, name)), None)


def language_in(path: str, text: str) -> str | None:
    """Return a file's language by its shebang or else its suffix, or None if it has no mutator."""
    words = text.partition("\n")[0][2:].split() if text.startswith("#!") else []
    by_suffix = (name for name, (suffixes, _) in LANGUAGES.items() if PurePosixPath(path).suffix in suffixes)
    return next(filter(None, map(run_by, words)), None) or next(by_suffix, None)


def mutator_for(language: str) -> Mutator:
    """Import a language's mutator. Parsers are slow to import, so none is loaded before it is needed."""
    mutator: Mutator = import_module(f"gradeproof.search.mutators.{language}").MUTATOR
    return mutator
