"""Finds the tasks at a path, and loads each through the format that recognizes it."""

import functools
import os
from collections.abc import Iterator, Set
from importlib import import_module
from itertools import count
from pathlib import Path

from gradeproof.formats.base import Format, Task
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.task import TaskRef
from gradeproof.util.errors import UsageError
from gradeproof.util.files import real_path
from gradeproof.util.paths import bundled
from gradeproof.util.plugins import FORMATS, load_plugins
from gradeproof.util.stamps import look_again

# The packages that each define a FORMAT.
BUILT_IN = (
    *(f"formats.{name}" for name in ("native", "harness_bench", "terminal_bench", "harbor", "code_rows")),
    "rewards",
)
# A folder with one of these is a task even if no format claims it. It is reported as invalid, and not skipped.
SETTINGS_FILES = frozenset({"task.toml", "task.yaml"})
DEEPEST, MOST_ENTRIES = 4, 200_000


@functools.cache
def formats() -> dict[str, Format]:
    """Return every format by name, in the order in which they may claim a path: plug-ins first."""
    built_in = [import_module(f"gradeproof.{package}").FORMAT for package in BUILT_IN]
    found: dict[str, Format] = {}
    for each in (*load_plugins(FORMATS, Format), *built_in):
        if found.setdefault(each.name, each) is not each:
            raise UsageError(f"two formats are named {each.name}; rename the plug-in's, or uninstall it")
    return found


def find_tasks(where: str | Path, options: RewardOptions | None = None) -> list[TaskRef]:
    """Return the tasks that `where` names: a task, a folder or file of tasks, an address, or a built-in task."""
    look_again()  # Every command starts here.
    options = options or RewardOptions()
    for each in () if os.path.lexists(where) else formats().values():
        if each.addressed and (refs := each.addressed(str(where), options)):
            return list(refs)
    if str(where).endswith(".py") and os.path.isfile(where) and not _claimed(real_path(where), frozenset()):
        raise UsageError(f"{where} names no function; write it as {where}:FUNCTION")
    return [ref._replace(options=options) for ref in _at_path(where)]


def _at_path(where: str | Path) -> list[TaskRef]:
    path = Path(where)
    if path.name in (*SETTINGS_FILES, "reward.toml") and path.is_file():
        path = path.parent
    wanted = real_path(path)
    source = next(each for each in (wanted, *wanted.parents) if os.path.exists(each))
    if source.is_file() and (members := _claimed(source, frozenset())):
        if not (chosen := members if source == wanted else [ref for ref in members if ref.path == wanted]):
            raise UsageError(f"{source} has no row {wanted.relative_to(source)}; name one as {members[0].path}")
        return chosen
    if wanted.is_dir() and (found := _search(wanted)):
        return found
    built_in = {ref.name: ref for ref in _search(bundled("tasks"))}
    if str(where) in built_in:
        return [built_in[str(where)]]
    problem = "holds no task.toml or task.yaml" if path.is_dir() else "is not a folder or a .jsonl file"
    raise UsageError(
        f"{where} {problem}; give a task's folder, a folder or file of tasks, or one of: {', '.join(built_in)}"
    )


def find_task(where: str | Path, options: RewardOptions | None = None) -> TaskRef:
    """Return the one task that `where` names. Raise UsageError if it names several."""
    ref, *others = find_tasks(where, options)
    if others:
        raise UsageError(f"{where} holds {len(others) + 1} tasks; name one, such as {ref.path}")
    return ref


def load_task(ref: TaskRef) -> Task:
    """Load a task. Raise UsageError if it is invalid."""
    if ref.format is None:
        raise UsageError(
            f"{ref.source}: is not a task of any installed format ({', '.join(formats())}); "
            "add the files that its format needs, or install a plug-in for that format"
        )
    return formats()[ref.format].load(ref)


def _claimed(source: Path, names: Set[str]) -> list[TaskRef]:
    """Return the tasks in a file or folder, if a format claims it."""
    for each in formats().values():
        if each.claims(source, names):
            return [TaskRef(each.name, source, member) for member in (each.members(source) if each.members else [None])]
    return [TaskRef(None, source)] if names & SETTINGS_FILES else []


def _search(top: Path) -> list[TaskRef]:
    """Return the tasks in and below a folder. Links are followed, and no folder is searched twice."""
    depths: dict[Path, int] = {}
    entries = count(1)

    def search(folder: Path, depth: int) -> Iterator[TaskRef]:
        depths[folder] = depth
        is_folder = {}
        try:
            with os.scandir(folder) as children:
                for child in children:
                    is_folder[child.name] = not child.name.startswith(".") and os.path.isdir(child)
                    if next(entries) > MOST_ENTRIES:
                        raise UsageError(f"{top} holds more than {MOST_ENTRIES:,} files; name a folder within it")
        except OSError as error:
            raise UsageError(f"cannot read {folder}: {error.strerror}") from None
        if refs := _claimed(folder, is_folder.keys()):
            yield from refs
        elif depth:
            for inner in (real_path(folder / name) for name in sorted(is_folder) if is_folder[name]):
                if depths.get(inner, -1) < depth - 1:
                    yield from search(inner, depth - 1)

    return list(dict.fromkeys(search(top, DEEPEST)))
