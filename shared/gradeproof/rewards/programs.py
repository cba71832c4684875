"""Reads replies that are Python programs."""

import ast
import re
import warnings
from functools import lru_cache

from gradeproof.model.rewards import Row

FENCED = re.compile(r"(?s)```(?:py(?:thon)?3?)?\n(.*?)```")
STATEMENTS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Return
SIGNS = re.compile(r"\b(?:def|class|import|return|print)\b")
WANTED = re.compile(r"\bdef (\w+)\(|\bassert (?:not |set\(|math\.isclose\()?(\w+)\(")


@lru_cache(maxsize=1024)
def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def is_program(text: str) -> bool:
    """Return whether a text is a Python program, or the indented body of a function."""
    tree = SIGNS.search(text) and (parsed(text) or parsed(f"def f():\n{text}"))
    if not tree:
        return False
    nodes = list(ast.walk(tree if parsed(text) else ast.Module(tree.body[0].body, [])))  # type: ignore[attr-defined]
    return any(isinstance(node, STATEMENTS) or (isinstance(node, ast.Name) and node.id == "print") for node in nodes)


def code_in(text: str) -> str:
    """Return the last block of Python in a text, or else the text."""
    return blocks[-1] if (blocks := FENCED.findall(text)) else text


def program_of(row: Row) -> tuple[str, str] | None:
    """Return the start of a row's program that its prompt gives, and the rest, which is its solution."""
    code = code_in(row.answer or "")
    if not is_program(code):
        return None
    return ("", code) if parsed(code) else (row.prompt, code) if parsed(row.prompt + code) else None


def reply_with(row: Row, code: str) -> str:
    """Return the reply that has this code in place of the row's solution."""
    answer = row.answer or ""
    return row.reply(answer.replace(code_in(answer), code if code.endswith("\n") else f"{code}\n") if answer else code)


def functions_in(solution: str, texts: str) -> tuple[str, ...]:
    """Return the functions and classes that a solution defines or, with none, that a row's texts define or test."""
    if tree := parsed(code_in(solution)) if solution else None:
        return tuple(node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    return tuple(dict.fromkeys(first or second for first, second in WANTED.findall(texts)))[:5]
