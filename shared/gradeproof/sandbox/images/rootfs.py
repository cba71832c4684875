"""Unpacks an image's file system into the cache, once, for bubblewrap to use as its root."""

import os
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from filelock import FileLock

from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.util import paths
from gradeproof.util.files import writing_to


def unpack(image_id: str, export: Callable[[IO[bytes]], object], mount_points: Iterable[str], hosts: str) -> None:
    """Unpack an image into the cache unless it is there already. `export` writes its file system as a tar archive."""
    target = paths.rootfs(image_id)
    if target.is_dir():
        return
    previous = os.umask(0o022)  # Root runs bubblewrap as nobody, who has to get in.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with writing_to(target), FileLock(target.with_suffix(".lock")):
            if target.is_dir():
                return
            with scratch(target.parent) as folder, tempfile.TemporaryFile(dir=folder) as archive:
                export(archive)
                archive.seek(0)
                latest = max(target.parent.glob("[0-9a-f]" * 64), key=os.path.getmtime, default=None)
                extract(archive, root := folder / "root", like=latest)
                for name in mount_points:
                    if (root / name).is_symlink():
                        (root / name).unlink()
                    (root / name).mkdir(exist_ok=True)
                if not (root / "etc").is_symlink() and (root / "etc").is_dir():
                    (root / "etc/hosts").unlink(missing_ok=True)  # Docker fills it in only when a container starts.
                    (root / "etc/hosts").write_text(hosts)
                root.rename(target)
    finally:
        os.umask(previous)


def extract(archive: IO[bytes], root: Path, like: Path | None = None) -> None:
    """Extract the world-readable part of a tar archive into `root`, without devices, owners or set-id bits.

    A member is written only into a folder that this call created, so never through a link. A file that is identical in
    the unpacked image `like` becomes a hard link to it, since the images of a suite differ in only a few files.
    """
    root.mkdir()
    folders = {""}
    files = set()
    shared_folders = {""}  # those that are not links in `like`, and so are safe to look into
    with tarfile.open(fileobj=archive) as members:
        for member in members:
            name = os.path.normpath(member.name)
            path = root / name
            if os.path.dirname(name) not in folders or name in (".", "..") or os.path.lexists(path):
                continue
            existing = like / name if like and os.path.dirname(name) in shared_folders else None
            if member.issym():
                path.symlink_to(member.linkname)
            elif member.isdir() and member.mode & stat.S_IXOTH:
                path.mkdir()
                folders.add(name)
                if existing and not existing.is_symlink():
                    shared_folders.add(name)
            elif member.islnk() and os.path.normpath(member.linkname) in files:
                path.hardlink_to(root / os.path.normpath(member.linkname))
            elif member.isfile() and member.mode & stat.S_IROTH and (source := members.extractfile(member)):
                mode = 0o755 if member.mode & stat.S_IXOTH else 0o644
                mode_size_time = (stat.S_IFREG | mode, member.size, int(member.mtime))
                if not (existing and _link_if_identical(path, existing, mode_size_time, source)):
                    source.seek(0)
                    with path.open("wb") as file:
                        shutil.copyfileobj(source, file)
                    path.chmod(mode)
                    os.utime(path, (member.mtime, member.mtime))  # Python validates its bytecode by this time.
                files.add(name)


def _link_if_identical(path: Path, existing: Path, mode_size_time: tuple[int, int, int], source: IO[bytes]) -> bool:
    with suppress(OSError):
        status = existing.lstat()
        if (status.st_mode, status.st_size, int(status.st_mtime)) == mode_size_time:
            with existing.open("rb") as file:
                if all(chunk == source.read(len(chunk)) for chunk in iter(lambda: file.read(1 << 20), b"")):
                    path.hardlink_to(existing)
                    return True
    return False
