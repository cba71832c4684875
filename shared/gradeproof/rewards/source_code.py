"""Reads hints from a reward function's source: its strings, and the scores that it returns."""

import ast
import textwrap
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple


class Returns(NamedTuple):
    """The scores that are written out in a function's source."""

    highest: float | None = None
    added: float = 0  # the sum of what it adds to a total with +=
    complete: bool = False  # it returns nothing but such scores, and more than one
    written: frozenset[float] = frozenset()


@lru_cache(maxsize=256)
def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(textwrap.dedent(source))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def strings_in(source: str) -> list[str]:
    """Return the string constants of some source, without its docstrings."""
    nodes = list(ast.walk(_parsed(source)))
    documentation = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and id(node) not in documentation)
    return list(dict.fromkeys(each for each in constants if isinstance(each, str) and each.strip()))


def names_used(function_source: str) -> set[str] | None:
    """Return the names that a function's body reads, and each attribute of one as NAME.ATTRIBUTE. None: unknown."""
    function = next(iter(_parsed(function_source).body), None)
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    nodes = [node for line in function.body for node in ast.walk(line)]
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    dotted = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name))
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="getattr"), args=[ast.Name(id=holder), ast.Constant(value=name), *_]):
                names.add(f"{holder}.{name!s}")
    return None if "locals" in names else names | set(map(ast.unparse, dotted))


def sought_in(source: str) -> list[str]:
    """Return the strings that some source looks for with `in`."""
    tests = (node for node in ast.walk(_parsed(source)) if isinstance(node, ast.Compare))
    found = (node.left for node in tests if isinstance(node.ops[0], ast.In | ast.NotIn))
    return [node.value for node in found if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def imports_in(source: str) -> set[str]:
    """Return each part of the names that some source imports."""
    nodes = list(ast.walk(_parsed(source)))
    names = [node.name for node in nodes if isinstance(node, ast.alias) and node.name != "*"]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {part for name in names for part in name.split(".")}


def returns_of(function_source: str, module_source: str) -> Returns:
    function = next(iter(_parsed(function_source).body), None)
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return Returns()
    names: dict[str, ast.expr] = {}
    for line in _parsed(module_source).body:
        if isinstance(line, ast.Assign) and isinstance(line.targets[0], ast.Name):
            names[line.targets[0].id] = line.value
    names |= zip((each.arg for each in function.args.args[::-1]), function.args.defaults[::-1], strict=False)
    nodes = list(_own_nodes(function))
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.pop(node.id, None)
    returned = [node.value for node in nodes if isinstance(node, ast.Return) and node.value]
    lists = {each.id for each in returned if isinstance(each, ast.Name)}
    for node in nodes:
        if isinstance(node, ast.Call) and node.args and ast.unparse(node.func).removesuffix(".append") in lists:
            returned.append(node.args[0])
    values = [value for each in returned for value in _values(each, names)]
    numbers = {value for value in values if value is not None}
    steps = (node.value for node in nodes if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add))
    added = sum(max(0, *(value or 0 for value in _values(step, names))) for step in steps)
    return Returns(max(numbers, default=None), added, None not in values and len(numbers) > 1, frozenset(numbers))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            yield child
            yield from _own_nodes(child)


def _values(node: ast.expr, names: dict[str, ast.expr]) -> list[float | None]:
    """Return each number that an expression can give, with None for whatever it computes."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return [float(value)]
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return [-float(value)]
        case ast.Name(id=name) if name in names:
            return _values(names[name], {})
        case ast.IfExp():
            return _values(node.body, names) + _values(node.orelse, names)
        case ast.ListComp(elt=inner) | ast.Tuple(elts=[inner, *_]):
            return _values(inner, names)
        case ast.Dict():
            for key, inner in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and key.value in ("score", "reward"):
                    return _values(inner, names)
    return [None]
