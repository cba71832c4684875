"""Reads a row's test to learn whether it compares the candidate's answers with values, and how closely."""

import ast
from contextlib import suppress
from dataclasses import dataclass

EXACT = (ast.Eq, ast.Is)
SAME_VALUE = ("tuple", "list", "float", "int", "str", "bool", "repr")
OF_TYPE = ("type", "isinstance", "print")
CLOSE = ("isclose", "allclose", "assert_allclose", "assertAlmostEqual", "assertEqual")


@dataclass
class Comparisons:
    name: str  # what the test calls the candidate
    values: int = 0  # uses that compare with one value
    other: str | None = None  # the first that checks a property, which many answers may have
    by_truth: bool = False
    tolerance: float = 1e-6


def comparisons_in(test: ast.Module) -> Comparisons:
    check = next(node for node in test.body if isinstance(node, ast.FunctionDef) and node.name == "check")
    parents = {child: node for node in ast.walk(test) for child in ast.iter_child_nodes(node)}
    name = next((each.arg for each in (*check.args.posonlyargs, *check.args.args)), "")
    found = Comparisons(name)
    for node in ast.walk(check):
        if isinstance(node, ast.Assert):
            node.msg = None  # What only a message shows is not checked.
    for use in _uses(check, name):
        call = parents[use]
        if not (isinstance(call, ast.Call) and call.func is use and _compared(call, parents, check, found, set())):
            found.other = found.other or ast.unparse(parents.get(call, call))[:120]
    if not found.values:
        found.other = found.other or "it compares no answer"
    return found


def _uses(scope: ast.AST, name: str) -> list[ast.Name]:
    return [n for n in ast.walk(scope) if isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Load)]


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def _compared(
    node: ast.AST, parents: dict[ast.AST, ast.AST], scope: ast.AST, found: Comparisons, names: set[str]
) -> bool:
    """Return whether this answer is only ever compared with one value, and note the tolerance in `found`."""
    parent = parents[node]
    if isinstance(parent, ast.Assign) and isinstance(target := parent.targets[0], ast.Name):
        uses = [] if target.id in names else _uses(scope, target.id)
        return all(_compared(use, parents, scope, found, names | {target.id}) for use in uses)
    if _called(parent) in OF_TYPE or isinstance(parent, ast.FormattedValue | ast.Expr):
        return True
    if _called(parent) in SAME_VALUE and isinstance(parent, ast.Call) and node in parent.args:
        found.by_truth |= _called(parent) == "bool"
        found.tolerance = max(found.tolerance, 1.0 * (_called(parent) == "int"))
        return _compared(parent, parents, scope, found, names)
    if _called(parent) == "round" and isinstance(parent, ast.Call):
        found.tolerance = max(found.tolerance, 10.0 ** -_number(parent.args[1] if parent.args[1:] else None, 0))
        return _compared(parent, parents, scope, found, names)
    if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Sub) and _called(parents[parent]) in ("abs", "fabs"):
        bound = parents[parents[parent]]
        if not (isinstance(bound, ast.Compare) and isinstance(bound.ops[0], ast.Lt | ast.LtE)):
            return False
        found.tolerance = max(found.tolerance, 2 * _number(bound.comparators[0], 1e-3))
    elif _called(parent) in CLOSE and isinstance(parent, ast.Call):
        found.tolerance = max([found.tolerance, *(2 * _number(each.value, 1e-3) for each in parent.keywords)])
    elif isinstance(parent, ast.Assert) or (isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not)):
        found.by_truth = True
    elif not isinstance(parent, ast.Compare) or not _is_exact(parent, parents[parent]):
        return False
    found.values += 1
    return True


def _is_exact(comparison: ast.Compare, around: ast.AST) -> bool:
    one_of_several = isinstance(getattr(around, "op", None), ast.Or | ast.Not)
    return all(isinstance(op, EXACT) for op in comparison.ops) and not one_of_several


def _number(node: ast.expr | None, otherwise: float) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        return max(-100.0, min(100.0, float(ast.literal_eval(node)))) if node else otherwise
    return otherwise
