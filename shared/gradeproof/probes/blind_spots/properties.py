"""The properties that a value may have. One that all the tests' values have is taken for an invariant.

Each is named by words that complete "in every input of the tests, argument 1 ...".
"""

import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

Properties = dict[str, Callable[[Any], object]]
BRACKETS = {"(": ")", "[": "]", "{": "}", "<": ">"}


def _is_prime(number: float) -> bool:
    return number > 1 and all(number % factor for factor in range(2, min(math.isqrt(int(number)), 1000) + 1))


def _is_distinct(items: Any) -> bool:
    return len(set(map(repr, items))) == len(items)


def _flat(items: Any) -> Iterator[Any]:
    for item in items:
        yield from _flat(item) if isinstance(item, list | tuple) else (item,)


def _is_balanced(text: str) -> bool:
    for opening, closing in BRACKETS.items():
        depth = 0
        for character in text:
            if (depth := depth + (character == opening) - (character == closing)) < 0:
                return False
        if depth:
            return False
    return True


def _is_range(items: list[Any]) -> bool:
    return sorted(items) in (list(range(len(items))), list(range(1, len(items) + 1)))


def _descents(items: Any) -> int:
    return sum(a > b for a, b in pairwise(items))


NUMBER: Properties = {
    "is finite": math.isfinite,
    "is not negative": lambda x: x >= 0,
    "is not positive": lambda x: x <= 0,
    "is not zero": lambda x: x != 0,
    "is at least 1": lambda x: x >= 1,
    "is at least 2": lambda x: x >= 2,
    "is whole": lambda x: x % 1 == 0,
    "is even": lambda x: x % 2 == 0,
    "is odd": lambda x: x % 2 == 1,
    "is prime": _is_prime,
    "is composite": lambda x: x > 3 and x % 1 == 0 and not _is_prime(x),
}
SIZED: Properties = {
    "is not empty": len,
    "has a length of at least 2": lambda x: len(x) >= 2,
}
SEQUENCE: Properties = {
    "is in ascending order": lambda x: not _descents(x),
    "is in descending order": lambda x: not _descents(x[::-1]),
    "has no item twice": _is_distinct,
    "has no value twice": lambda x: _is_distinct([*_flat(x)]),
    "has items that are not all equal": lambda x: len(x) < 2 or any(item != x[0] for item in x),
    "is a permutation": lambda x: _is_range([*_flat(x)]),
    "has rows of one length": lambda x: len({len(row) for row in x if not isinstance(row, str)}) == 1 or not x,
    "is square": lambda x: all(len(row) == len(x) for row in x),
    "starts with the count of the rest": lambda x: int(x[0]) == len(x) - 1,
    "has a prime": lambda x: any(map(_is_prime, x)),
    "has an even number": lambda x: any(item % 2 == 0 for item in x),
    "has an odd number": lambda x: any(item % 2 == 1 for item in x),
    "has a positive number": lambda x: max(x) > 0,
}
TEXT: Properties = {
    "has balanced brackets": _is_balanced,
    "has no number with a leading zero": lambda x: not re.search(r"(?<![\d.])0\d", x),
    "has a letter": lambda x: not x or any(map(str.isalpha, x)),
    "is a number": lambda x: math.isfinite(float(x.replace(",", "."))),
}
# Between two measures of one input, such as an argument and the length of another.
RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "equals": lambda a, b: a == b,
    "is one more than": lambda a, b: a == b + 1,
    "is one less than": lambda a, b: a == b - 1,
    "is at most": lambda a, b: a <= b,
    "is at least": lambda a, b: a >= b,
    "is less than": lambda a, b: a < b,
    "is more than": lambda a, b: a > b,
}


def has(test: Callable[..., object], *values: Any) -> bool:
    """Return whether values have a property. They do not if it makes no sense for them."""
    try:
        return bool(test(*values))
    except (TypeError, ValueError, LookupError, ArithmeticError):
        return False
