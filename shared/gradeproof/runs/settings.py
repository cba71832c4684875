"""Reads `gradeproof.toml`, a repository's settings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from gradeproof.model.findings import Code
from gradeproof.model.frozen import Frozen
from gradeproof.util.config_files import parse_toml, read_text

SETTINGS = "gradeproof.toml"


class Acceptance(Frozen):
    """A maintainer's decision that a finding does not make a task flawed."""

    code: Code
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    task: str = "*"  # this and the next are patterns
    candidate: str = "*"


class Settings(Frozen):
    version: Literal[1] = 1
    accept: tuple[Acceptance, ...] = ()
    shared: tuple[str, ...] = ()  # for `affected`: files, folders or patterns that every task depends on


def read_settings(path: Path) -> Settings:
    return parse_toml(read_text(path), path, Settings)
