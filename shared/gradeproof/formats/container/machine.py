"""Starts one container of a trial, runs commands in it, and moves artifacts between containers as Harbor does."""

import io
import os
import posixpath
import shlex
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gradeproof.formats.container.config import Artifact, Healthcheck, resolved
from gradeproof.formats.container.layout import Site
from gradeproof.model.task import Environment, Image
from gradeproof.sandbox.container import IDLE, Container, Executed, launch
from gradeproof.util.errors import HarnessError, NotRunError
from gradeproof.util.files import File, Files, under
from gradeproof.util.text import last_lines

LOG_FOLDERS = ("logs/agent", "logs/verifier", "logs/artifacts")
MOST_PROCESSES = 4096
COMMAND_SECONDS = 120
User = str | int | None
LARGEST = 512 << 20
ALWAYS = Artifact(source="/logs/artifacts")


@dataclass
class Machine:
    container: Container
    site: Site
    environment: Environment
    files: list[File]  # waiting for the next upload, since an upload costs as much as a command

    def upload(self, files: Sequence[File] = ()) -> None:
        if pending := [*self.files, *files]:
            self.files = []
            self.container.put(pending, open_to_all=LOG_FOLDERS)

    def run(
        self,
        command: str,
        seconds: float,
        user: User = None,
        variables: Mapping[str, str] | None = None,
        most: int = 0,
        given: bytes = b"",
    ) -> Executed:
        self.upload()
        return self.container.execute(
            ["bash", "-c", command],
            timeout=seconds,
            user="" if user is None else str(user),
            workdir=self.site.settings.workdir,
            environment=resolved(variables or {}, self.environment.variables),
            most=most,
            given=given,
        )

    def restore_log_folders(self) -> None:
        """Make the log folders anew with the next upload. Harbor mounts them, so there no candidate can remove them."""
        self.files += [File(folder, kind="folder") for folder in LOG_FOLDERS]

    def empty(self, *folders: str) -> None:
        each = '[ -d "$f" ] && [ ! -L "$f" ] || rm -rf "$f"; mkdir -p "$f"; find "$f" -mindepth 1 -delete'
        self.run(f'for f in {shlex.join(folders)}; do {each}; chmod 777 "$f"; done', COMMAND_SECONDS, "0")

    def put_in_workdir(self, files: Files, user: User = None) -> str:
        """Upload files to the user's working folder, and return that folder."""
        folder = self.site.settings.workdir or os.fsdecode(self.run("pwd", COMMAND_SECONDS, user).output.strip()) or "/"
        self.upload(under(folder.strip("/") or ".", files)[1:])
        return folder

    def await_health(self, check: Healthcheck, user: User = None) -> None:
        grace_ends = self.container.now() + check.start_period_sec
        failures = 0
        while True:
            in_grace = self.container.now() < grace_ends
            if (done := self.run(check.command, check.timeout_sec, user)).status == 0:
                return
            failures += not in_grace
            if not in_grace and failures >= check.retries:
                said = last_lines((done.output + done.errors).decode(errors="replace"))
                raise HarnessError(f"its health check never passed: {check.command}\n{said}".strip())
            self.container.sleep(check.start_interval_sec if in_grace else check.interval_sec)


@contextmanager
def opened(site: Site, image: Image, environment: Environment, *, verifies: bool) -> Iterator[Machine]:
    """Start a container. It joins the user's network only if a verifier runs in it."""
    settings = site.settings
    host = {
        "pids_limit": MOST_PROCESSES,
        "mem_limit": settings.memory_mb and settings.memory_mb << 20,
        "nano_cpus": int(1e9 * settings.cpus) if settings.cpus and settings.cpus < (os.cpu_count() or 1) else None,
        "network_mode": (verifies and environment.network) or "none",
    }
    variables = resolved(settings.env, environment.variables)
    with launch(image.id, IDLE, host, environment=variables) as container:
        machine = Machine(container, site, environment, [File(folder, kind="folder") for folder in LOG_FOLDERS])
        if site.uploads:
            machine.put_in_workdir(site.uploads)
        yield machine


def collect(machine: Machine, artifacts: Sequence[Artifact]) -> dict[str, list[File]]:
    """Return the files of each artifact, by its source. Like Harbor, skip an artifact that is missing."""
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
    """Put collected artifacts at their original paths in the verifier's container."""
    folders = [source for source, files in found.items() if files[0].kind == "folder" and source != ALWAYS.source]
    parents = shlex.join({posixpath.dirname(source) for source, files in found.items() if files[0].kind != "folder"})
    if folders:
        machine.empty(*folders)
    if parents:
        machine.run(f"mkdir -p {parents} && chmod 777 {parents}", COMMAND_SECONDS, "0")
    machine.files += [file for files in found.values() for file in (files[1:] if files[0].kind == "folder" else files)]


def _files(archive: bytes, artifact: Artifact) -> list[File]:
    """Unpack an artifact, without its excluded paths, devices, pipes and links that lead out of it."""
    files = []
    excluded = [rule.strip("/").removeprefix("./") for rule in artifact.exclude]
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
        for member in tar:
            top, *parts = member.name.split("/")
            tails = ["/".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)]
            if ".." in parts or any(fnmatchcase(tail, rule) for rule in excluded for tail in tails):
                continue
            path = posixpath.join(posixpath.dirname(artifact.source).strip("/"), member.name)
            if member.isdir():
                files.append(File(path, kind="folder"))
            elif member.issym():
                target = posixpath.normpath(posixpath.join(posixpath.dirname(member.name), member.linkname))
                if parts and f"{target}/".startswith(f"{top}/"):
                    files.append(File(path, member.linkname.encode(errors="surrogateescape"), "link"))
            elif (member.isfile() or member.islnk()) and (contents := tar.extractfile(member)):
                files.append(File(path, contents.read(), "executable" if member.mode & 0o100 else "file"))
    return files
