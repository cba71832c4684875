"""Converts between the numbers of a library's own documents and `Number`s."""

import math
from typing import Any

from gradeproof.documents.edits import Number


def wrapped(value: Any) -> Any:
    """Return a document with its numbers as Numbers. Dates, bytes and the like stay as they are."""
    if isinstance(value, dict):
        return {key: wrapped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(wrapped, value))
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return Number(repr(value)) if is_number else value


def unwrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: unwrapped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(unwrapped, value))
    return (int(value) if value.is_whole else float(value)) if isinstance(value, Number) else value
