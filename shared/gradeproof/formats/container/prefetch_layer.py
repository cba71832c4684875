"""Decides which of the files that a verifier's script left are its downloads, and writes them as a layer."""

import io
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

HOME = r"(/root|/home/[^/]+)"
IN_HOME = re.compile(rf"{HOME}/\.(local|cache|npm|nvm|cargo|rustup|m2|gradle|bun|deno)(/|$)")
IN_SYSTEM = re.compile(r"/(usr|s?bin|lib\w*|etc|opt|var/lib/dpkg|lib/apk|var/cache/(debconf|gradeproof))(/|$)")
# uv would take its build of the unsolved project for a build of each candidate's.
LOCAL_BUILD = re.compile(r"/\.cache/uv/(sdists|built-wheels|wheels)-v\d+/(path|editable)(/|$)")
# A package manager touches these even when it has nothing to install.
RECORDS = re.compile(rf"/var/lib/dpkg/|/lib/apk/|{HOME}/\.(cache/(uv|pip)|local/share/uv|npm)/")
# Nothing is imported or run from these caches, so they need not be unpacked in each trial.
CACHES = re.compile(rf"\.({HOME}/\.(cache(/(uv|pip)(/.*)?)?|npm(/_cacache.*)?)|/var/cache/gradeproof(/.*)?)")
SHORTEST_COPY = 16  # Anything shorter could be in a script by chance.


def is_software(path: str, workdir: str) -> bool:
    """Return whether a path is where packages are installed or cached, and not among the agent's work."""
    if IN_HOME.match(path):
        return not LOCAL_BUILD.search(path)
    return bool(IN_SYSTEM.match(path)) and (workdir == "/" or not f"{path}/".startswith(f"{workdir}/"))


def downloads_among(changes: tarfile.TarFile, since: int, scripts: Sequence[bytes]) -> Iterator[tarfile.TarInfo]:
    """Yield the members of a tar archive, without the script's own products.

    Those are the files that it wrote again in a second run, which began at the time `since`, and those whose text is
    taken from one of `scripts`.
    """
    kept: set[str] = set()
    longest = 2 * max(map(len, scripts), default=0)
    for member in changes:
        path = member.name.removeprefix(".")
        contents = changes.extractfile(member) if member.isfile() else None
        is_product = member.mtime >= since and not member.isdir() and not RECORDS.match(path)
        if contents and member.size <= longest and "-info/" not in path:  # A package's metadata repeats its name.
            is_product |= _is_copy(contents.read().strip(), scripts)
        if path and not is_product and not member.isdev() and (not member.islnk() or member.linkname in kept):
            kept.add(member.name)
            yield member


def write_layer(
    target: Path,
    source: tarfile.TarFile,
    members: Sequence[tarfile.TarInfo],
    deleted: Sequence[str],
    packed: str,
    since: int,
    *,
    is_shared: bool,
) -> None:
    """Write members of `source` as a layer. In a shared image, all but caches go into an archive at the path `packed`.

    That archive has the time `since`, and beside it is the list of the paths to delete.
    """
    withheld: set[str] = set()
    with tarfile.open(target, "w") as layer, tempfile.TemporaryFile(dir=target.parent) as file:
        with tarfile.open(fileobj=file, mode="w") as inner:
            for member in members:
                if is_shared and (not CACHES.fullmatch(member.name) or member.linkname in withheld):
                    withheld.add(member.name)
                contents = source.extractfile(member) if member.isfile() else None
                (inner if member.name in withheld else layer).addfile(member, contents)
        names = io.BytesIO(b"".join(os.fsencode(f"{path}\0") for path in deleted))
        for path, stream in ((packed, file), (f"{packed}.deleted", names)):
            added = tarfile.TarInfo(f".{path}")
            added.size, added.mtime = stream.seek(0, os.SEEK_END), since
            stream.seek(0)
            layer.addfile(added, stream)


def _is_copy(text: bytes, scripts: Sequence[bytes]) -> bool:
    return len(text) >= SHORTEST_COPY and any(text in script for script in scripts)
