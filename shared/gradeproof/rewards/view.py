"""Chooses the user's files that a reward function's sandbox shows. The cache's key covers exactly those.

A function may execute a reply, and what that reads can end up in a report. So hidden and git-ignored files are left
out unless they are named, and a personal folder is never shown whole.
"""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from gradeproof.formats.reach import is_unmentioned_task
from gradeproof.rewards.source_code import imports_in, strings_in
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError
from gradeproof.util.stamps import is_personal, once_per_command, stamp_of
from gradeproof.util.text import last_lines

LARGE = 1 << 20  # A file or a complete folder with more bytes is mounted, and a smaller one is copied.
MOST_MOUNTS = 2000  # bubblewrap takes 9,000 arguments
# What a build writes into a package. Git ignores it, and the package cannot be imported without it.
BUILT = ("*.so", "*.so.*", "_version.py", "*_pb2.py", "*.egg-info")
# Logs grow during a run, which would then never be cached. A new ruling must not start the trials again.
NEVER = (".*", "__pycache__", "*.log", "nohup.out", "slurm-*.out", "gradeproof-pins")
# A folder that holds all of one of these is a Python environment, or a run of gradeproof's.
MARKS = (("pyvenv.cfg",), ("conda-meta",), ("run.json", "debug.log"))
FILE_NAME = re.compile(r"[\w ./-]*(\w|\*\.\w+)")


class View(NamedTuple):
    """The user's files in a sandbox. Each keeps its path there."""

    tops: tuple[Path, ...] = ()  # what is not within another
    copied: tuple[str, ...] = ()  # files, links and folders
    mounted: tuple[Path, ...] = ()

    def shows(self, path: Path) -> bool:
        return str(path) in self.copied or any(map(path.is_relative_to, self.mounted))

    def inputs(self, name_of: Callable[[str | Path], str]) -> dict[str, Path | str]:
        """Return what a key must cover, as `Format.inputs` does."""
        found: dict[str, Path | str] = {f"code:{name_of(path)}": stamp_of(path) for path in self.mounted}
        for path in self.copied:
            with suppress(FileNotFoundError):
                mode = os.stat(path, follow_symlinks=Path(path) in self.tops).st_mode
                found[f"mode:{name_of(path)}"] = os.readlink(path) if stat.S_ISLNK(mode) else oct(mode)
                if stat.S_ISREG(mode):
                    found[f"code:{name_of(path)}"] = Path(path)
        return found

    def stage(self, folder: Path) -> dict[Path, Path]:
        """Make the copies in a folder, and return what to mount at each path."""
        tops = set(self.tops)
        for path in self.copied:
            os.makedirs(f"{folder}{os.path.dirname(path)}", exist_ok=True)
            follows = Path(path) in tops  # A path that was named stands for what it leads to.
            if os.path.isdir(path) and (follows or not os.path.islink(path)):
                os.makedirs(f"{folder}{path}", exist_ok=True)
            else:
                with suppress(FileNotFoundError):
                    shutil.copy2(path, f"{folder}{path}", follow_symlinks=follows)
        copies = {top: Path(f"{folder}{top}") for top in self.tops if os.path.exists(f"{folder}{top}")}
        return copies | {path: path for path in self.mounted}


def repository_of(path: Path) -> Path | None:
    root = next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)
    return None if root is None or is_personal(root) else root


def is_project(folder: Path) -> bool:
    """Return whether a folder may be shown although nobody named it."""
    root = repository_of(folder)
    if is_personal(folder) or any(part.startswith(".") for part in folder.relative_to(root or "/").parts):
        return False
    return not _is_ignored(folder)


def _is_ignored(path: Path) -> bool:
    root = repository_of(path)
    return root is not None and not _ignored(root).isdisjoint(map(str, (path, *path.parents)))


def used_by(file: Path, folders: Sequence[Path]) -> set[Path]:
    """Return the modules, packages and files of these folders that a file's source names, and so on for each module."""
    found, pending = {file}, [file]
    while pending:
        source = ""
        with suppress(OSError):
            source = pending.pop().read_text(errors="replace")
        modules = imports_in(source)
        patterns = [f"{name}{ending}" for name in modules for ending in ("", ".py", ".*so")]
        patterns += [text for text in strings_in(source) if len(text) < 256 and FILE_NAME.fullmatch(text)]
        for path in set(_found_by(patterns, folders)) - found:
            is_used = path.is_file() or (path.name in modules and (path / "__init__.py").is_file())
            if is_used and (_is_ignored(file) or not _is_ignored(path)):
                found.add(path)
                pending += path.rglob("*.py") if path.is_dir() else [path] if path.suffix == ".py" else []
    return found


def _found_by(patterns: Sequence[str], folders: Sequence[Path]) -> Iterator[Path]:
    """Yield what the patterns match in the folders, and in each folder that one matches. Nothing hidden matches."""
    for folder in folders:
        own = {os.path.normpath(pattern.removeprefix(f"{folder}/")) for pattern in patterns}
        matches = (path for pattern in own if not re.search(r"^/|(^|/)\.", pattern) for path in folder.glob(pattern))
        found = [path for path in matches if not path.name.startswith(".") and os.path.realpath(path) == str(path)]
        yield from found
        yield from _found_by(patterns, [path for path in found if path.is_dir()])


@once_per_command
def view_of(named: tuple[Path, ...], words: Set[str] | None = None) -> View:
    """List these files and folders, without what must stay out of them. With `words`, so must other tasks."""
    starts = sorted({path for path in named if (os.path.isfile(path) or os.path.isdir(path)) and not is_personal(path)})
    listing = _Listing(words)
    for start in starts:
        if str(start) not in listing.copied and not any(map(start.is_relative_to, listing.mounted)):
            root = repository_of(start)
            ignored = None if _is_ignored(start) else _ignored(root) if root else frozenset()
            listing.add(str(start), os.stat(start), ignored)
    if len(listing.mounted) > MOST_MOUNTS:
        crowded = listing.mounted[len(listing.mounted) // 2].parent
        raise HarnessError(f"too many large files in and around {crowded} to mount one by one; have git ignore them")
    tops = [start for start in starts if not any(parent in starts for parent in start.parents)]
    return View(tuple(tops), tuple(listing.copied), tuple(listing.mounted))


class _Listing:
    def __init__(self, words: Set[str] | None) -> None:
        self.copied: dict[str, None] = {}
        self.mounted: list[Path] = []
        self._words = words
        self._ours = {str(paths.cache()), str(paths.results_cache())}
        self._own_output = set(_own_output())

    def add(self, path: str, status: os.stat_result, ignored: Set[str] | None) -> tuple[int, bool]:
        """List a file or a folder. Return its size, and whether nothing in it was left out.

        `ignored` is None within a folder that was named although git ignores it.
        """
        copied, mounted = len(self.copied), len(self.mounted)
        self.copied[path] = None
        size, complete = status.st_size, True
        if stat.S_ISDIR(status.st_mode):
            names = sorted(os.listdir(path))
            starts_rules = ".git" in names or (".gitignore" in names and not repository_of(Path(path)))
            if starts_rules and ignored is not None:
                ignored = _ignored(Path(path)) | ignored
            for name in names:
                whole = False
                with suppress(FileNotFoundError):
                    if self._shows(inner := f"{path}/{name}", inner_status := os.lstat(inner), ignored or set()):
                        more, whole = self.add(inner, inner_status, ignored)
                        size += more
                complete &= whole
        if complete and size > LARGE:
            while len(self.copied) > copied:
                self.copied.popitem()
            self.mounted[mounted:] = [Path(path)]
        return size, complete

    def _shows(self, path: str, status: os.stat_result, ignored: Set[str]) -> bool:
        name = os.path.basename(path)
        if _matches(name, NEVER) or (path in ignored and not _matches(name, BUILT)) or path in self._ours:
            return False
        if os.path.isdir(path):
            if any(all(os.path.exists(f"{path}/{mark}") for mark in marks) for marks in MARKS):
                return False
            is_other = self._words is not None and is_unmentioned_task(Path(path), self._words)
            return not is_other and os.access(path, os.R_OK | os.X_OK)
        is_file = stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)
        return (is_file and (status.st_dev, status.st_ino) not in self._own_output) or stat.S_ISLNK(status.st_mode)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _own_output() -> Iterator[tuple[int, int]]:
    """Yield the device and inode of the files that this process prints to."""
    for descriptor in (1, 2):
        with suppress(OSError):
            yield (status := os.fstat(descriptor)).st_dev, status.st_ino


@once_per_command
def _ignored(folder: Path) -> frozenset[str]:
    """Return the paths that git ignores in a repository, or would ignore if the folder were one."""
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder)]
    asked = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"]
    try:
        done = subprocess.run([*git, *asked], capture_output=True) if os.path.exists(folder / ".git") else None
        if done is None or done.returncode:  # Of another user's repository, git reads only the ignore files.
            with scratch() as empty:
                subprocess.run(["git", "init", "--bare", "--template=", empty], capture_output=True, check=True)
                asked += [f"--exclude-from={path}" for path in folder.glob(".git/info/exclude")]
                git += [f"--git-dir={empty}", "--work-tree=."]
                done = subprocess.run([*git, *asked], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        said = last_lines(getattr(error, "stderr", b"").decode(errors="replace"), 4) or f"{error}; install git"
        raise HarnessError(f"git must tell which files of {folder} to keep out of the sandbox: {said}") from None
    return frozenset(f"{folder}/{os.fsdecode(name)}".rstrip("/") for name in done.stdout.split(b"\0") if name)
