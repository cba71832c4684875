"""All that a task is made of, hashed without loading it."""

import hashlib
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gradeproof.formats.code_rows.reading import file_of, row_at
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, file_digest

# The folders in which a task keeps candidates, apart from the reference.
CANDIDATES = ("alternatives", "bugs", "cheats")
LEFT_OUT = (".git", "__pycache__")  # at the top; below it they may go into an image
MOST_FILES, DEEPEST = 100_000, 100
Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class Contents:
    place: Path
    states: dict[str, str]  # by path: a kind, and a hash or a link's target
    stamps: dict[str, Stamp]

    @cached_property
    def digest(self) -> str:
        return self.digest_of(lambda _: True)

    def digest_of(self, wanted: Callable[[str], bool]) -> str:
        return hashlib.sha256(
            ascii(sorted(pair for pair in self.states.items() if wanted(pair[0]))).encode()
        ).hexdigest()

    def is_current(self) -> bool:
        """False once a file was edited, since a grader is read later than it is hashed."""
        try:
            return all(_stamp(os.stat(f"{self.place}/{path}")) == stamp for path, stamp in self.stamps.items())
        except OSError:
            return False

    def files(self) -> Files:
        """With a copy in place of each link that the loader follows."""
        found = []
        for path, state in sorted(self.states.items()):
            kind, _, rest = state.partition(" ")
            if kind == "folder":
                found.append(File(path, kind="folder"))
            elif kind == "link":
                found.append(File(path, os.fsencode(rest), "link"))
            else:
                found.append(File(path, (self.place / path).read_bytes(), "file" if kind == "file" else "executable"))
        return tuple(found)


def contents_of(place: Path) -> Contents:
    if file := file_of(place):
        return Contents(place, {"": row_at(file, place).digest}, {})
    contents = Contents(place, {}, {})
    try:
        for path, status in list(_listed(place)):  # A folder that is too large is refused before anything is read.
            if stat.S_ISREG(status.st_mode):
                kind = "executable" if status.st_mode & stat.S_IXUSR else "file"
                contents.states[path] = f"{kind} {file_digest(f'{place}/{path}')}"
                contents.stamps[path] = _stamp(status)
            elif stat.S_ISLNK(status.st_mode):
                contents.states[path] = f"link {os.readlink(place / path)}"
            elif stat.S_ISDIR(status.st_mode):
                contents.states[path] = "folder"
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be read ({error.strerror})") from None
    return contents


def require_within_limits(folder: Path) -> None:
    with suppress(OSError):  # Whoever reads that file says so.
        deque(_listed(folder), maxlen=0)


def _listed(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """The loader of a native task follows a link that stands for one of its parts, and so does this."""
    follows, pending, count = os.path.exists(f"{folder}/grader.py"), [""], 0
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{folder}/{prefix}") as entries:
            for entry in (entry for entry in entries if prefix or entry.name not in LEFT_OUT):
                if (count := count + 1) > MOST_FILES or prefix.count("/") >= DEEPEST:
                    what = f"{MOST_FILES:,} files" if count > MOST_FILES else f"{DEEPEST} levels of folders"
                    raise UsageError(f"{folder} holds more than {what}; remove what is not needed, or pack it")
                part = follows and (not prefix or prefix[:-1] in CANDIDATES) and entry.is_symlink()
                status = entry.stat(follow_symlinks=part and os.path.exists(entry.path))
                yield prefix + entry.name, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{prefix}{entry.name}/")


def links_in(folder: Path) -> Iterator[Path]:
    """Where its links lead."""
    return (Path(os.path.realpath(folder / path)) for path, _ in _listed(folder) if (folder / path).is_symlink())


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_ctime_ns
