"""Reads and writes files in the workspace for the harness.

No process of the candidate's runs meanwhile, so a path cannot change after it was checked. No link is ever
followed, and only regular files are opened.
"""

from __future__ import annotations

import errno
import os
import stat

from . import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link", stat.S_IFIFO: "fifo"}


def kind_at(path: str) -> str | None:
    try:
        return KINDS.get(stat.S_IFMT(os.lstat(path).st_mode), "socket")
    except FileNotFoundError:
        return None


def reach(name: str, *, make: bool = False, force: bool = False) -> str:
    """Return the full path, after checking that its parents are folders. `force` replaces any that are not."""
    path = os.path.normpath(os.path.join(folders.WORKSPACE, name))
    if not path.startswith(f"{folders.WORKSPACE}/") or ".." in name.split("/"):
        raise OSError(errno.EACCES, "it is not within the workspace")
    parts = path.split("/")
    for folder in ("/".join(parts[:end]) for end in range(2, len(parts))):
        kind = kind_at(folder)
        if kind == "folder":
            if force:
                os.chmod(folder, os.lstat(folder).st_mode | 0o700)
        elif force or (make and kind is None):
            discard(folder)
            os.mkdir(folder)
        elif kind:
            raise OSError(errno.ENOTDIR, f"{folder} is a {kind}, not a folder")
    return path


def discard(path: str) -> None:
    if (kind := kind_at(path)) == "folder":
        folders.reset(path)
        os.rmdir(path)
    elif kind:
        os.unlink(path)


def put(name: str, kind: str, data: bytes) -> None:
    """Create a path for a hook, replacing whatever is there. The kind `absent` only removes."""
    path = reach(name, force=True)
    if kind == "mode":
        os.chmod(path, int(data))
    elif kind != "folder" or kind_at(path) != "folder":
        discard(path)
        if kind == "hardlink":
            os.link(reach(os.fsdecode(data)), path, follow_symlinks=False)
        elif kind != "absent":
            folders.create(path, kind, data)


def regular(path: str) -> str:
    if (kind := kind_at(path)) not in ("file", None):
        raise OSError(errno.EISDIR if kind == "folder" else errno.EINVAL, f"it is a {kind}, not a regular file")
    return path


def write(name: str, data: bytes) -> None:
    with open(regular(reach(name, make=True)), "wb") as file:
        file.write(data)


def read(name: str, most: int) -> bytes:
    with open(regular(reach(name)), "rb") as file:
        data = file.read(most + 1)
    if len(data) > most:
        raise OSError(errno.EFBIG, f"it has more than {most:,} bytes")
    return data


def snapshot(most: dict[str, int]) -> tuple[dict[str, Any], list[bytes]]:
    """Return the workspace's entries and contents. An unreadable entry, or an incomplete listing, has a `problem`."""
    entries: list[dict[str, Any]] = []
    contents: list[bytes] = []
    pending = [""]
    room = most["bytes"]
    problem = None
    while pending and len(entries) <= most["entries"]:
        prefix = pending.pop()
        try:
            for name in sorted(os.listdir(f"{folders.WORKSPACE}/{prefix}"))[: most["entries"] + 1 - len(entries)]:
                entry, data = describe(prefix + name, most["file_bytes"], room)
                entries.append(entry)
                contents.append(data)
                room -= len(data)
                if entry["kind"] == "folder" and prefix.count("/") < most["depth"]:
                    pending.append(f"{prefix}{name}/")
                elif entry["kind"] == "folder":
                    problem = f"the workspace is more than {most['depth']} folders deep"
        except OSError as error:
            problem = f"{prefix[:200] or 'the workspace'} cannot be listed: {error.strerror}"
    if len(entries) > most["entries"]:
        problem = f"the workspace holds more than {most['entries']:,} entries"
    return {"entries": entries, "problem": problem}, contents


def describe(name: str, largest: int, room: int) -> tuple[dict[str, Any], bytes]:
    path = f"{folders.WORKSPACE}/{name}"
    status = os.lstat(path)
    kind = kind_at(path)
    data = b""
    problem = None
    if kind == "link":
        data = os.fsencode(os.readlink(path))
    elif kind == "file" and status.st_size > largest:
        problem = f"has {status.st_size:,} bytes, and a file may have {largest:,}"
    elif kind == "file" and status.st_size > room:
        problem = "takes the workspace past its limit on size"
    elif kind == "file":
        try:
            with open(path, "rb") as file:
                data = file.read()
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
    return {"path": name, "kind": kind, "mode": stat.S_IMODE(status.st_mode), "problem": problem}, data
