"""Tells whether a file is code, and in which language."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple


class Language(NamedTuple):
    suffixes: tuple[str, ...]
    is_script: bool  # a file of it runs as a program just as it is
    programs: str | None = None  # a pattern for the programs that run it. Only a language with a mutator has one.


LANGUAGES = {
    "python": Language((".py",), True, r"python[\d.]*|pypy3?"),
    "javascript": Language((".js", ".mjs", ".cjs"), True, r"node|nodejs"),
    "shell": Language((".sh", ".bash"), True, r"(a|ba|da|k|z)?sh"),
    "sql": Language((".sql",), False, r"sqlite3?|psql|mysql|duckdb"),
    "c": Language((".c", ".h"), False, r"tcc"),
    "typescript": Language((".ts",), True),
    "ruby": Language((".rb",), True),
    "perl": Language((".pl",), True),
    "r": Language((".R",), True),
    "bats": Language((".bats",), True),
    "c++": Language((".cpp",), False),
    "go": Language((".go",), False),
    "rust": Language((".rs",), False),
    "java": Language((".java",), False),
}
SCRIPTS = tuple(suffix for language in LANGUAGES.values() if language.is_script for suffix in language.suffixes)
SLASHES = ("javascript", "typescript", "c", "c++", "go", "rust", "java")
SETTINGS = (".conf", ".cfg", ".ini", ".toml", ".yaml", ".yml", ".env", ".service", ".mk", "Makefile", "Dockerfile")
PYTHON_NAME = r"(?m)^(?:async )?(?:def|class) (\w+)|^(\w+) *= *lambda"
JAVASCRIPT_NAME = r"(?m)exports\.(\w+) *=|^(?:export )?(?:async )?(?:function\*?|class|const|let) (\w+)"


class Source(NamedTuple):
    """A file of the reference. The lines before `first_line` were given to the agent, and are not mutated."""

    path: str
    text: str
    first_line: int = 1
    # The file before the reference edited it. Then only the changed lines are mutated, and each hunk is reverted.
    earlier: str | None = None


def run_by(program: str) -> str | None:
    """Return the language that a program, such as `/usr/bin/python3`, runs."""
    known = ((name, language.programs) for name, language in LANGUAGES.items() if language.programs)
    return next((name for name, pattern in known if re.fullmatch(pattern, program.rpartition("/")[2])), None)


def language_of(path: str, data: bytes) -> str | None:
    """Return a file's language by its shebang, or else by its suffix."""
    words = data.partition(b"\n")[0][2:].decode(errors="replace").split() if data.startswith(b"#!") else []
    by_suffix = (name for name, language in LANGUAGES.items() if PurePosixPath(path).suffix in language.suffixes)
    return next(filter(None, map(run_by, words)), None) or next(by_suffix, None)


def language_in(path: str, text: str) -> str | None:
    """Return a text's language if it has a mutator."""
    language = language_of(path, text.encode(errors="replace"))
    return language if language and LANGUAGES[language].programs else None


def comment_mark(path: str, data: bytes) -> bytes | None:
    """Return what starts a comment in a file of code or settings, if that is known."""
    if language := language_of(path, data):
        return b"--" if language == "sql" else b"//" if language in SLASHES else b"#"
    return b"#" if path.endswith(SETTINGS) or (re.search(rb"(?m)^\s*# \w", data) and "." not in path) else None


def is_script(path: str, data: bytes) -> bool:
    """Return whether a file runs as a program just as it is. A query, or a source that is compiled, does not."""
    return path.endswith(SCRIPTS) or data.startswith(b"#!")


def is_code(path: str, data: bytes) -> bool:
    return is_script(path, data) or language_of(path, data) is not None


def names_in(language: str, code: bytes) -> list[str]:
    """Return the names that a Python or JavaScript module defines or exports."""
    found = re.findall(PYTHON_NAME if language == "python" else JAVASCRIPT_NAME, code.decode(errors="replace"))
    return list(dict.fromkeys(first or second for first, second in found))
