"""Whether one file gives another away."""

import json
from contextlib import suppress

SHARE = 0.8


def same_answer(one: bytes, other: bytes) -> bool:
    """Apart from spacing and the order of keys."""
    if one.split() == other.split():
        return bool(one.strip())
    if one.lstrip()[:1] in (b"{", b"[") and one.lstrip()[:1] == other.lstrip()[:1] and len(other) < 8 * len(one) + 99:
        with suppress(ValueError, RecursionError):
            return bool(json.loads(one) == json.loads(other))
    return False


def telling_lines(code: bytes) -> frozenset[bytes]:
    return frozenset(telling_sequence(code))


def telling_sequence(code: bytes) -> tuple[bytes, ...]:
    lines = (line.strip() for line in code.removeprefix(b"\xef\xbb\xbf").splitlines())
    usual = (b"#", b"//", b"import ", b"from ", b"set -", b"mkdir ")
    return tuple(line for line in lines if len(line) >= 8 and not line.startswith(usual))


def holds_code(data: bytes, lines: frozenset[bytes]) -> bool:
    """Whether most of these lines are in it, as in a copy that has since been touched up."""
    spare = (1 - SHARE) * len(lines)
    for line in lines:
        spare -= line not in data
        if spare < 0:
            return False
    return bool(lines) and b"\0" not in data[:1024]
