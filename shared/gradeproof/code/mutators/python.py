"""Lists the changes that can be made to Python code, with libcst."""

import ast
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from gradeproof.code.mutators.language import LINE, LONGEST_CONSTANT, Edit, python_tree
from gradeproof.code.mutators.python_equivalents import Canonical, idle_ending, is_plumbing, tie_is_idle
from gradeproof.code.mutators.python_operators import OPERATORS

# Nodes that are not mutated, since a change there seldom alters an answer: types, imports, the text of errors.
SKIPPED = (cst.Annotation, cst.Import, cst.ImportFrom, cst.Assert, cst.Decorator, cst.ConcatenatedString)
LONGEST_CONTEXT = 2000  # characters
TIES = ({cst.LessThan, cst.LessThanEqual}, {cst.GreaterThan, cst.GreaterThanEqual})


class _Sites(cst.CSTVisitor):
    """Lists the possible changes, each with its context: the largest short statement or expression around it."""

    def __init__(self, span: Callable[[cst.CSTNode], tuple[int, int]]) -> None:
        self.changes: list[tuple[str, cst.CSTNode, cst.CSTNode, cst.CSTNode]] = []
        self._span = span
        self._statements: set[int] = set()
        self._idle: set[cst.CSTNode | None] = set()
        self._context: cst.CSTNode | None = None

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, SKIPPED) or (isinstance(node, cst.Expr) and isinstance(node.value, cst.BaseString)):
            return False
        if is_plumbing(node):
            return False
        self._idle.add(node.test if isinstance(node, cst.If | cst.IfExp) and tie_is_idle(node) else idle_ending(node))
        if isinstance(node, cst.Expr):
            self._statements.add(id(node.value))
        if not self._context and isinstance(node, cst.BaseSmallStatement | cst.BaseExpression):
            start, end = self._span(node)
            self._context = node if end - start <= LONGEST_CONTEXT else None
        for operator in OPERATORS:
            for new in operator(node):
                if node in self._idle and _changes_nothing(node, new):
                    continue
                # Replacing a statement `f(x)` by `x` is the same as dropping its statement.
                if id(node) not in self._statements or isinstance(new, cst.Call):
                    self.changes.append((operator.__name__, node, new, self._context or node))
        if isinstance(node, cst.If | cst.CompIf | cst.While) and not is_plumbing(node.test):
            values = ["False"] if isinstance(node, cst.While) else ["True", "False"]
            self.changes += [("condition", node.test, cst.Name(value), self._context or node.test) for value in values]
        if isinstance(node, cst.For | cst.CompFor) and isinstance(node.iter, cst.Name):  # A round is left out.
            shorter = (cst.parse_expression(f"{node.iter.value}[{cut}]") for cut in ("1:", ":-1"))
            self.changes += [("loop", node.iter, items, self._context or node.iter) for items in shorter]
        return not isinstance(node, cst.Raise)

    def on_leave(self, original_node: cst.CSTNode) -> None:
        if original_node is self._context:
            self._context = None


def _changes_nothing(idle: cst.CSTNode, new: cst.CSTNode) -> bool:
    if isinstance(idle, cst.Comparison) and isinstance(new, cst.Comparison):
        return {type(node.comparisons[0].operator) for node in (idle, new)} in TIES
    return isinstance(new, cst.Pass)


class Python:
    def edits(self, text: str) -> Iterator[Edit]:
        """Yield the changes. Only the context of each is parsed again, so the time is linear in the text's size."""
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
        for operator, old, new, context in sites.changes:
            (start, end), (left, right) = span(old), span(context)
            code = _code(wrapper.module, old, new)
            if context not in seen:
                seen[context] = {None, _shape(context, text[left:right])}
            if (shape := _shape(context, text[left:start] + code + text[end:right])) not in seen[context]:
                seen[context].add(shape)
                yield Edit(operator, start, end, code)

    def constants(self, text: str) -> list[Any]:
        nodes = ast.walk(_without_notes(text) or ast.Module([], []))
        found = (node.value for node in nodes if isinstance(node, ast.Constant))
        return [
            value
            for value in found
            if type(value) in (int, float) or (isinstance(value, str | bytes) and len(value) <= LONGEST_CONSTANT)
        ]

    def shape(self, text: str) -> object | None:
        tree = _without_notes(text)
        return ast.dump(tree) if tree else None


def _without_notes(text: str) -> ast.Module | None:
    """Parse a text, and drop its docstrings."""
    tree = python_tree(text)
    for node in ast.walk(tree) if tree else ():
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [node for node in body if not (isinstance(node, ast.Expr) and type(node.value) is ast.Constant)]
    return tree


def _code(module: cst.Module, old: cst.CSTNode, new: cst.CSTNode) -> str:
    """Return the source of a replacement node. A node's range excludes its parentheses, so shared ones are left out."""
    if getattr(old, "lpar", None) and getattr(new, "lpar", None) == getattr(old, "lpar", None):
        if isinstance(new, cst.Tuple | cst.GeneratorExp):
            return module.code_for_node(new)[1:-1]
        new = new.with_changes(lpar=[], rpar=[])
    if hasattr(new, "semicolon"):
        new = new.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)
    return module.code_for_node(new)


def _shape(context: cst.CSTNode, text: str) -> int | None:
    """Hash the syntax tree of a statement or an expression. Return None if it does not parse."""
    tree = python_tree(f"({text}\n)" if isinstance(context, cst.BaseExpression) else text)
    try:
        return hash(ast.dump(Canonical().visit(tree))) if tree else None
    except RecursionError:
        return None


MUTATOR = Python()
