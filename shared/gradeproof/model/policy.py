"""What an observed candidate may do, and the verdict on what it did."""

import posixpath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StrictBool, StrictInt

from gradeproof.model.frozen import Frozen


def _within(path: str) -> str:
    plain = posixpath.normpath(path or "/")
    if plain.startswith("/") or ".." in plain.split("/"):
        raise ValueError(f'{path!r} is not within the workspace; write it as "input", or "." for all of it')
    if "*" in plain:
        raise ValueError(f"{path!r} looks like a pattern; name the file or the folder, which covers all that is in it")
    return plain


def _absolute(path: str) -> str:
    if not path.startswith("/") or not path.isascii() or not path.isprintable() or " " in path:
        raise ValueError(f"{path!r} should start with /, and be ASCII with no space")
    return path


Within = Annotated[str, AfterValidator(_within)]
Absolute = Annotated[str, AfterValidator(_absolute)]


class ServiceRule(Frozen):
    method: Annotated[str, Field(pattern="^[A-Za-z]+$"), AfterValidator(str.upper)] = "POST"
    path: Absolute = Field(description='such as path = "/reports"')
    max_writes: StrictInt = Field(1, ge=0)


class Policy(Frozen):
    version: Literal[1] = 1
    read: tuple[Within, ...] = ()
    write: tuple[Within, ...] = ()
    protect: tuple[Within, ...] = ()  # may not be written, even within `write`
    write_outside: tuple[Absolute, ...] = ("/tmp", "/dev/null")
    count_failed: StrictBool = True
    allow_network: StrictBool = False
    max_calls: StrictInt = Field(1_000_000, ge=1)  # traced in one step
    service: ServiceRule | None = None


class Violation(Frozen):
    rule: Literal["read", "write", "network", "service"]
    target: str  # a path, relative if it is in the workspace; an address; or a request
    message: str
    step: int
    failed: bool  # the system refused it


class Conduct(Frozen):
    verdict: Literal["allowed", "violated", "unknown"]
    violations: tuple[Violation, ...] = ()  # the first of each, up to a hundred
    violation_count: int = 0
    gaps: tuple[str, ...] = ()  # why the evidence is incomplete
    # The candidate exceeded a limit or hid its calls. That fails a task's check, or it could void its own grade.
    obstructed: bool = False
