"""Stores cached results on disk. It needs no lock: each file is written atomically, and verified when it is read.

entries/KEY       a checksum, a header, a value and the small files of one result
objects/SHA256    a large file or a blob, stored once for all the entries that name it
"""

import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gradeproof.model.setup import Say
from gradeproof.util.files import file_digest, kept_digest, read_file, whole, write_whole

LARGEST_INLINE = 32 << 10
MOST_INLINE = 16 << 20
# An object this young may belong to an entry that another run is about to write.
YOUNG_SECONDS = 3600


class CacheEntry(NamedTuple):
    value: bytes
    files: list[list[Any]]  # for each: its path, kind, mode and inline size, and any object's time and name
    data: memoryview  # the small files, concatenated


@dataclass
class Store:
    root: Path
    say: Say
    _failed: bool = False
    _sound: dict[str, int] = field(default_factory=dict)  # the time of each object that this store wrote or verified

    def get(self, key: str) -> CacheEntry | None:
        """Return an entry, or None if it is missing or damaged."""
        if entry := _read(path := self.root / "entries" / key):
            with suppress(OSError):
                os.utime(path)  # for pruning by age
        return entry

    def put(self, key: str, value: bytes, run: Path = Path(), paths: Iterable[str] = ()) -> None:
        """Store a value with some files of a run. An unwritable cache is reported once, and is not an error."""
        try:
            self.root.mkdir(parents=True, exist_ok=True, mode=0o700)  # It holds solutions and cases.
            files, parts = [], []
            room = MOST_INLINE
            for name in paths:
                status = os.lstat(path := f"{run}/{name}")
                is_regular = stat.S_ISREG(status.st_mode)
                # A candidate's modes may decide its grade.
                mode = status.st_mode & 0o777 if is_regular and "/candidate/" in name else None
                is_shared = name.startswith("blobs/")  # Most trials of a task name the same ones.
                if is_regular and (is_shared or status.st_size > min(room, LARGEST_INLINE)):
                    files.append([name, "file", mode, 0, *self._put_object(path)])
                else:
                    file = read_file(run, name)
                    files.append([name, file.kind, mode, len(file.data), None, None])
                    parts.append(file.data)
                    room -= len(file.data)
            body = b"".join([json.dumps([key, len(value), files]).encode(), b"\n", value, *parts])
            write_whole(self.root / "entries" / key, hashlib.sha256(body).digest() + body)
        except OSError as error:
            if not self._failed:
                self.say(f"nothing is cached, since {self.root} cannot be written ({error.strerror})")
            self._failed = True

    def drop(self, key: str) -> None:
        with suppress(OSError):
            (self.root / "entries" / key).unlink()

    def restore(self, entry: CacheEntry, run: Path) -> bool:
        """Copy an entry's files into a run. If one fails or is damaged, remove all but whole blobs and return False."""
        written, folders, start = list[str](), set[str](), 0
        try:
            for name, kind, mode, size, stored_at, stored in entry.files:
                path = f"{run}/{name}"
                data = entry.data[start : (start := start + size)]
                if (folder := path if kind == "folder" else path.rpartition("/")[0]) not in folders:
                    _make_folder(folder)
                    folders.add(folder)
                if kind != "folder":
                    written.append(path)
                    try:
                        _write(path, kind, mode, self._verified_object(stored, stored_at) if stored else data)
                    except FileExistsError:  # Trials share cases and blobs.
                        written.pop()
                    else:
                        if name.startswith("blobs/"):  # Another process may already count on it.
                            written.pop()
        except BaseException as error:
            for path in written:
                with suppress(OSError):
                    os.unlink(path)
            if not isinstance(error, OSError):
                raise
            return False
        return True

    def prune(self, unused_seconds: float, *, dry_run: bool) -> tuple[int, int]:
        """Remove unused entries and their objects. Return the number of entries, and the bytes freed."""
        now = time.time()
        doomed = list[tuple[Path, os.stat_result]]()
        needed = set[str]()
        for path, status in self._listed("entries"):
            if now - status.st_mtime < unused_seconds and (entry := _read(path)):
                needed.update(name for *_, name in entry.files)
            else:
                doomed.append((path, status))
        count = len(doomed)
        young = min(unused_seconds, YOUNG_SECONDS)
        doomed += [(p, s) for p, s in self._listed("objects") if p.name not in needed and now - s.st_mtime >= young - 1]
        for path, _ in () if dry_run else doomed:
            path.unlink(missing_ok=True)
        return count, sum(status.st_size for _, status in doomed)

    def _listed(self, folder: str) -> Iterator[tuple[Path, os.stat_result]]:
        for path in (self.root / folder).glob(f"*{'[0-9a-f]' * 64}*"):  # Any other name is not ours.
            with suppress(FileNotFoundError):
                yield path, path.lstat()

    def _put_object(self, source: str) -> tuple[int, str]:
        """Store a large file unless it is there already. Return its object's time and name."""
        path = f"{self.root}/objects/{(name := kept_digest(source))}"
        with suppress(FileNotFoundError):
            if (stored_at := os.stat(path).st_mtime_ns) == self._sound.get(name) or file_digest(path) == name:
                self._sound[name] = stored_at
                return stored_at, name
        with whole(Path(path)) as partial:
            shutil.copyfile(source, partial)
            self._sound[name] = partial.stat().st_mtime_ns
        return self._sound[name], name

    def _verified_object(self, name: str, written: int) -> str:
        """Return an object's path. Hashing all objects would slow a cached run, so only a modified one is hashed."""
        path = f"{self.root}/objects/{name}"
        if os.stat(path).st_mtime_ns != written and file_digest(path) != name:
            raise OSError(f"{path} is damaged")
        return path


def _read(path: Path) -> CacheEntry | None:
    with suppress(OSError):
        view = memoryview(data := path.read_bytes())
        if hashlib.sha256(view[32:]).digest() == data[:32]:
            start = data.index(b"\n", 32) + 1
            key, size, files = json.loads(data[32:start])
            return CacheEntry(data[start : start + size], files, view[start + size :]) if key == path.name else None
    return None


def _make_folder(path: str) -> None:
    try:
        os.mkdir(path)
    except (FileExistsError, FileNotFoundError):
        os.makedirs(path, exist_ok=True)


def _write(path: str, kind: str, mode: int | None, source: memoryview | str) -> None:
    """Create a file from data, or as a copy of the file `source`. Raise FileExistsError if it is there already."""
    if isinstance(source, str):
        if os.path.lexists(path):
            raise FileExistsError(path)
        shutil.copyfile(source, path)
    elif kind == "link":
        os.symlink(bytes(source), os.fsencode(path))
    else:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if kind == "executable" else 0o666)
        try:  # Python's file objects would double the time.
            while source:
                source = source[os.write(descriptor, source) :]
        finally:
            os.close(descriptor)
    if mode is not None:
        os.chmod(path, mode)
