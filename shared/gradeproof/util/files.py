"""Reads folders into tuples of File values, which can be hashed, patched, stored, archived and sent to a sandbox."""

import errno
import hashlib
import io
import os
import stat
import tarfile
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal, NamedTuple

from gradeproof.util.errors import UsageError

LEFT_OUT = {".git", "__pycache__"}
LONGEST_PATH = 1024


class File(NamedTuple):
    path: str
    data: bytes = b""  # for a link, its target
    kind: Literal["file", "executable", "link", "folder"] = "file"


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


def walk(root: Path, left_out: Collection[str] = LEFT_OUT) -> Iterator[str]:
    """Yield the relative path of everything under `root`, each folder before its contents, following no links."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(root / prefix) as entries:
            for entry in entries:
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


def read_folder(root: Path, *, most_mib: int, most_files: int, left_out: Collection[str] = LEFT_OUT) -> Files:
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
            files.append(read_file(root, name))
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


def write_folder(root: Path, files: Files) -> None:
    root.mkdir(parents=True)
    for file in files:
        path = root / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.kind == "folder":
            path.mkdir(exist_ok=True)
        elif file.kind == "link":
            path.symlink_to(os.fsdecode(file.data))
        else:
            with writing_to(path):
                path.write_bytes(file.data)
            path.chmod(0o755 if file.kind == "executable" else 0o644)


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
    """Write the files as a tar archive without owners or times, so that equal files give an equal archive."""
    with tarfile.open(fileobj=target, mode="w") as archive:
        for file in files:
            member = tarfile.TarInfo(file.path)
            member.mode = 0o777 if file.path in open_to_all else 0o644 if file.kind == "file" else 0o755
            if file.kind == "folder":
                member.type = tarfile.DIRTYPE
            elif file.kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                member.size = len(file.data)
            archive.addfile(member, io.BytesIO(file.data) if member.size else None)


def head_of(path: Path) -> bytes:
    """Return the first 64 KiB of a regular file, or nothing if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(1 << 16)
    return b""


def file_digest(path: str | Path) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(files: Iterable[File]) -> str:
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(f"{file.path}\0{file.kind}\0{len(file.data)}\0"))
        total.update(file.data)
    return total.hexdigest()


def under(folder: str, files: Files) -> list[File]:
    """Return the files moved into `folder`, preceded by that folder."""
    return [File(folder, kind="folder"), *(file._replace(path=f"{folder}/{file.path}") for file in files)]


def within(folder: str, files: Files) -> Files:
    """Return the files that are inside `folder`, with paths relative to it."""
    return tuple(f._replace(path=f.path[len(folder) + 1 :]) for f in files if f.path.startswith(f"{folder}/"))
