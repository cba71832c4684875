"""Which of the tasks that were named a command takes."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from gradeproof.formats import find_tasks, name_of
from gradeproof.util.errors import UsageError
from gradeproof.util.text import listed


def usual_folder() -> str:
    """For a command that was given no path."""
    return "tasks" if Path("tasks").is_dir() else "."


def selected_tasks(
    paths: Sequence[str | Path],
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    since: str | None = None,
    shard: str | None = None,
    image: str | None = None,
) -> list[Path]:
    """The patterns are for the tasks' names. Only `since` and `shard` may leave none."""
    if not (found := {place: name_of(place) for path in paths for place in find_tasks(path)}):
        raise UsageError("name at least one task")
    for pattern in include:
        if not any(fnmatchcase(name, pattern) for name in found.values()):
            raise UsageError(f"--include {pattern} matches no task; their names are {listed(list(found.values()))}")
    wanted = {place: name for place, name in found.items() if any(fnmatchcase(name, p) for p in include or "*")}
    if not (places := [place for place, name in wanted.items() if not any(fnmatchcase(name, p) for p in exclude)]):
        raise UsageError("--exclude leaves no task; narrow it")
    if image and len(places) > 1:
        raise UsageError(f"--image is the image of one task, and {len(places):,} were named; name one")
    if since is not None:
        from gradeproof.runs.changes import touched

        places = list(touched(places, since))
    return in_shard(places, shard)


def in_shard(places: Sequence[Path], shard: str | None) -> list[Path]:
    """Tasks are dealt out in turn, so that shards differ in size by one at most."""
    if shard is None:
        return list(places)
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard {shard}: write it as K/N with K from 1 to N, such as 1/4")
    ours = set(sorted(places)[int(match[1]) - 1 :: int(match[2])])
    return [place for place in places if place in ours]
