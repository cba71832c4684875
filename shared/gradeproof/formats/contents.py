"""Hashes a task's files once, without loading the task. The cache key, manifests and certificate all use the result."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from gradeproof.formats.registry import formats
from gradeproof.model.pins import PINS
from gradeproof.model.rulings import RULINGS_FILE
from gradeproof.model.task import TaskRef, any_file
from gradeproof.util.errors import UsageError
from gradeproof.util.files import LEFT_OUT, File, Files, entries_of, file_digest, walk

# The folders in which a task keeps its candidates, apart from the reference.
CANDIDATES = ("alternatives", "bugs", "cheats", PINS)
MOST_FILES, DEEPEST, LARGEST_TEXT = 100_000, 100, 256 << 10


@dataclass(frozen=True)
class Contents:
    """The state of every file of one task at the time that it was hashed."""

    root: Path
    # By relative path: "folder", "link TARGET", "file SHA256" or "executable SHA256".
    states: dict[str, str] = field(default_factory=dict)
    modes: dict[str, int] = field(default_factory=dict)
    stamps: dict[str, object] = field(default_factory=dict)
    followed: dict[str, str] = field(default_factory=dict)  # the target of each link that was followed
    outside: dict[Path, object] = field(default_factory=dict)  # the stamps of the files among a format's `inputs`

    @cached_property
    def digest(self) -> str:
        """A hash of every path with its mode, and with the files that its links lead to."""
        return _hashed((path, state, self.modes.get(path)) for path, state in self.states.items())

    def digest_for_grading(self, wanted: Callable[[str], bool] = any_file) -> str:
        """Hash the wanted paths without what `review` writes, since a ruling changes no grade."""
        states: list[tuple[str, str, int | None]] = []
        for path, state in self.states.items():
            if path.endswith(".dockerignore") and "/" not in path and state.startswith("file "):
                lines = (self.root / path).read_bytes().splitlines()
                own = [line for line in lines if line not in (PINS.encode(), os.fsencode(path))]
                states += [(path, ascii(own), None)] if own else []
            elif wanted(path) and path not in (PINS, f"{PINS}/{RULINGS_FILE}"):
                states.append((path, state, self.modes.get(path)))
        return _hashed(states)

    def sha256(self, wanted: Callable[[str], bool] = any_file) -> str:
        """Return the digest that manifests store: of names, contents and link targets, with no link followed."""
        if "" in self.states:  # The task is a file, or part of one.
            return self.states[""]
        total = hashlib.sha256()
        behind_links = tuple(f"{path}/" for path in self.followed)
        for path, state in sorted(self.states.items()):
            value = self.followed.get(path) or state.partition(" ")[2]
            if value and wanted(path) and not path.startswith(behind_links) and LEFT_OUT.isdisjoint(path.split("/")):
                total.update(os.fsencode(f"{path}\0{value}\0"))
        return total.hexdigest()

    def is_current(self, apart_from: tuple[str, ...] = ()) -> bool:
        """Return whether no file was edited, added or removed since. A grader is read later than it is hashed."""
        stamps = (pair for pair in self.stamps.items() if pair[0].partition("/")[0] not in apart_from)
        try:
            own = all(_stamp(f"{self.root}/{path}".removesuffix("/")) == stamp for path, stamp in stamps)
            return own and all(_stamp(str(path)) == stamp for path, stamp in self.outside.items())
        except OSError:
            return False

    def text_files(self) -> Files:
        """Read the files of the task's own folder that are small, and hold no binary data."""
        paths = (path for path, state in sorted(self.states.items()) if path in self.modes and state != "folder")
        small = (File(path, (self.root / path).read_bytes()) for path in paths if self._is_small(path))
        return tuple(file for file in small if b"\0" not in file.data)

    def _is_small(self, path: str) -> bool:
        return (self.root / path).is_file() and (self.root / path).stat().st_size <= LARGEST_TEXT

    def files(self) -> Files:
        """Read the task's files, with a copy in place of each link that was followed."""
        found = []
        for path, state in sorted(self.states.items()):
            kind, _, rest = state.partition(" ")
            if kind == "folder":
                found.append(File(path, kind="folder"))
            elif kind == "link":
                found.append(File(path, os.fsencode(rest), "link"))
            else:
                found.append(File(path, (self.root / path).read_bytes(), "file" if kind == "file" else "executable"))
        return tuple(found)


def _hashed(states: Iterable[tuple[str, str, int | None]]) -> str:
    return hashlib.sha256(ascii(sorted(states)).encode()).hexdigest()


def contents_of(ref: TaskRef) -> Contents:
    """Hash a task. Raise UsageError if it cannot be read, or exceeds the limits on a task's size."""
    contents = Contents(ref.source) if ref.address else _own_contents(ref)
    try:
        for name, given in inputs_of(ref).items():
            if isinstance(given, Path):
                contents.outside[given] = _stamp(str(given))
            contents.states[name] = f"file {file_digest(given) if isinstance(given, Path) else given}"
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be read ({error.strerror})") from None
    return contents


def inputs_of(ref: TaskRef) -> Mapping[str, Path | str]:
    """Return what a task depends on beside its own folder."""
    inputs = formats()[ref.format].inputs if ref.format else None
    found = dict(inputs(ref)) if inputs else {}
    if (pins := pins_folder(ref)).parent != ref.source and pins.is_dir():
        found |= {f"{PINS}/{path}": pins / path for path in walk(pins) if (pins / path).is_file()}
    return found


def pins_folder(ref: TaskRef) -> Path:
    """Return where a task's pins are kept: in its folder or, if it has none of its own, beside its file."""
    if ref.id is None and ref.source.is_dir():
        return ref.source / PINS
    own = quote(ref.name, safe="", errors="backslashreplace").replace(".", "%2E")
    return ref.source.parent / PINS / ref.source.name / own


def _own_contents(ref: TaskRef) -> Contents:
    root = ref.source
    if ref.format and ref.id and (members := formats()[ref.format].members):
        return Contents(root, {"": members(root)[ref.id]})
    try:
        contents = Contents(root, stamps={"": _stamp(str(root))})
        if root.is_file():
            contents.states[""] = file_digest(root)
            return contents
        for path, status, is_link in list(_listed(root)):  # A folder that is too large is refused before any read.
            if stat.S_ISLNK(status.st_mode):
                contents.states[path] = f"link {os.readlink(root / path)}"
                continue
            contents.stamps[path] = _stamp(f"{root}/{path}")
            contents.modes[path] = status.st_mode & 0o777
            if is_link:
                contents.followed[path] = os.readlink(root / path)
            if stat.S_ISREG(status.st_mode):
                kind = "executable" if status.st_mode & stat.S_IXUSR else "file"
                contents.states[path] = f"{kind} {file_digest(f'{root}/{path}')}"
            elif stat.S_ISDIR(status.st_mode):
                contents.states[path] = "folder"
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be read ({error.strerror})") from None
    return contents


def links_in(folder: Path) -> Iterator[Path]:
    """Yield the real path that each link in a task's folder leads to."""
    return (Path(os.path.realpath(folder / path)) for path, _, is_link in _listed(folder) if is_link)


def _listed(folder: Path) -> Iterator[tuple[str, os.stat_result, bool]]:
    """Yield each path in a task's folder with its status, and whether it is a link.

    Beside a grader.py, a link that stands for a part of the task is followed, as that task's loader does.
    """
    follows = os.path.exists(f"{folder}/grader.py")
    pending, count = [""], 0
    while pending:
        prefix = pending.pop()
        # Below the top, .git and __pycache__ may go into an image, so they count.
        for entry in (entry for entry in entries_of(f"{folder}/{prefix}") if prefix or entry.name not in LEFT_OUT):
            if (count := count + 1) > MOST_FILES or prefix.count("/") >= DEEPEST:
                what = f"{MOST_FILES:,} files" if count > MOST_FILES else f"{DEEPEST} levels of folders"
                raise UsageError(f"{folder} holds more than {what}; remove what is not needed, or pack it")
            is_part = follows and (not prefix or prefix[:-1] in CANDIDATES) and entry.is_symlink()
            status = entry.stat(follow_symlinks=is_part and os.path.exists(entry.path))
            yield prefix + entry.name, status, entry.is_symlink()
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{prefix}{entry.name}/")


def _stamp(path: str) -> object:
    """Return a value that changes when a file is edited, or when a folder gains or loses an entry."""
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        return {entry.name for entry in entries_of(path)} - LEFT_OUT
    return status.st_ino, status.st_size, status.st_ctime_ns
