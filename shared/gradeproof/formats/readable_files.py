"""Collects the files in an image that the agent can read, so that they can be searched for leaked answers."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from gradeproof.documents.archives import files_in_tar
from gradeproof.model.survey import Found
from gradeproof.sandbox.images.leftovers import scratch

MOST_BYTES = 96 << 20
LARGEST_FILE = 2 << 20
MOST_OBJECTS = 50_000
# A file this short could be anywhere in the system by chance.
SHORTEST_IN_SYSTEM = 24
NOT_FILES = ("/proc", "/sys", "/dev", "/opt/gradeproof", "/var/cache/gradeproof")
SYSTEM = (
    *("/usr/lib*", "/usr/bin/*", "/usr/sbin/*", "/usr/share/*", "/usr/include/*", "/usr/local/lib/*"),
    *("/usr/local/include/*", "/usr/local/go/*", "/usr/local/share/man/*", "/lib*", "/bin/*", "/sbin/*", "/etc/*"),
    *("/run/*", "/var/lib/*", "/var/cache/*", "/var/log/*", "/opt/*conda*", "*/site-packages/*", "*/node_modules/*"),
    *(f"*/.{tool}/*" for tool in ("cache", "cargo", "rustup", "m2", "npm", "nvm", "pyenv", "local/share/uv")),
)


def looking_command(sizes: Collection[int]) -> list[str]:
    """Return a command that writes a tar of small non-system files, git objects, and any file of these sizes."""
    pruned = " -o ".join(f"-path {path}" for path in NOT_FILES)
    ordinary = " ".join(f"! -path '{pattern}'" for pattern in SYSTEM)
    telling = "".join(f" -o -size {size}c" for size in sorted({s for s in sizes if s >= SHORTEST_IN_SYSTEM})[:60])
    wanted = f"{ordinary} \\( -size -{LARGEST_FILE >> 10}k -o -path '*.git/objects/*' -size -32768k \\){telling}"
    find = f"find / \\( {pruned} \\) -prune -o -type f \\( {wanted} \\) -print"
    return ["sh", "-c", f"{find} 2>/dev/null | tar -cf - -T - 2>/dev/null | head -c {MOST_BYTES}"]


def found_in(archive: bytes) -> tuple[list[Found], list[str]]:
    """Return the files in that tar, with their older versions in git, and a note of each part left unread."""
    files, gaps = [Found("/" + name.lstrip("/"), data) for name, data in files_in_tar(io.BytesIO(archive))], []
    if len(archive) >= MOST_BYTES:
        gaps.append(f"looking for leaks past the image's first {MOST_BYTES >> 20} MiB of files")
    elif not archive:
        gaps.append("looking for leaks in the image, which has no find or no tar, or no file of its own")
    stores: dict[str, list[Found]] = {}
    for file in files:
        folder, mark, within = file.path.partition(".git/objects/")
        if mark:
            stores.setdefault(f"{folder}.git", []).append(file._replace(path=within))
    plain = [file for file in files if ".git/objects/" not in file.path]
    current = {file.data for file in plain}
    for repository, objects in stores.items():
        plain += [found for found in _history(repository, objects, gaps) if found.data not in current]
    return plain, gaps


def _history(repository: str, objects: list[Found], gaps: list[str]) -> Iterator[Found]:
    """Yield every blob of a repository, reachable or not. No git runs, so the repository's settings have no effect."""
    from dulwich.object_store import DiskObjectStore

    with scratch() as folder:
        (folder / "pack").mkdir()
        for file in objects:
            if re.fullmatch(r"(pack|[0-9a-f]{2})/\w[^/]*", file.path):
                (folder / file.path).parent.mkdir(exist_ok=True)
                (folder / file.path).write_bytes(file.data)
        names: dict[bytes, bytes] = {}
        blobs: dict[bytes, bytes] = {}
        store = DiskObjectStore(folder)
        room = MOST_BYTES
        try:
            for number, identifier in enumerate(islice(store, MOST_OBJECTS), 1):
                thing: Any = store[identifier]
                if thing.type_name == b"tree":
                    names |= {entry.sha: entry.path for entry in thing.iteritems()}
                elif thing.type_name == b"blob" and len(thing.data) <= LARGEST_FILE:
                    blobs[identifier] = thing.data
                    room = room - len(thing.data)
                if room < 0 or number == MOST_OBJECTS:
                    gaps.append(f"looking for leaks in the rest of {repository}, after {number:,} objects")
                    break
        except Exception as error:  # A damaged store can fail in any way.
            gaps.append(f"looking for leaks in the rest of {repository}, which cannot be read: {error!s:.100}")
        finally:
            store.close()
    for sha, data in blobs.items():
        yield Found(names.get(sha, b"a file").decode(errors="replace"), data, repository, sha.decode())
