"""Recognizes the changes to Python code that plainly cannot alter what it does."""

import ast

import libcst as cst

# Calls that only iterate over their argument, and the type that other calls are known to return.
ITERATING = ("sorted", "set", "list", "tuple", "sum", "min", "max", "frozenset", "join")
RETURNS = {"sorted": "list", "split": "list", "list": "list", "len": "int", "int": "int", "ord": "int", "str": "str"}
LOGGERS = ("logging", "logger", "log", "warnings")


class Canonical(ast.NodeTransformer):
    """Rewrites expressions that mean the same into one form, so that their syntax trees are equal."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        left, operator, right = node.left, type(node.ops[0]), _integer(node.comparators[0])
        modulus = _integer(left.right) if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod) else None
        if len(node.ops) > 1 or not (modulus or _called(left) in ("len", "count")):
            return node
        # The left side is never negative, and a remainder is below its modulus.
        if right == 0:
            node.ops = [{ast.LtE: ast.Eq, ast.Gt: ast.NotEq}.get(operator, operator)()]
        elif modulus and right == modulus - 1:
            node.ops = [{ast.GtE: ast.Eq, ast.Lt: ast.NotEq}.get(operator, operator)()]
        return node

    def visit_Slice(self, node: ast.Slice) -> ast.AST:
        self.generic_visit(node)
        if node.step is None and _integer(node.lower) == 0:
            node.lower = None
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        neutral = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.Pow: 1}
        return node.left if _integer(node.right) == neutral.get(type(node.op), "none") else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if len(node.args) != 1:
            return node
        name, (inner,) = _called(node), node.args
        if name in ITERATING and isinstance(inner, ast.Call) and _called(inner) == "list" and inner.args:
            node.args = inner.args
        returned = "list" if isinstance(inner, ast.List | ast.ListComp) else RETURNS.get(_called(inner))
        return inner if name == returned and not node.keywords else node


def _integer(node: ast.AST | None) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def is_plumbing(node: cst.CSTNode) -> bool:
    """Return whether a node is a line of logging, or the test for `__main__`."""
    if isinstance(node, cst.Comparison):
        return isinstance(node.left, cst.Name) and node.left.value == "__name__"
    if not (isinstance(node, cst.Expr) and isinstance(call := node.value, cst.Call)):
        return False
    owner = call.func.value if isinstance(call.func, cst.Attribute) else None
    level = call.func.attr.value if isinstance(call.func, cst.Attribute) else ""
    logs = isinstance(owner, cst.Name) and owner.value in LOGGERS and level in ("debug", "info", "warn", "warning")
    return logs or any(
        isinstance(each.value, cst.Attribute) and each.value.attr.value == "stderr" for each in call.args
    )


def idle_ending(node: cst.CSTNode) -> cst.CSTNode | None:
    """Return the `return None` that ends a function or the `continue` that ends a loop, which `pass` can replace."""
    if not isinstance(node, cst.FunctionDef | cst.For | cst.While):
        return None
    last: cst.CSTNode = node.body.body[-1]
    last = last.body[-1] if isinstance(last, cst.SimpleStatementLine) else last
    if isinstance(node, cst.FunctionDef):
        is_none = isinstance(last, cst.Return) and (last.value is None or last.value.deep_equals(cst.Name("None")))
        return last if is_none else None
    return last if isinstance(last, cst.Continue) else None


def tie_is_idle(node: cst.CSTNode) -> bool:
    """Return whether a node is `if a < b: a = b` or `a if a < b else b`, in which `<=` does the same."""
    if not isinstance(node, cst.If | cst.IfExp) or not isinstance(test := node.test, cst.Comparison):
        return False
    if isinstance(node, cst.IfExp):
        pair = [node.body, node.orelse]
    else:
        lines = node.body.body
        only = lines[0].body if isinstance(lines[0], cst.SimpleStatementLine) and len(lines) == 1 else lines
        if node.orelse or len(only) > 1 or not isinstance(only[0], cst.Assign):
            return False
        pair = [only[0].targets[0].target, only[0].value]
    sides = (test.left, test.comparisons[0].comparator)
    return any(all(a.deep_equals(b) for a, b in zip(sides, way, strict=True)) for way in (pair, pair[::-1]))
