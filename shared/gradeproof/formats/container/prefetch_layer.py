"""Decides which of the files that a verifier's script left are its downloads, and may go into an image."""

import re
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

HOME = r"(/root|/home/[^/]+)"
IN_HOME = re.compile(rf"{HOME}/\.(local|cache|npm|nvm|cargo|rustup|m2|gradle|bun|deno)(/|$)")
IN_SYSTEM = re.compile(r"/(usr|s?bin|lib\w*|etc|opt|var/lib/dpkg|lib/apk|var/cache/(debconf|gradeproof))(/|$)")
# uv would take its build of the unsolved project for a build of each candidate's.
LOCAL_BUILD = re.compile(r"/\.cache/uv/(sdists|built-wheels|wheels)-v\d+/(path|editable)(/|$)")
# A package manager touches these even when it has nothing to install.
RECORDS = re.compile(rf"/var/lib/dpkg/|/lib/apk/|{HOME}/\.(cache/(uv|pip)|local/share/uv|npm)/")
SHORTEST_COPY = 16  # Anything shorter could be in a script by chance.


def is_software(path: str, workdir: str) -> bool:
    """Return whether a path is where packages are installed or cached, and not among the agent's work."""
    if IN_HOME.match(path):
        return not LOCAL_BUILD.search(path)
    return bool(IN_SYSTEM.match(path)) and (workdir == "/" or not f"{path}/".startswith(f"{workdir}/"))


def copy_downloads(changes: IO[bytes], target: Path, since: int, scripts: Sequence[bytes]) -> None:
    """Copy a tar archive without the script's own products.

    Those are the files that it wrote again in a second run, which began at the time `since`, and those whose text is
    taken from one of `scripts`.
    """
    kept: set[str] = set()
    longest = 2 * max(map(len, scripts), default=0)
    with tarfile.open(fileobj=changes, mode="r:") as source, tarfile.open(target, "w") as layer:
        for member in source:
            path = member.name.removeprefix(".")
            contents = source.extractfile(member) if member.isfile() else None
            is_product = member.mtime >= since and not member.isdir() and not RECORDS.match(path)
            if contents and member.size <= longest and "-info/" not in path:  # A package's metadata repeats its name.
                is_product |= _is_copy(contents.read().strip(), scripts)
                contents.seek(0)
            if path and not is_product and not member.isdev() and (not member.islnk() or member.linkname in kept):
                layer.addfile(member, contents)
                kept.add(member.name)


def _is_copy(text: bytes, scripts: Sequence[bytes]) -> bool:
    return len(text) >= SHORTEST_COPY and any(text in script for script in scripts)
