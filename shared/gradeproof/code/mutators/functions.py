"""Finds the functions and methods that a file defines, and gives each a body that does nothing."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from gradeproof.code.languages import Source
from gradeproof.code.mutators.language import Edit, python_span, python_tree
from gradeproof.code.mutators.source import language_of

IDLE = {"javascript": "{}", "shell": "{ :; }"}
HOLLOW = {"javascript": r"\{\s*(throw\b|\})", "shell": r"\{\s*((exit|return) [1-9]|(:|true)[;\s]*\})"}


class Function(NamedTuple):
    name: str
    is_hollow: bool  # it already does nothing, or begins by failing
    idle: Edit  # replaces its body


def functions_in(source: Source) -> Iterator[Function]:
    """Yield each function of a Python, JavaScript or shell file."""
    if (language := language_of(source)) == "python":
        yield from _in_python(source.text)
    elif language in IDLE:
        yield from _in_tree(source.text, language)


def _in_python(text: str) -> Iterator[Function]:
    if not (tree := python_tree(text)):
        return
    span = python_span(text)
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
        if not getattr(node.body[0], "decorator_list", None):
            code = node.body if ast.get_docstring(node) is None else node.body[1:]
            is_hollow = not code or isinstance(code[0], ast.Raise) or ast.unparse(code[0]) in ("pass", "...")
            yield Function(node.name, is_hollow, Edit("body", span(node.body[0])[0], span(node.body[-1])[1], "pass"))


def _in_tree(text: str, language: str) -> Iterator[Function]:
    from gradeproof.code.mutators import javascript, shell
    from gradeproof.code.mutators.grammar import replacing, text_of

    grammar = javascript.MUTATOR if language == "javascript" else shell.GRAMMAR
    for node in grammar.nodes(grammar.parse(text), text):
        if not ("function" in node.type or node.type == "method_definition") or not node.parent:
            continue
        # A function with no name of its own has that of the variable or the property that holds it.
        names = (node.child_by_field_name("name"), *map(node.parent.child_by_field_name, ("name", "key", "left")))
        if (name := next(filter(None, names), None)) and (body := node.child_by_field_name("body")):
            is_hollow = bool(re.match(HOLLOW[language], text_of(body, text)))
            yield Function(text_of(name, text).rpartition(".")[2], is_hollow, replacing(body, "body", IDLE[language]))
