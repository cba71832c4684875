"""An image's file system, unpacked once for bubblewrap."""

import os
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from filelock import FileLock

from gradeproof.images import places
from gradeproof.images.engine import Engine
from gradeproof.model.task import Image, Say


def unpack(engine: Engine, image: Image, mount_points: Iterable[str], hosts: str, say: Say) -> None:
    target = places.rootfs(image.id)
    if target.is_dir():
        return
    previous = os.umask(0o022)  # Root runs bubblewrap as nobody, who has to get in.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.is_dir():
                say(f"unpacking {image.name} for bubblewrap (once)")
                partial = target.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                with tempfile.TemporaryFile(dir=target.parent) as archive:
                    engine.export(image.id, archive)
                    archive.seek(0)
                    extract(archive, partial)
                for name in mount_points:
                    if (partial / name).is_symlink():
                        (partial / name).unlink()
                    (partial / name).mkdir(exist_ok=True)
                if not (partial / "etc").is_symlink() and (partial / "etc").is_dir():
                    (partial / "etc/hosts").unlink(missing_ok=True)  # Docker fills it in only when a container starts.
                    (partial / "etc/hosts").write_text(hosts)
                partial.rename(target)
    finally:
        os.umask(previous)


def extract(archive: IO[bytes], root: Path) -> None:
    """Takes only what any user may read, as under Docker, and no device, owner or set-id bit.

    A member is written only into a folder that this made, so never through a link.
    """
    root.mkdir()
    folders, files = {""}, set()
    with tarfile.open(fileobj=archive) as members:
        for member in members:
            name = os.path.normpath(member.name)
            path = root / name
            if os.path.dirname(name) not in folders or name in (".", "..") or os.path.lexists(path):
                continue
            if member.issym():
                path.symlink_to(member.linkname)
            elif member.isdir() and member.mode & stat.S_IXOTH:
                path.mkdir()
                folders.add(name)
            elif member.islnk() and os.path.normpath(member.linkname) in files:
                path.hardlink_to(root / os.path.normpath(member.linkname))
            elif member.isfile() and member.mode & stat.S_IROTH and (source := members.extractfile(member)):
                with path.open("wb") as file:
                    shutil.copyfileobj(source, file)
                path.chmod(0o755 if member.mode & stat.S_IXOTH else 0o644)
                os.utime(path, (member.mtime, member.mtime))  # Python's bytecode is valid by this time.
                files.add(name)
