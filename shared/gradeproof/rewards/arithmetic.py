"""Finds an arithmetic expression over some numbers that has a given value, as Countdown and the game of 24 ask."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice, permutations
from typing import Any

MOST_NUMBERS, MOST_STEPS = 5, 20_000
Term = tuple[Fraction, str]


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator != 1 or not 0 <= exponent <= 12:
        raise ArithmeticError
    return base**exponent.numerator


OPERATORS: dict[str, Callable[[Fraction, Fraction], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "**": _power,
}
SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


def expression(numbers: Sequence[int], target: int, unusual: str | None = None) -> str | None:
    """Return an expression that uses each number once. With `unusual`, it has that operator among the usual ones."""
    if not 2 <= len(numbers) <= MOST_NUMBERS:
        return None
    signs = (*SIGNS.values(), *filter(None, [unusual]))
    found = islice(_combined([(Fraction(number), str(number)) for number in numbers], signs), MOST_STEPS)
    return next((text[1:-1] for value, text in found if value == target and (unusual or "") in text), None)


def value_of(text: str) -> Fraction | None:
    """Return the value of an expression that has three whole numbers or more, and only the usual operators."""
    if not re.fullmatch(r"[\d\s()+*/-]{5,80}", text) or len(re.findall(r"\d+", text)) < 3:
        return None
    with suppress(SyntaxError, ArithmeticError, KeyError):
        return _value(ast.parse(text.strip(), mode="eval").body)
    return None


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int() as number):
            return Fraction(number)
        case ast.BinOp(left=left, op=sign, right=right):
            return Fraction(OPERATORS[SIGNS[type(sign)]](_value(left), _value(right)))
    raise SyntaxError


def rewritten_with(text: str, sign: str) -> str | None:
    """Return an expression with the same numbers and the same whole value, which has this operator."""
    value = value_of(text)
    is_whole = value is not None and value.denominator == 1
    return expression(list(map(int, re.findall(r"\d+", text))), int(value or 0), sign) if is_whole else None


def _combined(terms: list[Term], signs: Sequence[str]) -> Iterator[Term]:
    if len(terms) == 1:
        yield terms[0]
    for first, second in permutations(range(len(terms)), 2):
        (left, left_text), (right, right_text) = terms[first], terms[second]
        rest = [term for at, term in enumerate(terms) if at not in (first, second)]
        for sign in signs:
            with suppress(ArithmeticError):
                if first < second or sign not in ("+", "*"):
                    term = Fraction(OPERATORS[sign](left, right)), f"({left_text} {sign} {right_text})"
                    yield from _combined([term, *rest], signs)


def puzzle_in(values: Sequence[Any]) -> tuple[list[int], int] | None:
    """Return the numbers and the target, if these values are one list of whole numbers and one whole number."""
    lists = [value for value in values if isinstance(value, list) and value and all(type(n) is int for n in value)]
    targets = [value for value in values if type(value) is int]
    return (lists[0], targets[0]) if len(lists) == 1 and targets else None
