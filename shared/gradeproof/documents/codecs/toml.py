"""The codec of TOML files. Comments are lost."""

import tomllib
from typing import Any

import tomlkit

from gradeproof.documents.codecs.scalars import unwrapped, wrapped


def parse(data: bytes) -> Any:
    return wrapped(tomllib.loads(data.decode("utf-8-sig")))


def serialize(document: Any, was: bytes) -> bytes:
    return tomlkit.dumps(unwrapped(document)).encode()
