"""The only folders that a candidate can write to. Each is a tmpfs of its own."""

from __future__ import annotations

import errno
import os

CANDIDATE, WORKSPACE = "/candidate", "/workspace"
WRITABLE = (CANDIDATE, "/state", WORKSPACE, "/tmp", "/dev/shm")


def lay_out(files: list[tuple[str, str, bytes]], keep: list[str]) -> None:
    """Empty every writable folder but those in `keep`, and write the candidate's files again."""
    for folder in WRITABLE:
        if folder not in keep:
            reset(folder)
    for name, kind, data in files if CANDIDATE not in keep else ():
        path = f"{CANDIDATE}/{name}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        create(path, kind, data)


def create(path: str, kind: str, data: bytes) -> None:
    if kind == "folder":
        os.makedirs(path, exist_ok=True)
    elif kind == "link":
        os.symlink(data, path)
    elif kind == "fifo":
        os.mkfifo(path)
    else:
        with open(path, "xb") as file:
            file.write(data)
        os.chmod(path, 0o755 if kind == "executable" else 0o644)


def reset(root: str) -> None:
    """Empty a folder, and reset its mode, extended attributes and times."""
    os.chmod(root, 0o755)
    try:
        for attribute in os.listxattr(root):
            if not attribute.startswith("security."):
                os.removexattr(root, attribute)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
    while entries := list(os.scandir(root)):
        for entry in entries:
            remove(entry, root)
    os.utime(root)


def remove(entry: os.DirEntry[str], root: str) -> None:
    """Remove an entry. Its subfolders move up to the root for the next pass, so that no depth is too great."""
    if not entry.is_dir(follow_symlinks=False):
        os.unlink(entry.path)
        return
    os.chmod(entry.path, 0o700)
    for inner in list(os.scandir(entry.path)):
        if inner.is_dir(follow_symlinks=False):
            os.chmod(inner.path, 0o700)
            os.rename(inner.path, f"{root}/{os.urandom(12).hex()}")
        else:
            os.unlink(inner.path)
    os.rmdir(entry.path)
