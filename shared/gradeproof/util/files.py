"""Reads folders into tuples of File values, which can be hashed, patched, stored, archived and sent to a sandbox."""

import errno
import functools
import hashlib
import io
import os
import re
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from gradeproof.util.errors import UsageError

LEFT_OUT = {".git", "__pycache__"}
LONGEST_PATH = 1024
# What a run writes into its folder, also under the temporary names of `whole`. The folder may have other files too.
RUN_FILES = re.compile(r"tasks|blobs|earlier|debug\.log|run\.json|results\.json|\..+\.[0-9a-f]{8}")
RUN_PAGES = re.compile(r"(gradeproof-)?(report\.html|junit\.xml|summary\.md)")  # The user may have one of that name.
RUN_RECORD = re.compile(rb'\{\s*"version": \d+,\s*"id": "\d{8}-\d{6}-[0-9a-f]{6}"')  # how its run.json starts


class OnDisk(NamedTuple):
    """Where a file's contents are, if they are not kept in memory."""

    path: str
    size: int
    sha256: str


class File(NamedTuple):
    path: str
    data: bytes = b""  # for a link, its target
    kind: Literal["file", "executable", "link", "folder"] = "file"
    # A container task's files keep their mode and time, as under Docker, and the large ones have no `data`.
    mode: int | None = None
    mtime: int = 0
    on_disk: OnDisk | None = None

    @property
    def size(self) -> int:
        return self.on_disk.size if self.on_disk else len(self.data)

    @property
    def permissions(self) -> int:
        usual = 0o644 if self.kind == "file" else 0o755
        return usual if self.mode is None else self.mode

    def open(self) -> IO[bytes]:
        return open(self.on_disk.path, "rb") if self.on_disk else io.BytesIO(self.data)


Files = tuple[File, ...]


class FolderError(UsageError):
    """A folder is too large, or holds something that cannot be copied."""


def real_path(path: str | Path) -> Path:
    """Resolve a path's links. Unlike `Path.resolve`, this reports a loop of links alike on every Python version."""
    try:
        os.stat(path)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UsageError(f"{path} is a loop of links; remove it, or point it at a real file or folder") from None
    return Path(os.path.realpath(path))


def entries_of(folder: str | Path) -> list[os.DirEntry[str]]:
    """List a folder without what runs of gradeproof wrote there, which has solutions and is no part of any task."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    if _is_run(folder):
        entries = [entry for entry in entries if not RUN_FILES.fullmatch(entry.name) and not _is_page(entry)]
    return [e for e in entries if not (e.is_dir(follow_symlinks=False) and _is_run(e.path) and not entries_of(e.path))]


def _is_page(entry: os.DirEntry[str]) -> bool:
    return bool(RUN_PAGES.fullmatch(entry.name)) and b"gradeproof" in head_of(Path(entry.path))[:100]


def _is_run(folder: str | Path) -> bool:
    return os.access(record := f"{folder}/run.json", os.R_OK) and bool(RUN_RECORD.match(head_of(Path(record))))


def walk(root: Path, left_out: Collection[str] = LEFT_OUT) -> Iterator[str]:
    """Yield the relative paths under `root`, each folder before its contents, following no links and skipping runs."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        for entry in entries_of(root / prefix):
            if entry.name not in left_out:
                yield prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")


def read_file(root: Path, name: str) -> File:
    path = root / name
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return File(name, os.fsencode(os.readlink(path)), "link")
    if stat.S_ISDIR(mode):
        return File(name, kind="folder")
    if not stat.S_ISREG(mode):
        raise FolderError(f"{path} is not a file, a folder or a link; remove it")
    return File(name, path.read_bytes(), "executable" if mode & stat.S_IXUSR else "file")


def read_exactly(root: Path, name: str, *, in_memory: int = 0) -> File:
    """Read a file with its mode and time. If it has more than `in_memory` bytes, its contents stay on disk."""
    status = (path := root / name).lstat()
    if stat.S_ISREG(status.st_mode) and status.st_size > in_memory:
        kind: Any = "executable" if status.st_mode & stat.S_IXUSR else "file"
        file = File(name, kind=kind, on_disk=OnDisk(str(path), status.st_size, file_digest(path)))
    else:
        file = read_file(root, name)
    mode = None if file.kind == "link" else status.st_mode & 0o777
    return file._replace(mode=None if mode == file.permissions else mode, mtime=max(0, int(status.st_mtime)))


def read_folder(
    root: Path,
    *,
    most_mib: int,
    most_files: int,
    left_out: Collection[str] = LEFT_OUT,
    read: Callable[[Path, str], File] = read_file,
) -> Files:
    """Return everything under `root`, sorted by path. Raises FolderError if that exceeds the limits."""
    files: list[File] = []
    size = 0
    try:
        for name in walk(root, left_out):
            size += (root / name).lstat().st_size if not (root / name).is_dir() else 0
            if size > most_mib << 20 or len(files) >= most_files:
                raise FolderError(f"{root} holds more than {most_mib} MiB or {most_files:,} files; remove some")
            if len(os.fsencode(name)) > LONGEST_PATH:
                raise FolderError(f"{root} holds a path of more than {LONGEST_PATH:,} bytes; shorten it")
            files.append(read(root, name))
    except OSError as error:
        raise FolderError(f"cannot read {error.filename}: {error.strerror}") from None
    return tuple(sorted(files))


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Put the path into an OSError that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or (str(path) if error.errno else None)
        raise


def write_folder(root: Path, files: Files, copies: dict[object, Path] | None = None) -> None:
    """Create a folder of these files. `copies` records the large ones, so that a later call can link to them."""
    root.mkdir(parents=True)
    for file in files:
        path = root / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.kind == "folder":
            path.mkdir(exist_ok=True)
        elif file.kind == "link":
            path.symlink_to(os.fsdecode(file.data))
        elif file.on_disk and copies and (copy := copies.get((file.on_disk, file.permissions))):
            path.hardlink_to(copy)
        else:
            with writing_to(path), file.open() as source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
            path.chmod(file.permissions | stat.S_IRUSR)
            if file.on_disk and copies is not None:
                copies[file.on_disk, file.permissions] = path


def write_new_folder(root: Path, files: Files) -> None:
    """Create the folder `root` atomically. It must be missing or empty."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{root.name}.", dir=root.parent) as beside:
        write_folder(Path(beside, "new"), files)
        Path(beside, "new").replace(root)


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, and then rename it to `path`, so that no reader sees a partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with writing_to(path):
            yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with whole(path) as partial:
        partial.write_bytes(data)


def write_tar(target: IO[bytes], files: Iterable[File], open_to_all: Collection[str] = ()) -> None:
    """Write the files as a tar archive without owners. Equal files give an equal archive."""
    with tarfile.open(fileobj=target, mode="w") as archive:
        for file in files:
            member = tarfile.TarInfo(file.path)
            member.mode = 0o777 if file.path in open_to_all else file.permissions
            member.mtime = file.mtime
            if file.kind == "folder":
                member.type = tarfile.DIRTYPE
            elif file.kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                member.size = file.size
            with file.open() as contents:
                archive.addfile(member, contents)


def spool() -> IO[bytes]:
    """Return a temporary file, which stays in memory while it is small."""
    return tempfile.SpooledTemporaryFile(1 << 20)


def tar_of(files: Iterable[File], open_to_all: Collection[str] = ()) -> IO[bytes]:
    """Return a temporary file with a tar archive of the files, ready to be read."""
    write_tar(archive := spool(), files, open_to_all)
    archive.seek(0)
    return archive


def head_of(path: Path) -> bytes:
    """Return the first 64 KiB of a regular file, or nothing if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(1 << 16)
    return b""


def file_digest(path: str | Path) -> str:
    total = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 16):  # `hashlib.file_digest` first clears a buffer, which a small file pays for.
            total.update(chunk)
    return total.hexdigest()


def kept_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file that gradeproof wrote once. It is read again only if it was changed or replaced."""
    status = os.stat(path)
    return _digest_at(os.fspath(path), status.st_ino, status.st_size, status.st_ctime_ns)


@functools.lru_cache(maxsize=4096)
def _digest_at(path: str, *_stamp: int) -> str:
    return file_digest(path)


def digest(files: Iterable[File]) -> str:
    """Hash the files' paths, modes and contents, for a cache key or a tag."""
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(f"{file.path}\0{file.kind}{file.mode or ''}\0{file.size}\0"))
        total.update(file.on_disk.sha256.encode() if file.on_disk else file.data)
    return total.hexdigest()


def under(folder: str, files: Files) -> list[File]:
    """Return the files moved into `folder`, preceded by that folder."""
    return [File(folder, kind="folder"), *(file._replace(path=f"{folder}/{file.path}") for file in files)]


def within(folder: str, files: Files) -> Files:
    """Return the files that are inside `folder`, with paths relative to it."""
    return tuple(f._replace(path=f.path[len(folder) + 1 :]) for f in files if f.path.startswith(f"{folder}/"))
