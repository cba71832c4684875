"""Selects the tasks of a run: by path, then by name, then by what changed, then by shard."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.runs.settings import SETTINGS, read_settings
from gradeproof.evidence.provenance import git_command, root_of
from gradeproof.formats.contents import inputs_of, links_in, pins_folder
from gradeproof.formats.reach import is_unmentioned_task
from gradeproof.formats.registry import find_tasks, formats
from gradeproof.model.task import TaskRef
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.util.errors import GradeproofError, HarnessError, UsageError
from gradeproof.util.text import last_lines, listed

WORKFLOW = ".github/workflows/gradeproof.yml"
# From the top of the repository: the observer, the engine, and what pins the engine's version.
ENGINE = ("observer/*", "shared/*", "noxfile.py", "pyproject.toml", "requirements*", "uv.lock", "poetry.lock", WORKFLOW)


def usual_folder() -> str:
    """Return the folder of tasks for a command that was given no path."""
    return "tasks" if Path("tasks").is_dir() else "."


def selected_tasks(paths: Sequence[str | Path], options: RunOptions) -> list[TaskRef]:
    """Return the tasks to work on. Only `since` and `shard` may leave none; otherwise that is an error."""
    if options.sum:
        if len(paths) < 2 and not any(" + " in str(path) for path in paths):
            raise UsageError("--sum adds several reward functions; name them, as in A.py:accuracy A.py:form --sum")
        paths = [" + ".join(map(str, paths))]
    if not (refs := list(dict.fromkeys(ref for path in paths for ref in find_tasks(path, options.rewards)))):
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
    require_rewards(refs, options)
    if options.since is not None:
        refs = list(touched(refs, options.since))
    return in_shard(refs, options.shard)


def require_rewards(refs: Sequence[TaskRef], options: RunOptions) -> None:
    """Raise UsageError if an option for reward functions is given, and would have no effect."""
    if (flags := options.rewards.flags()) and not any(ref.format and formats()[ref.format].addressed for ref in refs):
        flag = flags[0].partition("=")[0]
        raise UsageError(f"{flag} is for reward functions, and none is named; name one as FILE.py:FUNCTION")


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


def touched(refs: Sequence[TaskRef], since: str) -> dict[TaskRef, str]:
    """Return the tasks that changed since a revision, each with one changed file that touches it."""
    changes: dict[Path, _Change] = {}
    causes = {}
    for ref in refs:
        if (root := root_of(ref.source)) is None:
            raise UsageError(f"{ref.path} is not in a git repository, so nothing tells what changed; drop --since")
        if root not in changes:
            changes[root] = _Change(root, since)
        if cause := changes[root].cause(ref):
            causes[ref] = cause
    return causes


class _Change:
    """The files that differ from the merge base of a revision and HEAD, whether committed or not."""

    def __init__(self, root: Path, since: str) -> None:
        self._root = root
        self._earlier_members: dict[Path, Mapping[str, str]] = {}
        try:
            commit = self._git("rev-parse", "--verify", "--end-of-options", f"{since}^{{commit}}").decode().strip()
            self._base = self._git("merge-base", commit, "HEAD").decode().strip()
        except UsageError as error:
            advice = "name a commit that HEAD shares history with; a shallow clone needs `git fetch --unshallow`"
            raise UsageError(f"--since {since}: {error}; {advice}") from None
        changed = self._git("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", self._base, "--")
        changed += self._git("ls-files", "--others", "--exclude-standard", "-z")
        self._paths = [os.fsdecode(path).rstrip("/") for path in changed.split(b"\0") if path]
        # A changed file, by each folder that it is in.
        self._within = {
            root / each: path for path in reversed(self._paths) for each in (Path(path), *Path(path).parents)
        }

    def cause(self, ref: TaskRef) -> str | None:
        """Return a changed file that touches the task, if there is one."""
        own = self._within.get(ref.source)
        if own and not self._is_same_member(ref):
            return own
        known = self._shared_change or next(filter(None, map(self._within.get, _also_read(ref))), None)
        return known or self._within_reach(ref)

    def _within_reach(self, ref: TaskRef) -> str | None:
        """Return a changed file that the task's grader may use, if it can use any beyond its folder."""
        if not (self._paths and ref.format and (reach := formats()[ref.format].reach)):
            return None
        if ref.address:
            return self._paths[0]
        try:
            words = reach(ref)
        except (GradeproofError, OSError):
            return self._paths[0]
        if words is None:
            return None
        for path in self._paths:
            if not any(is_unmentioned_task(self._root / folder, words) for folder in Path(path).parents[:-1]):
                return path
        return None

    @cached_property
    def _shared_change(self) -> str | None:
        """A changed file that touches every task."""
        settings = self._root / SETTINGS
        shared = read_settings(settings).shared if settings.is_file() else ()
        patterns = [*ENGINE, *shared, *(f"{pattern.rstrip('/')}/*" for pattern in shared)]
        return next((path for path in self._paths if any(fnmatchcase(path, pattern) for pattern in patterns)), None)

    def _is_same_member(self, ref: TaskRef) -> bool:
        """Return whether the task is one of many in a changed file, and is itself unchanged."""
        file = ref.source
        if not (ref.format and (members := formats()[ref.format].members) and file.is_file()):
            return False
        if file not in self._earlier_members:
            self._earlier_members[file] = {}
            with suppress(GradeproofError), scratch() as folder:  # If the file was not there, every task is new.
                (folder / file.name).write_bytes(self._git("show", f"{self._base}:{file.relative_to(self._root)}"))
                self._earlier_members[file] = members(folder / file.name)
        return self._earlier_members[file].get(ref.name) == members(file)[ref.name]

    def _git(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run([*git_command(self._root), *arguments], capture_output=True)
        except OSError as error:
            raise HarnessError(f"git cannot be run ({error.strerror}); install it") from None
        if done.returncode:
            raise UsageError(f"git says {last_lines(done.stderr.decode(errors='replace'), 4) or 'no'}")
        return done.stdout


def _also_read(ref: TaskRef) -> Iterator[Path]:
    """Yield the paths outside a task that it depends on: settings files, its inputs, and the targets of its links."""
    source = ref.source
    yield from (folder / SETTINGS for folder in source.parents)
    yield pins_folder(ref)
    with suppress(GradeproofError, OSError):
        yield from links_in(source) if source.is_dir() else ()
        yield from (path for path in inputs_of(ref).values() if isinstance(path, Path))
