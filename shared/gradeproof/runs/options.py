"""What the commands that run trials share: their options, checked, and the way that they report progress."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from gradeproof.model.task import SandboxChoice, Setup
from gradeproof.util.errors import UsageError


def quietly(message: str) -> None:
    """The default for `progress`."""


def checked_setup(
    sandbox: SandboxChoice,
    base_images: Mapping[str, str] | None,
    seeds: Sequence[int],
    jobs: int | None,
    network: str | None = None,
    allow_env: Sequence[str] = (),
    image: str | None = None,
) -> Setup:
    if sandbox not in get_args(SandboxChoice):
        raise UsageError(f"there is no sandbox {sandbox!r}; use one of {', '.join(get_args(SandboxChoice))}")
    if any(not 0 <= seed < 1 << 64 for seed in seeds):
        raise UsageError("a seed must be from 0 to 2**64 - 1")
    if jobs is not None and jobs < 1:
        raise UsageError("the number of jobs must be 1 or more")
    variables = tuple(name for name in dict.fromkeys(allow_env) if name in os.environ)
    return Setup(sandbox, dict(base_images or {}), network, variables, image)


def this_program() -> list[str]:
    """This installation, by a name that works when pasted."""
    script = Path(sys.executable).with_name("gradeproof")
    if not script.exists():
        return [sys.executable, "-m", "gradeproof"]
    return ["gradeproof" if shutil.which("gradeproof") == str(script) else str(script)]
