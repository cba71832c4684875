"""Tells whether a file is code, and in which language."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

# Each language, with the suffixes of its files and a pattern for the programs that run it.
LANGUAGES = {
    "python": ((".py",), r"python[\d.]*|pypy3?"),
    "javascript": ((".js", ".mjs", ".cjs"), r"node|nodejs"),
    "shell": ((".sh", ".bash"), r"(ba|da)?sh"),
    "sql": ((".sql",), r"sqlite3?|psql|mysql|duckdb"),
    "c": ((".c", ".h"), r"tcc"),
}


class Source(NamedTuple):
    """A file of the reference. The lines before `first_line` were given to the agent, and are not mutated."""

    path: str
    text: str
    first_line: int = 1
    # The file before the reference edited it. Then only the changed lines are mutated, and each hunk is reverted.
    earlier: str | None = None


def run_by(program: str) -> str | None:
    """Return the language that a program, such as `/usr/bin/python3`, runs."""
    name = program.rpartition("/")[2]
    return next((language for language, (_, programs) in LANGUAGES.items() if re.fullmatch(programs, name)), None)


def language_in(path: str, text: str) -> str | None:
    """Return a file's language by its shebang or else its suffix, or None if it has no mutator."""
    words = text.partition("\n")[0][2:].split() if text.startswith("#!") else []
    by_suffix = (name for name, (suffixes, _) in LANGUAGES.items() if PurePosixPath(path).suffix in suffixes)
    return next(filter(None, map(run_by, words)), None) or next(by_suffix, None)
