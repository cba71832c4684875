"""Helpers for text from a candidate or a task: quoting it safely, parsing it as JSON, and counting and listing."""

import json
import re
from collections.abc import Sequence
from typing import Any, NoReturn

UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# How a command to GitHub Actions, Azure Pipelines or TeamCity begins.
CI_COMMAND = re.compile(r"^[^\S\n]*::|##(?:vso|teamcity)?\[", re.MULTILINE)


def printable(text: str) -> str:
    """Escape every character that could control a terminal. Newlines and tabs stay."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def for_terminal(text: str) -> str:
    """Return text that neither a terminal nor a CI runner obeys. A runner reads commands even from an indented line."""
    return CI_COMMAND.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", printable(text))


def excerpt(data: bytes, most: int = 240) -> str:
    """Return bytes as one line of printable text. If there are more than `most`, the middle is left out."""
    if len(data) > most:
        head, tail = data[: most * 2 // 3], data[-(most // 3) :]
        return f"{excerpt(head, most)} ... {excerpt(tail, most)} ({len(data):,} bytes)"
    return printable(data.decode(errors="backslashreplace")).replace("\n", "\\n")


def quoted(value: object, most: int = 240) -> str:
    """Return a value's repr as one short line."""
    try:
        return excerpt(repr(value).encode(errors="backslashreplace"), most)
    except (RecursionError, ValueError):
        return f"a {type(value).__name__} that is too large to show"


def last_lines(text: str, count: int = 8) -> str:
    return printable("\n".join(text.strip().split("\n")[-count:]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object repeats a key")
    return result


_STRICT = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_without_repeats)


def parse_reply(line: bytes) -> Any:
    """Parse strict UTF-8 JSON. Whatever the input, the only exception raised is ValueError."""
    try:
        return _STRICT.decode(line.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def has_word(text: str, word: str) -> bool:
    """Return whether a text has a name or a value, and not only as part of a longer one.

    Only Latin letters continue a word, since some scripts put no spaces between words.
    """
    if not word.strip() or word not in text:  # This also keeps a long value from becoming a pattern.
        return False
    letter = r"[A-Za-z0-9_\u00c0-\u024f-]"
    start = f"(?<!{letter})" if word[0].isalnum() else ""
    return bool(re.search(rf"{start}{re.escape(word)}(?!{letter}|\.[A-Za-z0-9])", text))
