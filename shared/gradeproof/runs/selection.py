"""Selects the tasks of a run: by path, then by name, then by what changed, then by shard."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from gradeproof.formats.registry import find_tasks
from gradeproof.model.task import TaskRef
from gradeproof.runs.options import RunOptions
from gradeproof.util.errors import UsageError
from gradeproof.util.text import listed


def usual_folder() -> str:
    """Return the folder of tasks for a command that was given no path."""
    return "tasks" if Path("tasks").is_dir() else "."


def selected_tasks(paths: Sequence[str | Path], options: RunOptions) -> list[TaskRef]:
    """Return the tasks to work on. Only `since` and `shard` may leave none; otherwise that is an error."""
    if not (refs := list(dict.fromkeys(ref for path in paths for ref in find_tasks(path)))):
        raise UsageError("name at least one task")
    names = [ref.name for ref in refs]
    for pattern in options.include:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise UsageError(f"--include {pattern} matches no task; their names are {listed(names)}")
    refs = [ref for ref in refs if _matches(ref, options.include or ["*"]) and not _matches(ref, options.exclude)]
    if not refs:
        raise UsageError("--exclude leaves no task; narrow it")
    if options.image and len(refs) > 1:
        raise UsageError(f"--image is the image of one task, and {len(refs):,} were named; name one")
    if options.since is not None:
        from gradeproof.runs.changes import touched

        refs = list(touched(refs, options.since))
    return in_shard(refs, options.shard)


def _matches(ref: TaskRef, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(ref.name, pattern) for pattern in patterns)


def in_shard(refs: Sequence[TaskRef], shard: str | None) -> list[TaskRef]:
    """Return the tasks of shard "K/N". Tasks are dealt out in turn, so shards differ in size by one at most."""
    if shard is None:
        return list(refs)
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard {shard}: write it as K/N with K from 1 to N, such as 1/4")
    ours = set(sorted(refs, key=lambda ref: ref.path)[int(match[1]) - 1 :: int(match[2])])
    return [ref for ref in refs if ref in ours]
