"""Tells whether two written answers are the same, as far as that can be known without their task."""

import re
from fractions import Fraction
from functools import lru_cache

NUMBER = re.compile(
    r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d{1,60})(?:\.\d{0,60})?|\.\d{1,60})(?:[eE][-+]?\d{1,3})?", re.ASCII
)
FRACTION = re.compile(r"(-?\d{1,60})\s*/\s*([1-9]\d{0,60})|(-?)\\[dt]?frac\{(\d{1,60})\}\{([1-9]\d{0,60})\}", re.ASCII)
TOKEN = re.compile(rf"{NUMBER.pattern}|[^\W\d_]+")
NOTHING = "(no answer)"
SYNONYMS = {
    **dict.fromkeys(("yes", "y", "true", "t"), "1"),
    **dict.fromkeys(("no", "n", "false", "f"), "0"),
    **dict.fromkeys(("", "none", "null", "n/a", "na", "nan", "unknown", "unanswerable", "no answer", "[]"), NOTHING),
    **dict.fromkeys(("impossible", "no solution", "undefined", "i don't know", "cannot be determined"), NOTHING),
}


@lru_cache(maxsize=4096)
def number_in(text: str) -> Fraction | None:
    """Return the value of a text that is one number or one fraction, and nothing else."""
    text = text.strip().strip("$")
    if NUMBER.fullmatch(text):
        return Fraction(text.replace(",", ""))
    if found := FRACTION.fullmatch(text):
        return Fraction(int(found[1] or found[3] + found[4]), int(found[2] or found[5]))
    return None


@lru_cache(maxsize=4096)
def key_of(answer: str) -> str:
    """Return a text that is equal for answers which differ only in spacing, case or the way a number is written."""
    text = " ".join(answer.casefold().split()).rstrip(".!")
    value = number_in(text)
    return SYNONYMS.get(text, text) if value is None else str(value)


@lru_cache(maxsize=4096)
def tokens_of(answer: str) -> tuple[str, ...]:
    """Return the keys of an answer's words and numbers, sorted."""
    return tuple(sorted(map(key_of, TOKEN.findall(answer))))


@lru_cache(maxsize=4096)
def is_same(one: str, other: str) -> bool:
    """Return whether two answers are equal, or differ only in their order and punctuation."""
    return key_of(one) == key_of(other) or (bool(tokens_of(one)) and tokens_of(one) == tokens_of(other))
