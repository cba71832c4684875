"""Moves artifacts from the agent's container to a separate verifier's, as Harbor does.

Harbor copies them into one folder of its host, each to its `destination` or else to its own path, and from there to
their original paths. It skips an artifact that is missing, or whose place on the host overlaps an earlier one's.
"""

import posixpath
import shlex
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from typing import IO, NamedTuple

from gradeproof.formats.container.config import Artifact
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.util.errors import NotRunError
from gradeproof.util.files import spool

LARGEST = 512 << 20
ALWAYS = "/logs/artifacts"


class Entry(NamedTuple):
    member: tarfile.TarInfo
    archive: tarfile.TarFile


class Collected(NamedTuple):
    artifacts: Sequence[Artifact]
    places: set[str]  # of the artifacts that were not skipped for an overlap
    entries: dict[str, Entry]  # by their path on Harbor's host


def _place(artifact: Artifact) -> str:
    parts = (artifact.destination or artifact.source).split("/")
    return "".join(f"/{part}" for part in parts if part not in ("", ".", ".."))


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


@contextmanager
def collected(container: TaskContainer, artifacts: Sequence[Artifact]) -> Iterator[Collected]:
    """Copy the artifacts out of a container, into temporary files."""
    container.upload()
    if all(artifact.source != ALWAYS for artifact in artifacts):
        artifacts = [Artifact(source=ALWAYS), *artifacts]
    found = Collected(artifacts, set(), {})
    with ExitStack() as stack:
        for artifact in artifacts:
            place = _place(artifact)
            if not any(_is_within(place, other) or _is_within(other, place) for other in found.places):
                found.places.add(place)
                if archive := _fetch(container, artifact.source, stack):
                    found.entries.update(
                        (place + path, Entry(member, archive)) for path, member in _kept(archive, artifact)
                    )
        yield found


def _fetch(container: TaskContainer, source: str, stack: ExitStack) -> tarfile.TarFile | None:
    """Return a tar of a file or a folder. A link is followed only if it leads to a folder."""
    if not container.machine.get(source, file := stack.enter_context(spool()), LARGEST):
        return None
    if file.tell() >= LARGEST:
        raise NotRunError(f"the artifact {source} has more than {LARGEST >> 20} MiB")
    file.seek(0)
    with suppress(tarfile.TarError):
        archive = stack.enter_context(tarfile.open(fileobj=file, mode="r:"))  # noqa: SIM115
        if members := archive.getmembers():
            is_link = members[0].issym() and not source.endswith("/.")
            return _fetch(container, f"{source}/.", stack) if is_link else archive
    return None


def _kept(archive: tarfile.TarFile, artifact: Artifact) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Yield each member with its path within the artifact, but for excluded ones, devices, pipes and links outward."""
    excluded = [rule.strip("/").removeprefix("./") for rule in artifact.exclude]
    folders = set()
    for member in archive:
        _, *parts = member.name.split("/")
        path = "".join(f"/{part}" for part in parts)
        tails = ["/".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)]
        if {"..", ".", ""} & set(parts) or (parts and path.rpartition("/")[0] not in folders):
            continue
        if any(fnmatchcase(tail, rule) for rule in excluded for tail in tails):
            continue
        if member.issym():
            target = posixpath.normpath(posixpath.join(".", *parts[:-1], member.linkname))
            if not parts or target.split("/")[0] in ("", ".."):
                continue
        elif member.isdir():
            folders.add(path)
        elif not (member.isfile() or member.islnk()):
            continue
        yield path, member


def deliver(container: TaskContainer, found: Collected) -> None:
    """Put collected artifacts at their original paths in the verifier's container."""
    folders, parents = [], set()
    with spool() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for artifact in found.artifacts:
                place = _place(artifact)
                top = found.entries.get(place)
                if top and (top.member.isfile() or top.member.islnk()):
                    parents.add(posixpath.dirname(artifact.source))
                    _add(archive, artifact.source, top)
                elif top.member.isdir() if top else any(_is_within(other, place) for other in found.places - {place}):
                    folders += [] if artifact.source == ALWAYS else [artifact.source]
                    for path, entry in found.entries.items():
                        if path.startswith(f"{place}/"):
                            _add(archive, artifact.source + path.removeprefix(place), entry)
            is_empty = not archive.getmembers()
        if folders or parents:
            quoted = shlex.join(sorted(parents))
            container.empty(*folders, then=f"mkdir -p {quoted} && chmod 777 {quoted}" if parents else ":")
        if not is_empty:
            file.seek(0)
            container.upload()
            container.machine.put(file)


def _add(archive: tarfile.TarFile, path: str, entry: Entry) -> None:
    """Add a member with its time and, as Python's `data` filter leaves it, its mode."""
    old, new = entry.member, tarfile.TarInfo(path.lstrip("/"))
    new.mtime = old.mtime
    contents: IO[bytes] | None = None
    if old.isdir() or old.issym():
        new.type = old.type
        new.linkname = old.linkname
        new.mode = 0o755
    else:
        with suppress(KeyError):  # a hard link to nothing
            contents = entry.archive.extractfile(old)
        if not contents:
            return
        new.size = contents.seek(0, 2)
        contents.seek(0)
        new.mode = old.mode & (0o755 if old.mode & 0o100 else 0o644) | 0o600
    archive.addfile(new, contents)
