"""Keeps the values of allowed variables (`--allow-env`) out of everything that is stored or printed.

A worker replaces each value with a placeholder in all that it writes and returns, so probes and reports never see one.
It puts the values back in what it is sent, so a candidate that was derived from a redacted output is graded as if
nothing had been replaced. A placeholder is as long as its value, which keeps binary files valid.
"""

import copy
import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import partial
from typing import Any, Literal, TypeVar, get_args, get_origin

from gradeproof.model.events import Event
from gradeproof.model.frozen import Frozen
from gradeproof.model.task import Candidate
from gradeproof.util.errors import GradeproofError, log

Value = TypeVar("Value")
SHORTEST = 6  # A shorter value, such as 1 or true, cannot be told from ordinary output.
PIECE = 12
# What is left of a value that was cut short or wrapped. The start of a URL, or JSON's punctuation, is no such piece.
PIECES = re.compile(rb"""(?=([^\s"'.:\x80-\xff]{%d}))""" % PIECE)


class Redaction:
    def __init__(self, names: Iterable[str]) -> None:
        """`names` are those of the host's variables."""
        wholes: dict[bytes, bytes] = {}
        for name in names:
            value = os.environ.get(name, "").strip()
            # A run has to name this machine's files, so a path of one is no secret.
            is_path = all(os.path.isabs(part) and os.path.exists(part) for part in value.split(os.pathsep))
            if len(value) >= SHORTEST and not is_path:
                for number, form in enumerate(map(_encoded, (value, json.dumps(value)[1:-1], repr(value)[1:-1]))):
                    wholes.setdefault(form, _placeholder(f"{name} {number}", len(form)))
        self._wholes = sorted(wholes.items(), key=lambda pair: -len(pair[0]))
        # Pieces have other placeholders, so that one which a probe has changed is not restored around the change.
        self._pieces: list[tuple[bytes, bytes]] = []
        for form, placeholder in self._wholes:
            other = _placeholder(placeholder.decode(), len(form))
            self._pieces += [(piece[1], other[piece.start() :][:PIECE]) for piece in PIECES.finditer(form)]

    def redact(self, value: Value) -> Value:
        """Return a copy in which every string and all bytes, however deep, have placeholders for the values."""
        return _mapped(value, partial(_replaced, self._wholes, self._pieces)) if self._wholes else value

    def redact_event(self, event: Event) -> Event:
        """Redact only what an event observed: `recheck` needs the journal's own words."""
        if not self._wholes:
            return event
        return event._replace(value={key: self.redact(item) for key, item in event.value.items()})

    def restore(self, value: Value) -> Value:
        """Undo `redact`, but not in a submitted candidate, which could otherwise ask for a verifier's secret."""
        wholes, pieces = ([(new, old) for old, new in pairs] for pairs in (self._wholes, self._pieces))
        return _mapped(value, partial(_replaced, wholes, pieces)) if wholes else value

    @contextmanager
    def of_errors(self) -> Iterator[None]:
        """Redact the debug log within the block, and an error that ends it."""
        log.addFilter(self._filter)
        try:
            yield
        except GradeproofError as error:
            log.debug("%s", type(error).__name__, exc_info=error)
            raise self.redact(error) from None
        finally:
            log.removeFilter(self._filter)

    def _filter(self, record: logging.LogRecord) -> bool:
        if self._wholes:
            record.msg = self.redact(logging.Formatter().format(record))
            record.args = record.exc_info = record.exc_text = None
        return True


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _placeholder(name: str, length: int) -> bytes:
    """Return REDACTED and digits that depend only on the name, so that a pin still works after a key is changed."""
    return ("REDACTED"[: length - 4] + hashlib.shake_128(_encoded(name)).hexdigest(length))[:length].encode()


def _replaced(wholes: list[tuple[bytes, bytes]], pieces: list[tuple[bytes, bytes]], data: bytes) -> bytes:
    for old, new in wholes:
        data = data.replace(old, new)
    changed = bytearray(data)
    for old, new in pieces if len(data) >= PIECE else ():  # They overlap, so each is looked for in the unchanged data.
        at = -1
        while (at := data.find(old, at + 1)) >= 0:
            changed[at : at + PIECE] = new
    return bytes(changed)


def _mapped(value: Value, change: Callable[[bytes], bytes]) -> Value:
    """Apply `change` to the strings and bytes within a value. Whatever it leaves equal is not copied."""

    def visit(old: Any) -> Any:
        new: Any = old
        if isinstance(old, bytes):
            new = change(old)
        elif isinstance(old, str):
            new = change(_encoded(old)).decode(errors="surrogatepass")
        elif isinstance(old, dict):
            new = copy.copy(old)
            new.clear()
            new.update({visit(key): visit(item) for key, item in old.items()})
        elif isinstance(old, tuple | list | set | frozenset):
            new = getattr(old, "_make", type(old))(map(visit, old))
        elif isinstance(old, partial):
            return partial(old.func, *visit(old.args), **visit(old.keywords))
        elif isinstance(old, Exception):
            new = copy.copy(old)
            new.args = visit(old.args)
        elif _has_fields(old) and not (isinstance(old, Candidate) and old.kind == "submitted"):
            fields = {name: visit(item) for name, item in vars(old).items() if not _is_choice(old, name)}
            if any(item is not vars(old)[name] for name, item in fields.items()):
                vars(new := copy.copy(old)).update(fields)
            return new
        return old if new is old or new == old else new

    mapped: Value = visit(value)
    return mapped


def _has_fields(value: object) -> bool:
    return isinstance(value, Frozen) or (is_dataclass(value) and not isinstance(value, type))


def _is_choice(model: object, name: str) -> bool:
    """Return whether a field holds one of gradeproof's own words, such as "unknown"."""
    field = type(model).model_fields.get(name) if isinstance(model, Frozen) else None
    return field is not None and Literal in map(get_origin, (field.annotation, *get_args(field.annotation)))
