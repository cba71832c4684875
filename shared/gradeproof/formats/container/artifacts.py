"""Carries the artifacts from the agent's container to a separate verifier's. They never touch this machine's disk."""

import io
import posixpath
import shlex
import tarfile
from collections.abc import Sequence
from fnmatch import fnmatchcase

from gradeproof.formats.container.config import Artifact
from gradeproof.formats.container.machine import CHORE_SECONDS, Machine
from gradeproof.util.errors import NotRunError
from gradeproof.util.files import File

LARGEST = 512 << 20
ALWAYS = Artifact(source="/logs/artifacts")


def collect(machine: Machine, artifacts: Sequence[Artifact]) -> dict[str, list[File]]:
    """By source. One that is missing is passed over, as it is by Harbor."""
    machine.upload()
    found = {}
    for artifact in (ALWAYS, *artifacts):
        archive = machine.container.archive(artifact.source, LARGEST)
        if archive and len(archive) >= LARGEST:
            raise NotRunError(f"the artifact {artifact.source} has more than {LARGEST >> 20} MiB")
        if files := _files(archive, artifact) if archive else []:
            found[artifact.source] = files
    return found


def deliver(machine: Machine, found: dict[str, list[File]]) -> None:
    folders = [source for source, files in found.items() if files[0].kind == "folder" and source != ALWAYS.source]
    parents = shlex.join({posixpath.dirname(source) for source, files in found.items() if files[0].kind != "folder"})
    if folders:
        machine.empty(*folders)
    if parents:
        machine.run(f"mkdir -p {parents} && chmod 777 {parents}", CHORE_SECONDS, "0")
    machine.files += [file for source, files in found.items() for file in files[files[0].kind == "folder" :]]


def _files(archive: bytes, artifact: Artifact) -> list[File]:
    """Without devices and pipes, and without links that lead out of the artifact."""
    files, parent = [], posixpath.dirname(artifact.source).strip("/")
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
        for member in tar:
            top, *parts = member.name.split("/")
            tails = ["/".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)]
            if ".." in parts or any(
                fnmatchcase(tail, rule.strip("/").removeprefix("./")) for rule in artifact.exclude for tail in tails
            ):
                continue
            path = posixpath.join(parent, member.name)
            if member.isdir():
                files.append(File(path, kind="folder"))
            elif member.issym():
                target = posixpath.normpath(posixpath.join(posixpath.dirname(member.name), member.linkname))
                if parts and f"{target}/".startswith(f"{top}/"):
                    files.append(File(path, member.linkname.encode(errors="surrogateescape"), "link"))
            elif (member.isfile() or member.islnk()) and (contents := tar.extractfile(member)):
                files.append(File(path, contents.read(), "executable" if member.mode & 0o100 else "file"))
    return files
