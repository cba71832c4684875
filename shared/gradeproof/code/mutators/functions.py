"""Finds the functions and methods that a file defines, and gives each a body that only fails."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from gradeproof.code.languages import Source
from gradeproof.code.mutators.source import language_of

FAILING = {"javascript": '{ throw new Error("not implemented"); }', "shell": "{ exit 1; }"}
FAILS_AT_ONCE = {"javascript": r"\{\s*throw\b", "shell": r"\{\s*(exit|return) [1-9]"}


class Gutted(NamedTuple):
    name: str
    failed_before: bool  # it already began by failing
    text: str  # of the whole file, in which that function fails at once


def gutted(source: Source) -> Iterator[Gutted]:
    """Yield each function of a Python, JavaScript or shell file, with the file in which it does not work."""
    if (language := language_of(source)) == "python":
        yield from _in_python(source.text)
    elif language in FAILING:
        yield from _in_tree(source.text, language)


def _in_python(text: str) -> Iterator[Gutted]:
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            return
    lines = text.encode().splitlines(keepends=True)  # The tree counts columns in bytes.
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
        first, last = node.body[0], node.body[-1]
        if not getattr(first, "decorator_list", None):
            before = b"".join(lines[: first.lineno - 1]) + lines[first.lineno - 1][: first.col_offset]
            changed = before + b"raise NotImplementedError\n" + b"".join(lines[last.end_lineno :])
            code = node.body if ast.get_docstring(node) is None else node.body[1:]
            yield Gutted(node.name, bool(code) and isinstance(code[0], ast.Raise), changed.decode())


def _in_tree(text: str, language: str) -> Iterator[Gutted]:
    from gradeproof.code.mutators import javascript, shell
    from gradeproof.code.mutators.grammar import text_of

    grammar = javascript.MUTATOR if language == "javascript" else shell.GRAMMAR
    for node in grammar.nodes(grammar.parse(text), text):
        if not ("function" in node.type or node.type == "method_definition") or not node.parent:
            continue
        # A function with no name of its own has that of the variable or the property that holds it.
        names = (node.child_by_field_name("name"), *map(node.parent.child_by_field_name, ("name", "key", "left")))
        if (name := next(filter(None, names), None)) and (body := node.child_by_field_name("body")):
            changed = text[: body.start_byte] + FAILING[language] + text[body.end_byte :]
            failed_before = bool(re.match(FAILS_AT_ONCE[language], text_of(body, text)))
            yield Gutted(text_of(name, text).rpartition(".")[2], failed_before, changed)
