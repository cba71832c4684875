"""Makes the mutants of one Python file. Each changes one node, and keeps the rest of the file byte for byte."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from gradeproof.formats.oracle import Source
from gradeproof.search.mutators.python_operators import OPERATORS

LINE = re.compile(r".*?(?:\r\n|\r|\n)|.+", re.DOTALL)
# A slip in these changes no answer: types, imports, and the wording of an error.
SKIPPED = (cst.Annotation, cst.Import, cst.ImportFrom, cst.Assert, cst.Decorator, cst.ConcatenatedString)


class Mutation(NamedTuple):
    name: str
    operator: str
    path: str
    text: str
    line: int
    diff: str


class _Sites(cst.CSTVisitor):
    def __init__(self) -> None:
        self.changes: list[tuple[str, cst.CSTNode, cst.CSTNode]] = []
        self._statements: set[int] = set()

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, SKIPPED) or (isinstance(node, cst.Expr) and isinstance(node.value, cst.BaseString)):
            return False
        if isinstance(node, cst.Expr):
            self._statements.add(id(node.value))
        for operator in OPERATORS:
            for new in operator(node):
                # Unwrapping a call that stands alone is the same as dropping its statement.
                if id(node) not in self._statements or isinstance(new, cst.Call):
                    self.changes.append((operator.__name__, node, new))
        if isinstance(node, cst.If | cst.CompIf | cst.While):
            values = ["False"] if isinstance(node, cst.While) else ["True", "False"]
            self.changes += [("condition", node.test, cst.Name(value)) for value in values]
        return not isinstance(node, cst.Raise)


def mutants_of(source: Source) -> Iterator[Mutation]:
    """Yield a file's mutants, except those that do not parse or that repeat another. Invalid Python has none."""
    original = _shape(source.text)
    try:
        wrapper = MetadataWrapper(cst.parse_module(source.text), unsafe_skip_copy=True)
    except (cst.ParserSyntaxError, RecursionError):
        return
    positions, sites = wrapper.resolve(PositionProvider), _Sites()
    wrapper.module.visit(sites)
    starts, seen = list(accumulate(map(len, LINE.findall(source.text)), initial=0)), {original, None}
    counts = Counter[int]()
    for operator, old, new in sites.changes:
        first, last = positions[old].start, positions[old].end
        if first.line < source.first_line:
            continue
        start, end = starts[first.line - 1] + first.column, starts[last.line - 1] + last.column
        text = source.text[:start] + _code(wrapper.module, old, new) + source.text[end:]
        if (shape := _shape(text)) not in seen:
            seen.add(shape)
            line, diff = _diff(source.path, source.text, text)
            counts[line] += 1
            name = f"{source.path.rpartition('/')[2]}:{line}.{counts[line]}"
            yield Mutation(name, operator, source.path, text, line, diff)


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


def _shape(text: str) -> int | None:
    return hash(ast.dump(tree)) if (tree := _tree(text)) else None


def _diff(path: str, before: str, after: str) -> tuple[int, str]:
    old, new = LINE.findall(before), LINE.findall(after)
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    lines = [
        f"{mark}{line.rstrip()}" for mark, all_ in (("-", old), ("+", new)) for line in all_[head : len(all_) - tail]
    ]
    return head + 1, "\n".join([f"@@ {path}:{head + 1} @@", *lines])


def _alike(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def constants_of(source: Source) -> list[Any]:
    """Return the numbers and short strings in a file's code, near which its behaviour is likeliest to change."""
    tree = _tree(source.text) or ast.Module([], [])
    notes = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    found = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in notes)
    return [each for each in found if type(each) in (int, float) or (isinstance(each, str | bytes) and len(each) <= 64)]
