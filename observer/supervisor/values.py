"""Python values as JSON, for both ends of a function call. Every JSON object is a tag with one key.

A subclass is read through its base type's own methods, so only its plain value leaves the sandbox, and never
its idea of equality.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MANY = 100
CONTAINERS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


class Other:
    """Stands for a value of any other type, and equals nothing."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<{self.name}>"


def encode(value: Any) -> Any:
    kind = type(value)
    if value is None or kind is str or kind is bool:
        return value
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, bytes):
        return {"bytes": bytes.decode(value, "latin-1")}
    if issubclass(kind, list):
        return [item if type(item) is str else encode(item) for item in list.__iter__(value)]
    if issubclass(kind, int):
        return int.__int__(value) if int.bit_length(value) < 64 else {"int": int.__format__(value, "x")}
    if issubclass(kind, float):
        return {"float": float.__repr__(value)}
    if issubclass(kind, dict):
        return {"dict": [[encode(key), encode(item)] for key, item in dict.items(value)]}
    for name, container in CONTAINERS.items():
        if issubclass(kind, container):
            return {name: [encode(item) for item in container.__iter__(value)]}
    return {"other": kind.__name__}


def encoded_json(value: Any, dumps: Callable[[Any], bytes]) -> bytes:
    """Return `dumps(encode(value))`. A long list of strings is written as one string, which is ten times as fast."""
    if type(value) is list and len(value) > MANY:
        try:
            joined = "~".join(value)
        except TypeError:
            joined = ""
        if joined.count("~") == len(value) - 1:
            return b"[%b]" % dumps(joined).replace(b"~", b'","')
    return dumps(encode(value))


def decode(value: Any) -> Any:
    if type(value) is list:
        return [item if type(item) is str else decode(item) for item in value]
    if type(value) is not dict:
        return value
    ((tag, inner),) = value.items()
    if tag == "bytes":
        return inner.encode("latin-1")
    if tag == "int":
        return int(inner, 16)
    if tag == "float":
        return float(inner)
    if tag == "dict":
        return dict(decode(inner))
    return CONTAINERS[tag](decode(inner)) if tag in CONTAINERS else Other(inner)
