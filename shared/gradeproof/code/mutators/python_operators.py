"""Mutation operators that imitate a programmer's slips. Each yields the nodes that could replace a given node."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import libcst as cst

Changes = Iterator[cst.CSTNode]
COMPARISONS: dict[type, tuple[Any, ...]] = {
    cst.LessThan: (cst.LessThanEqual, cst.GreaterThan, cst.NotEqual),
    cst.LessThanEqual: (cst.LessThan, cst.GreaterThanEqual, cst.Equal),
    cst.GreaterThan: (cst.GreaterThanEqual, cst.LessThan, cst.NotEqual),
    cst.GreaterThanEqual: (cst.GreaterThan, cst.LessThanEqual, cst.Equal),
    cst.Equal: (cst.NotEqual, cst.LessThanEqual, cst.GreaterThanEqual),
    cst.NotEqual: (cst.Equal, cst.LessThan, cst.GreaterThan),
    cst.In: (cst.NotIn,),
    cst.NotIn: (cst.In,),
    cst.Is: (cst.IsNot,),
    cst.IsNot: (cst.Is,),
}
ARITHMETIC: dict[type, tuple[Any, ...]] = {
    cst.Add: (cst.Subtract, cst.Multiply),
    cst.Subtract: (cst.Add,),
    cst.Multiply: (cst.Add, cst.FloorDivide),
    cst.Divide: (cst.FloorDivide, cst.Multiply),
    cst.FloorDivide: (cst.Divide, cst.Multiply, cst.Modulo),
    cst.Modulo: (cst.FloorDivide,),
    cst.Power: (cst.Multiply,),
    cst.BitAnd: (cst.BitOr,),
    cst.BitOr: (cst.BitAnd,),
    cst.BitXor: (cst.BitOr,),
    cst.LeftShift: (cst.RightShift,),
    cst.RightShift: (cst.LeftShift,),
    cst.AddAssign: (cst.SubtractAssign,),
    cst.SubtractAssign: (cst.AddAssign,),
    cst.MultiplyAssign: (cst.AddAssign,),
    cst.DivideAssign: (cst.FloorDivideAssign,),
    cst.FloorDivideAssign: (cst.DivideAssign, cst.ModuloAssign),
    cst.ModuloAssign: (cst.FloorDivideAssign,),
}
_PAIRS = "min max, any all, floor ceil, lower upper, islower isupper, startswith endswith, find rfind, index rindex"
_ONE_WAY = (
    "sorted list, reversed list, set list, round int, int round, sum max, strip lstrip, strip rstrip, lstrip strip, "
    "rstrip strip, partition rpartition, rpartition partition, rsplit split, removeprefix lstrip, removesuffix rstrip, "
    "isdigit isalnum, isalpha isalnum, isalnum isalpha, swapcase lower, extend append, popleft pop"
)
SWAPS = [pair.split()[::way] for pair in _PAIRS.split(", ") for way in (1, -1)]
SWAPS += [pair.split() for pair in _ONE_WAY.split(", ")]
MOST_ITEMS = 12


def comparison(node: cst.CSTNode) -> Changes:
    if isinstance(node, cst.Comparison):
        for index, target in enumerate(node.comparisons):
            is_word = isinstance(target.comparator, cst.SimpleString) and len(target.comparator.evaluated_value) > 1
            # No one mistakes `== "word"` for `<= "word"`.
            for operator in COMPARISONS[type(target.operator)][: 1 if is_word else None]:
                changed = list(node.comparisons)
                changed[index] = target.with_changes(operator=operator())
                yield node.with_changes(comparisons=changed)
        if len(node.comparisons) == 2:
            yield node.with_changes(comparisons=node.comparisons[:1])
            yield node.with_changes(left=node.comparisons[0].comparator, comparisons=node.comparisons[1:])


def arithmetic(node: cst.CSTNode) -> Changes:
    if isinstance(node, cst.BinaryOperation | cst.AugAssign):
        yield from (node.with_changes(operator=operator()) for operator in ARITHMETIC.get(type(node.operator), ()))
    if isinstance(node, cst.BinaryOperation):
        yield node.left
    elif isinstance(node, cst.AugAssign):
        yield cst.Assign([cst.AssignTarget(node.target)], node.value)
    elif isinstance(node, cst.UnaryOperation) and not isinstance(node.operator, cst.Not):
        yield node.expression


def constant(node: cst.CSTNode) -> Changes:
    if isinstance(node, cst.Integer):
        yield from (cst.parse_expression(str(node.evaluated_value + step)) for step in (1, -1))
    elif isinstance(node, cst.Float) and math.isfinite(value := node.evaluated_value):
        others = (value + 1, value * 1.1, value * 0.9) if abs(value) > 0.01 or not value else (value * 1000,)
        yield from (cst.parse_expression(f"{float(f'{other:.6g}')!r}") for other in others)
    elif isinstance(node, cst.Name) and node.value in ("True", "False"):
        yield cst.Name("False" if node.value == "True" else "True")
    elif isinstance(node, cst.SimpleString):
        yield from (cst.SimpleString(_literal(other)) for other in _other_strings(node.evaluated_value))
    elif isinstance(node, cst.List | cst.Set | cst.Dict) and 1 < len(node.elements) <= MOST_ITEMS:
        yield from (node.with_changes(elements=rest) for rest in _all_but_one(node.elements))
    elif isinstance(node, cst.Tuple) and 2 < len(node.elements) <= MOST_ITEMS:
        literal = all(isinstance(each.value, cst.SimpleString | cst.Integer) for each in node.elements)
        yield from (node.with_changes(elements=rest) for rest in _all_but_one(node.elements) if literal)


def _other_strings(text: Any) -> list[Any]:
    if text == "utf-8":  # Python reads its near misses as the same name.
        return ["ascii"]
    if len(text) < 2:
        filler = "x" if isinstance(text, str) else b"x"
        return [filler] if not text else [text[:0], filler]
    # Characters that all differ are likely a set, of which any one may be forgotten.
    indexes = range(len(text)) if len(set(text)) == len(text) <= MOST_ITEMS and _is_set(text) else [len(text) - 1]
    return [text[:index] + text[index + 1 :] for index in indexes]


def _is_set(text: Any) -> bool:
    letters = [each for each in text if isinstance(each, str)]
    runs = sum(a > b for a, b in pairwise(letters))
    return not text.isalpha() or (len(text) >= 5 and runs <= 1)


def _literal(text: str | bytes) -> str:
    literal = repr(text)
    return literal.replace("'", '"') if literal.count("'") == 2 and '"' not in literal else literal


def _all_but_one(items: Any) -> Iterator[list[Any]]:
    for index in range(len(items)):
        *rest, last = (item for other, item in enumerate(items) if other != index)
        yield [*rest, last.with_changes(comma=items[-1].comma)]


def condition(node: cst.CSTNode) -> Changes:
    if isinstance(node, cst.BooleanOperation):
        yield node.with_changes(operator=cst.Or() if isinstance(node.operator, cst.And) else cst.And())
        yield from (node.left, node.right)
    elif isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
        yield node.expression
    elif isinstance(node, cst.IfExp):
        yield from (node.body, node.orelse)


def statement(node: cst.CSTNode) -> Changes:
    if isinstance(node, cst.Expr | cst.Assign | cst.AugAssign | cst.Del | cst.Raise | cst.Return):
        yield cst.Pass()
    elif isinstance(node, cst.Break | cst.Continue):
        yield from (cst.Pass(), cst.Continue() if isinstance(node, cst.Break) else cst.Break())


def call(node: cst.CSTNode) -> Changes:
    if isinstance(node, cst.Subscript) and isinstance(cut := node.slice[0].slice, cst.Slice):
        for bound in ("lower", "upper", "step"):
            if getattr(cut, bound):
                yield node.with_changes(slice=[cst.SubscriptElement(cut.with_changes(**{bound: None}))])
    if not isinstance(node, cst.Call):
        return
    plain = [argument.value for argument in node.args if not argument.keyword and not argument.star]
    if isinstance(node.func, cst.Attribute):
        yield node.func.value
    if isinstance(node.func, cst.Name) and node.func.value == "range" and plain:
        index = min(1, len(plain) - 1)
        for step in (cst.Subtract(), cst.Add()):
            moved = list(node.args)
            moved[index] = moved[index].with_changes(value=cst.BinaryOperation(plain[index], step, cst.Integer("1")))
            yield node.with_changes(args=moved)
        if len(plain) == 1:
            yield node.with_changes(args=[cst.Arg(cst.Integer("1")), *node.args])
    elif len(plain) == 1 and not isinstance(plain[0], cst.GeneratorExp | cst.SimpleString):
        yield plain[0]
    elif isinstance(node.func, cst.Name) and node.func.value in ("min", "max", "round"):
        yield from plain
    if len(node.args) > 1:
        for rest, dropped in zip(_all_but_one(node.args), node.args, strict=True):
            if dropped.keyword:
                yield node.with_changes(args=rest)


def builtin(node: cst.CSTNode) -> Changes:
    if not isinstance(node, cst.Call):
        return
    for old, new in SWAPS:
        if isinstance(node.func, cst.Name) and node.func.value == old:
            yield node.with_changes(func=cst.Name(new))
        elif isinstance(node.func, cst.Attribute) and node.func.attr.value == old:
            yield node.with_changes(func=node.func.with_changes(attr=cst.Name(new)))


OPERATORS = (comparison, arithmetic, constant, condition, statement, call, builtin)
