"""A tool that a model may call."""

from typing import NamedTuple


class Tool(NamedTuple):
    name: str
    description: str
    arguments: tuple[str, ...]  # all are strings, and all are required
