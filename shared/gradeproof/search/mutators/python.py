"""Makes the mutants of one Python file. Each changes one node, and keeps the rest of the file byte for byte."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from gradeproof.formats.oracle import Source
from gradeproof.search.mutators.python_operators import OPERATORS

LINE = re.compile(r".*?(?:\r\n|\r|\n)|.+", re.DOTALL)
# Nodes that are not mutated, since a change there seldom alters an answer: types, imports, the text of errors.
SKIPPED = (cst.Annotation, cst.Import, cst.ImportFrom, cst.Assert, cst.Decorator, cst.ConcatenatedString)
LONGEST_CONTEXT = 2000  # characters


class Mutation(NamedTuple):
    """One change to a source file: `code` replaces the characters from `start` to `end`."""

    name: str
    operator: str
    source: Source
    start: int
    end: int
    code: str
    diff: str

    @property
    def text(self) -> str:
        return self.source.text[: self.start] + self.code + self.source.text[self.end :]


class _Sites(cst.CSTVisitor):
    """Lists the possible changes, each with its context: the largest short statement or expression around it."""

    def __init__(self, span: Callable[[cst.CSTNode], tuple[int, int]]) -> None:
        self.changes: list[tuple[str, cst.CSTNode, cst.CSTNode, cst.CSTNode]] = []
        self._span = span
        self._statements: set[int] = set()
        self._context: cst.CSTNode | None = None

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, SKIPPED) or (isinstance(node, cst.Expr) and isinstance(node.value, cst.BaseString)):
            return False
        if isinstance(node, cst.Expr):
            self._statements.add(id(node.value))
        if not self._context and isinstance(node, cst.BaseSmallStatement | cst.BaseExpression):
            start, end = self._span(node)
            self._context = node if end - start <= LONGEST_CONTEXT else None
        for operator in OPERATORS:
            for new in operator(node):
                # Replacing a statement `f(x)` by `x` is the same as dropping its statement.
                if id(node) not in self._statements or isinstance(new, cst.Call):
                    self.changes.append((operator.__name__, node, new, self._context or node))
        if isinstance(node, cst.If | cst.CompIf | cst.While):
            values = ["False"] if isinstance(node, cst.While) else ["True", "False"]
            self.changes += [("condition", node.test, cst.Name(value), self._context or node.test) for value in values]
        return not isinstance(node, cst.Raise)

    def on_leave(self, original_node: cst.CSTNode) -> None:
        if original_node is self._context:
            self._context = None


def mutants_of(source: Source) -> Iterator[Mutation]:
    """Yield a file's mutants, except those that do not parse or that repeat another. Invalid Python has none.

    Only the context of each change is parsed again, so the time is linear in the file's size.
    """
    text = source.text
    try:
        wrapper = MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
        positions = wrapper.resolve(PositionProvider)
        starts = list(accumulate(map(len, LINE.findall(text)), initial=0))

        def span(node: cst.CSTNode) -> tuple[int, int]:
            first, last = positions[node].start, positions[node].end
            return starts[first.line - 1] + first.column, starts[last.line - 1] + last.column

        wrapper.module.visit(sites := _Sites(span))
    except (cst.ParserSyntaxError, RecursionError):
        return
    seen: dict[cst.CSTNode, set[int | None]] = {}
    counts = Counter[int]()
    for operator, old, new, context in sites.changes:
        first, last = positions[old].start.line, positions[old].end.line
        if first < source.first_line:
            continue
        (start, end), (left, right) = span(old), span(context)
        code = _code(wrapper.module, old, new)
        if context not in seen:
            seen[context] = {None, _shape(context, text[left:right])}
        if (shape := _shape(context, text[left:start] + code + text[end:right])) not in seen[context]:
            seen[context].add(shape)
            before = text[max(starts[first - 1], start - LONGEST_CONTEXT) : start]
            after = text[end : min(starts[last], end + LONGEST_CONTEXT)]
            line, diff = _diff(source.path, first, before + text[start:end] + after, before + code + after)
            counts[line] += 1
            name = f"{source.path.rpartition('/')[2]}:{line}.{counts[line]}"
            yield Mutation(name, operator, source, start, end, code, diff)


def _code(module: cst.Module, old: cst.CSTNode, new: cst.CSTNode) -> str:
    """Return the source of a replacement node. A node's range excludes its parentheses, so shared ones are left out."""
    if getattr(old, "lpar", None) and getattr(new, "lpar", None) == getattr(old, "lpar", None):
        if isinstance(new, cst.Tuple | cst.GeneratorExp):
            return module.code_for_node(new)[1:-1]
        new = new.with_changes(lpar=[], rpar=[])
    if hasattr(new, "semicolon"):
        new = new.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
    return module.code_for_node(new)


def _tree(text: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _shape(context: cst.CSTNode, text: str) -> int | None:
    """Hash the syntax tree of a statement or an expression. Return None if it does not parse."""
    tree = _tree(f"({text}\n)" if isinstance(context, cst.BaseExpression) else text)
    return hash(ast.dump(tree)) if tree else None


def _diff(path: str, first_line: int, before: str, after: str) -> tuple[int, str]:
    """Return the number of the first line that differs, and a diff of the lines that do."""
    old, new = LINE.findall(before), LINE.findall(after)
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    lines = [
        f"{mark}{line.rstrip()}" for mark, all_ in (("-", old), ("+", new)) for line in all_[head : len(all_) - tail]
    ]
    return first_line + head, "\n".join([f"@@ {path}:{first_line + head} @@", *lines])


def _alike(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def constants_of(source: Source) -> list[Any]:
    """Return the numbers and short strings in a file's code, near which its behaviour is likeliest to change."""
    tree = _tree(source.text) or ast.Module([], [])
    notes = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    found = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in notes)
    return [each for each in found if type(each) in (int, float) or (isinstance(each, str | bytes) and len(each) <= 64)]
