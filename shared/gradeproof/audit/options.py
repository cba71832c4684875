"""What the commands that run trials share: their options, checked, and the way that they report progress."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import get_args

from gradeproof.audit.trial import Job
from gradeproof.formats import find_tasks, name_of
from gradeproof.model.errors import UsageError
from gradeproof.model.grade import Grade
from gradeproof.model.task import SandboxChoice, Setup
from gradeproof.model.text import listed


def quietly(message: str) -> None:
    """The default for `progress`."""


def checked_setup(
    sandbox: SandboxChoice,
    base_images: Mapping[str, str] | None,
    seeds: Sequence[int],
    jobs: int | None,
    network: str | None = None,
    allow_env: Sequence[str] = (),
) -> Setup:
    if sandbox not in get_args(SandboxChoice):
        raise UsageError(f"there is no sandbox {sandbox!r}; use one of {', '.join(get_args(SandboxChoice))}")
    if any(not 0 <= seed < 1 << 64 for seed in seeds):
        raise UsageError("a seed must be from 0 to 2**64 - 1")
    if jobs is not None and jobs < 1:
        raise UsageError("the number of jobs must be 1 or more")
    variables = tuple(name for name in dict.fromkeys(allow_env) if name in os.environ)
    return Setup(sandbox, dict(base_images or {}), network, variables)


def selected_tasks(paths: Sequence[str | Path], include: Sequence[str] = (), exclude: Sequence[str] = ()) -> list[Path]:
    """The patterns are for the tasks' names."""
    if not (found := {place: name_of(place) for path in paths for place in find_tasks(path)}):
        raise UsageError("name at least one task")
    for pattern in include:
        if not any(fnmatchcase(name, pattern) for name in found.values()):
            raise UsageError(f"--include {pattern} matches no task; their names are {listed(list(found.values()))}")
    wanted = {place: name for place, name in found.items() if any(fnmatchcase(name, p) for p in include or "*")}
    if not (places := [place for place, name in wanted.items() if not any(fnmatchcase(name, p) for p in exclude)]):
        raise UsageError("--exclude leaves no task; narrow it")
    return places


def progress_line(job: Job, grade: Grade, number: int, total: int) -> str:
    seed = f", seed {job.seed}" if job.task.facts.seeds else ""
    score = "no score" if grade.score is None else f"{grade.score:.2f}"
    return f"[{number}/{max(number, total)}] {job.task.facts.name}: {job.candidate.name}{seed}: {score}"
