"""The cache on disk. It needs no lock: each file appears whole, and each is checked when it is read.

entries/KEY       a checksum, a header, a value and the small files of one piece of work
objects/SHA256    a large file, once for all the entries that name it
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gradeproof.model.setup import Say
from gradeproof.util.files import file_digest, read_file, whole, write_whole

LARGEST_INLINE = 32 << 10
# An object this young may belong to an entry that another run is about to write.
YOUNG_SECONDS = 3600


@dataclass(frozen=True)
class CacheEntry:
    value: bytes
    files: list[list[Any]]  # each a path, a kind, a size, and the name of its object if it is large
    data: memoryview  # the small files, one after another

    @property
    def paths(self) -> list[str]:
        return [path for path, *_ in self.files]


@dataclass
class Store:
    root: Path
    say: Say
    _digests: dict[Path, str] = field(default_factory=dict)  # of a run's large files, which never change
    _failed: bool = False

    def get(self, key: str) -> CacheEntry | None:
        """None if it is not there, or is damaged."""
        path = self.root / "entries" / key
        entry = _read(path)
        if entry is None or not all(self._is_sound(name, size) for _, _, size, name in entry.files if name):
            return None
        with suppress(OSError):
            os.utime(path)  # for pruning by age
        return entry

    def put(self, key: str, value: bytes, run: Path = Path(), paths: Iterable[str] = ()) -> None:
        """A cache that cannot be written costs only time, so that is said once and is no error."""
        try:
            self.root.mkdir(parents=True, exist_ok=True, mode=0o700)  # It holds solutions and cases.
            files, parts = [], []
            for path in paths:
                status = (run / path).lstat()
                if status.st_size > LARGEST_INLINE and not status.st_mode & 0o100:
                    files.append([path, "file", status.st_size, self._object(run / path, status.st_size)])
                else:
                    file = read_file(run, path)
                    files.append([path, file.kind, len(file.data), None])
                    parts.append(file.data)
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
        """Adds its files to a run. If that fails, none of them stays."""
        written, folders, start = list[str](), set[str](), 0
        try:
            for name, kind, size, stored in entry.files:
                path, data = f"{run}/{name}", entry.data[start : start + size]
                start += 0 if stored else size
                if (folder := path if kind == "folder" else path.rpartition("/")[0]) not in folders:
                    _make(folder)
                    folders.add(folder)
                if kind != "folder":
                    written.append(path)
                    try:
                        _write(path, kind, f"{self.root}/objects/{stored}" if stored else data)
                    except FileExistsError:  # Trials share cases and blobs.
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
        """Gives the number of entries that go, and the bytes of those and of their objects."""
        now, doomed, needed = time.time(), list[tuple[Path, os.stat_result]](), set[str]()
        for path, status in self._listed("entries"):
            if now - status.st_mtime < unused_seconds and (entry := _read(path)):
                needed.update(name for *_, name in entry.files)
            else:
                doomed.append((path, status))
        count, young = len(doomed), min(unused_seconds, YOUNG_SECONDS)
        doomed += [(p, s) for p, s in self._listed("objects") if p.name not in needed and now - s.st_mtime >= young - 1]
        for path, _ in () if dry_run else doomed:
            path.unlink(missing_ok=True)
        return count, sum(status.st_size for _, status in doomed)

    def _listed(self, folder: str) -> Iterator[tuple[Path, os.stat_result]]:
        for path in (self.root / folder).glob("*"):
            with suppress(FileNotFoundError):
                yield path, path.lstat()

    def _object(self, source: Path, size: int) -> str:
        name = self._digests[source] = self._digests.get(source) or file_digest(source)
        if not self._is_sound(name, size):
            with whole(self.root / "objects" / name) as partial:
                shutil.copyfile(source, partial)
                _seal(partial, name)
        return name

    def _is_sound(self, name: str, size: int) -> bool:
        """Hashing every object would take longer than the rest of a cached run, so only one that was touched is."""
        path = f"{self.root}/objects/{name}"
        try:
            status = os.stat(path)
            if status.st_size == size and status.st_mtime_ns % 10**9 == _mark(name):
                return True
            if sound := status.st_size == size and file_digest(path) == name:
                _seal(Path(path), name)
        except OSError:
            return False
        return sound


def _mark(name: str) -> int:
    return int(name[:7], 16) + 1


def _seal(path: Path, name: str) -> None:
    """Puts a mark in the nanoseconds of its time, which any write wipes out."""
    moment = int(time.time()) * 10**9 + _mark(name)
    os.utime(path, ns=(moment, moment))


def _read(path: Path) -> CacheEntry | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    view = memoryview(data)
    if hashlib.sha256(view[32:]).digest() != data[:32]:
        return None
    start = data.index(b"\n", 32) + 1
    key, size, files = json.loads(data[32:start])
    return CacheEntry(data[start : start + size], files, view[start + size :]) if key == path.name else None


def _make(folder: str) -> None:
    try:
        os.mkdir(folder)
    except (FileExistsError, FileNotFoundError):
        os.makedirs(folder, exist_ok=True)


def _write(path: str, kind: str, source: str | memoryview) -> None:
    if isinstance(source, str):
        try:
            os.link(source, path)
        except OSError:  # on another file system
            if os.path.lexists(path):
                raise FileExistsError from None
            shutil.copyfile(source, path)
    elif kind == "link":
        os.symlink(bytes(source), os.fsencode(path))
    else:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if kind == "executable" else 0o666)
        try:
            while source:
                source = source[os.write(descriptor, source) :]
        finally:
            os.close(descriptor)
