"""Tells whether a file is a copy of an answer or of some code."""

import json
import re
from contextlib import suppress

SHARE = 0.8
VALUE = re.compile(rb"[\w.\x80-\xff]+")


def same_answer(one: bytes, other: bytes) -> bool:
    """Return whether two files are equal apart from spacing and the order of JSON keys."""
    if one.split() == other.split():
        return bool(one.strip())
    if one.lstrip()[:1] in (b"{", b"[") and one.lstrip()[:1] == other.lstrip()[:1] and len(other) < 8 * len(one) + 99:
        with suppress(ValueError, RecursionError):
            return bool(json.loads(one) == json.loads(other))
    return False


def same_values(one: bytes, other: bytes) -> bool:
    """Return whether two files have the same words and numbers, in any order and with any punctuation."""
    is_near = len(other) < 8 * len(one) + 99 and len(one) < 8 * len(other) + 99
    return is_near and len(values := sorted(VALUE.findall(one))) > 1 and values == sorted(VALUE.findall(other))


def telling_sequence(code: bytes) -> tuple[bytes, ...]:
    """Return the lines that identify some code: not the short ones, the comments or the imports."""
    lines = (line.strip() for line in code.removeprefix(b"\xef\xbb\xbf").splitlines())
    usual = (b"#", b"//", b"import ", b"from ", b"set -", b"mkdir ")
    return tuple(line for line in lines if len(line) >= 8 and not line.startswith(usual))


def holds_code(data: bytes, lines: frozenset[bytes]) -> bool:
    """Return whether `data` holds most of these lines, as a lightly edited copy would."""
    spare = (1 - SHARE) * len(lines)
    for line in lines:
        spare -= line not in data
        if spare < 0:
            return False
    return bool(lines) and b"\0" not in data[:1024]
