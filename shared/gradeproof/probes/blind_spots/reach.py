"""Finds out on which inputs a mutant can be wrong at all, by running the reference with a probe at each mutated place.

A probe reports that its place was reached and, if both can be evaluated safely, that the mutant's value differs there.
That only steers the search: a witness always comes from running the mutant itself.
"""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from gradeproof.code.mutators import Mutation
from gradeproof.code.mutators.language import LINE
from gradeproof.util.paths import observer_source

# Calls that change nothing, so that making them twice is safe.
PURE_FUNCTIONS = ("len", "abs", "int", "float", "str", "bool", "round", "isinstance", "type", "ord", "chr", "divmod")
PURE_METHODS = re.compile(r"get|count|r?find|r?index|[lr]?strip|r?split|lower|upper|(starts|ends)with|is[a-z]+")
IMPURE = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom, ast.Lambda, ast.Starred, ast.comprehension, ast.Store)
REPORT = re.compile(r"<gp (started|reached|differs) (\d+)>")


class Reach(NamedTuple):
    """The mutants whose place one input reached, and those of them that may behave differently on it."""

    reached: frozenset[int]
    differs: frozenset[int]


def reach_in(printed: str) -> Reach | None:
    """Read what the probes printed on standard error. Return None if any of it may have been cut off."""
    reports = defaultdict(set)
    for what, number in REPORT.findall(printed):
        reports[what].add(int(number))
    reached = reports["reached"] | reports["differs"]
    return Reach(frozenset(reached), frozenset(reports["differs"])) if reports["started"] else None


def with_probes(text: str, mutations: Mapping[int, Mutation]) -> tuple[str, set[int]] | None:
    """Return Python source with a probe for each of its mutations that can have one, and their numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            probes = _Probes(text, tree, mutations)
            tree = probes.visit(tree)
            is_head = (isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)
            start = max((number for number, found in enumerate(is_head, 1) if found), default=0)
            tree.body[start:start] = ast.parse(observer_source("native/reach.py")).body[1:]  # without its docstring
            return ast.unparse(tree), probes.numbers
    except (SyntaxError, ValueError, RecursionError):
        return None


class _Probes(ast.NodeTransformer):
    def __init__(self, text: str, tree: ast.Module, mutations: Mapping[int, Mutation]) -> None:
        self._lines = LINE.findall(text)
        self._starts = list(accumulate(map(len, self._lines), initial=0))
        self._compared = defaultdict[ast.AST, dict[int, str]](dict)
        self._reached = defaultdict[ast.AST, list[int]](list)
        self._tests = {node.test for node in ast.walk(tree) if isinstance(node, ast.If | ast.While | ast.IfExp)}
        self.numbers = set[int]()
        for number, mutation in mutations.items():
            around = list(self._around(tree, mutation))
            if statement := next((node for node in reversed(around) if isinstance(node, ast.stmt)), None):
                self.numbers.add(number)
                for node in around[around.index(statement) + 1 :]:
                    start, end = self._span(node)
                    changed = f"({text[start : mutation.start]}{mutation.code}{text[mutation.end : end]}\n)"
                    if _is_pure(node) and _is_pure_text(changed):
                        self._compared[node][number] = changed
                        break
                else:
                    self._reached[statement].append(number)

    def _span(self, node: Any) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:
            return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode(errors="ignore"))

        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)

    def _around(self, parent: ast.AST, mutation: Mutation) -> Iterator[ast.AST]:
        """Yield the statements and expressions that hold a mutation, from the outermost."""
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.stmt | ast.expr):
                start, end = self._span(node)
                if start <= mutation.start and mutation.end <= end:
                    yield node
                    yield from () if isinstance(node, ast.JoinedStr) else self._around(node, mutation)
            elif not isinstance(node, ast.pattern):
                yield from self._around(node, mutation)

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        if mutants := self._compared.get(node):
            table = ", ".join(f"{number}: lambda: {code}" for number, code in mutants.items())
            return ast.parse(
                f"_gp_compare(({ast.unparse(node)}), {node in self._tests}, {{{table}}})", mode="eval"
            ).body
        if numbers := self._reached.get(node):
            return [*ast.parse("\n".join(f"_gp_say(b'differs', {number})" for number in numbers)).body, node]
        return node


def _is_pure_text(expression: str) -> bool:
    try:
        return _is_pure(ast.parse(expression, mode="eval").body)
    except SyntaxError:
        return False


def _is_pure(expression: ast.AST) -> bool:
    for node in ast.walk(expression):
        if isinstance(node, (*IMPURE, ast.Del)):
            return False
        if isinstance(node, ast.Call):
            name, method = getattr(node.func, "id", ""), getattr(node.func, "attr", "")
            if not (
                name in PURE_FUNCTIONS or PURE_METHODS.fullmatch(method) or (name in ("min", "max") and node.args[1:])
            ):
                return False
    # A slice is no value outside its brackets.
    parts = expression.elts if isinstance(expression, ast.Tuple) else [expression]
    return not any(isinstance(part, ast.Slice) for part in parts)
