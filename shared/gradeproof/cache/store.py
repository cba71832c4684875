"""Stores cached results on disk. It needs no lock: each file is written atomically, and verified when it is read.

entries/KEY       a checksum, a header, a value and the small files of one result
objects/SHA256    a large file, stored once for all the entries that name it
"""

import functools
import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gradeproof.model.setup import Say
from gradeproof.util.files import file_digest, read_file, whole, write_whole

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
                status = (run / name).lstat()
                # A candidate's modes may decide its grade.
                mode = status.st_mode & 0o777 if stat.S_ISREG(status.st_mode) and "/candidate/" in name else None
                if stat.S_ISREG(status.st_mode) and status.st_size > min(room, LARGEST_INLINE):
                    files.append([name, "file", mode, 0, *self._put_object(run / name)])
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
        """Copy an entry's files into a run. If one fails or is damaged, remove them all and return False."""
        start = 0
        make_folder = functools.cache(functools.partial(os.makedirs, exist_ok=True))
        with suppress(OSError), ExitStack() as undo:
            for name, kind, mode, size, written, stored in entry.files:
                path = f"{run}/{name}"
                data = entry.data[start : (start := start + size)]
                make_folder(path if kind == "folder" else os.path.dirname(path))
                if not os.path.lexists(path):  # Trials share cases and blobs.
                    undo.callback(os.unlink, path)
                    if stored:
                        shutil.copyfile(self._verified_object(stored, written), path)
                    else:
                        _write(path, kind, bytes(data))
                    if mode is not None:
                        os.chmod(path, mode)
            undo.pop_all()
            return True
        return False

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

    def _put_object(self, source: Path) -> tuple[int, str]:
        path = self.root / "objects" / file_digest(source)
        if not (path.exists() and file_digest(path) == path.name):
            with whole(path) as partial:
                shutil.copyfile(source, partial)
        return path.stat().st_mtime_ns, path.name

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


def _write(path: str, kind: str, data: bytes) -> None:
    if kind == "link":
        os.symlink(data, os.fsencode(path))
    else:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o777 if kind == "executable" else 0o666), "wb") as file:
            file.write(data)
