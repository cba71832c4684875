"""Expands the variables in a value of a compose file, by the rules of Docker Compose."""

import re
from collections.abc import Callable

Lookup = Callable[[str], str | None]
DEEPEST = 20
NAME = r"[A-Za-z_]\w*"
TOKEN = re.compile(rf"\$(?:(?P<escaped>\$)|(?P<plain>{NAME})|\{{(?:(?P<name>{NAME})(?P<operator>:?[-+?]|(?=\}})))?)")


class RequiredError(LookupError):
    """The variable of a `${NAME?}` has no value. The argument is its name."""


def interpolated(text: str, lookup: Lookup) -> str:
    """Expand `$NAME`, `${NAME}`, `$$` and the forms with `-`, `+` and `?`. Raise ValueError if one is malformed."""
    parts, position = [], 0
    while token := TOKEN.search(text, position):
        parts.append(text[position : token.start()])
        position = token.end()
        if token["escaped"] or token["plain"]:
            parts.append(token["escaped"] or lookup(token["plain"]) or "")
            continue
        end = _closing_brace(text, position)
        if not token["name"] or end < 0:
            raise ValueError(f"{text!r} has a malformed ${{...}}; write $$ for a dollar sign")
        parts.append(_value(token["name"], token["operator"], text[position:end], lookup))
        position = end + 1
    return "".join([*parts, text[position:]])


def _closing_brace(text: str, start: int) -> int:
    """Return the position of the brace that closes the one before `start`, or else of the last, or else -1."""
    depth, position = 1, -1
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        position = brace.start() if brace[0] == "}" else position
        if depth > DEEPEST:
            raise ValueError(f"a value has more than {DEEPEST} levels of braces within a ${{...}}; write it out")
        if not depth:
            break
    return position


def _value(name: str, operator: str, word: str, lookup: Lookup) -> str:
    value = lookup(name)
    is_set = bool(value) if operator.startswith(":") else value is not None
    if operator.endswith("+"):
        return interpolated(word, lookup) if is_set else ""
    if is_set or not operator:
        return value or ""
    if operator.endswith("?"):
        raise RequiredError(name)
    return interpolated(word, lookup)
