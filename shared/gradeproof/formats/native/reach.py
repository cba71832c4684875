"""Tells from a grader's source, without running it, whether it could use a file outside its task."""

import ast
import warnings
from collections.abc import Iterator, Set
from pathlib import Path

from gradeproof.formats.contents import CANDIDATES
from gradeproof.formats.reach import words_of
from gradeproof.util.files import walk

# Modules that only compute, once the names below are ruled out.
PURE = {
    *("__future__", "abc", "base64", "bisect", "collections", "copy", "csv", "dataclasses", "datetime", "decimal"),
    *("difflib", "enum", "fractions", "functools", "gradeproof", "hashlib", "heapq", "itertools", "json", "math"),
    *("numpy", "operator", "random", "re", "statistics", "string", "struct", "textwrap", "time", "typing"),
    "unicodedata",
}
OPENING = {
    *("open", "eval", "exec", "__import__", "__file__", "__path__", "__spec__", "__loader__", "__builtins__"),
    *("load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap", "DataSource"),
}


def reach_of(folder: Path) -> Set[str] | None:
    """Return None for a grader that can only compute. For any other, return the words in its files."""
    own = [name for name in walk(folder) if name.partition("/")[0] not in (*CANDIDATES, "reference", "starter")]
    try:
        with warnings.catch_warnings(action="ignore"):
            trees = [ast.parse((folder / name).read_bytes()) for name in own if name.endswith(".py")]
    except (SyntaxError, ValueError, RecursionError):
        return words_of(folder)
    links = any((folder / name).is_symlink() and (folder / name).is_dir() for name in own)
    return words_of(folder) if links or any(any(_ways_out(tree)) for tree in trees) else None


def _ways_out(tree: ast.AST) -> Iterator[bool]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield any(alias.name.partition(".")[0] not in PURE for alias in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module.partition(".")[0] not in PURE
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                yield name in OPENING
