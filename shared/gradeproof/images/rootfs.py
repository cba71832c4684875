"""An image's file system, unpacked once for bubblewrap."""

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

from gradeproof.images.leftovers import scratch
from gradeproof.util import paths


def unpack(image_id: str, export: Callable[[IO[bytes]], object], mount_points: Iterable[str], hosts: str) -> None:
    """`export` writes the file system as a tar archive. It is called only if the image is not unpacked yet."""
    target = paths.rootfs(image_id)
    if target.is_dir():
        return
    previous = os.umask(0o022)  # Root runs bubblewrap as nobody, who has to get in.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if target.is_dir():
                return
            with scratch(target.parent) as folder, tempfile.TemporaryFile(dir=folder) as archive:
                export(archive)
                archive.seek(0)
                extract(archive, root := folder / "root", like=_latest(target.parent))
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


def _latest(folder: Path) -> Path | None:
    return max(folder.glob("[0-9a-f]" * 64), key=lambda path: path.stat().st_mtime, default=None)


def extract(archive: IO[bytes], root: Path, like: Path | None = None) -> None:
    """Takes only what any user may read, as under Docker, and no device, owner or set-id bit.

    A member is written only into a folder that this made, so never through a link. A file that the unpacked image
    `like` has too becomes a hard link to that one: a thousand tasks differ in a few files each.
    """
    root.mkdir()
    folders, files, plain_in_like = {""}, set(), {""} if like else set()
    with tarfile.open(fileobj=archive) as members:
        for member in members:
            name = os.path.normpath(member.name)
            path = root / name
            if os.path.dirname(name) not in folders or name in (".", "..") or os.path.lexists(path):
                continue
            twin = like / name if like and os.path.dirname(name) in plain_in_like else None
            if member.issym():
                path.symlink_to(member.linkname)
            elif member.isdir() and member.mode & stat.S_IXOTH:
                path.mkdir()
                folders.add(name)
                plain_in_like.update([name] if twin and not twin.is_symlink() else [])
            elif member.islnk() and os.path.normpath(member.linkname) in files:
                path.hardlink_to(root / os.path.normpath(member.linkname))
            elif member.isfile() and member.mode & stat.S_IROTH and (source := members.extractfile(member)):
                mode = 0o755 if member.mode & stat.S_IXOTH else 0o644
                if not (twin and _linked(path, twin, (stat.S_IFREG | mode, member.size, int(member.mtime)), source)):
                    source.seek(0)
                    with path.open("wb") as file:
                        shutil.copyfileobj(source, file)
                    path.chmod(mode)
                    os.utime(path, (member.mtime, member.mtime))  # Python's bytecode is valid by this time.
                files.add(name)


def _linked(path: Path, twin: Path, marks: tuple[int, int, int], source: IO[bytes]) -> bool:
    with suppress(OSError):
        status = twin.lstat()
        if (status.st_mode, status.st_size, int(status.st_mtime)) == marks:
            with twin.open("rb") as file:
                if all(chunk == source.read(len(chunk)) for chunk in iter(lambda: file.read(1 << 20), b"")):
                    path.hardlink_to(twin)
                    return True
    return False
