"""Starts one container of a trial as Harbor would, on Docker or in the overlay runner, and runs commands in it."""

import io
import os
import shlex
import tarfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from gradeproof.formats.container import clock
from gradeproof.formats.container.config import Healthcheck, resolved
from gradeproof.formats.container.layout import Site
from gradeproof.model.task import Environment, Image
from gradeproof.sandbox.docker_machine import open_docker
from gradeproof.sandbox.machine import COMMAND_SECONDS, IDLE_MARK, TAIL, Executed, Machine, Spec
from gradeproof.sandbox.overlay.runner import open_overlay
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File, Files, tar_of, under
from gradeproof.util.paths import shell_source
from gradeproof.util.text import last_lines

LOG_FOLDERS = ("logs/agent", "logs/verifier", "logs/artifacts")
User = str | int | None
# Docker's defaults for an image's HEALTHCHECK, with times in nanoseconds.
HEALTH = {"Interval": 30e9, "Timeout": 30e9, "StartPeriod": 0, "Retries": 3}
HEALTH_POLL_SECONDS = 0.1
LEFT_RUNNING = shell_source("container/left_running.sh")
PAUSE_PARTS = (0.1, 0.3, 0.6)  # A pause ends early if no process is left before one of these.


@dataclass
class TaskContainer:
    machine: Machine
    site: Site
    environment: Environment
    files: list[File]  # waiting for the next upload, since an upload costs as much as a command
    always: dict[str, str] = field(default_factory=dict)  # variables for every command
    may_have_processes: bool = False  # whether any may have been left running since the last pause

    def pause(self) -> None:
        """Give processes that were left running, such as a server, the time that they get between a harness's steps."""
        for part in PAUSE_PARTS if self.may_have_processes else ():
            command = ["bash", "-c", LEFT_RUNNING, "-", IDLE_MARK]
            if self.machine.execute(command, timeout=COMMAND_SECONDS, user="0", workdir="/").status != 0:
                break
            self.machine.sleep(part * self.site.pause_seconds)
        self.may_have_processes = False

    def upload(self, files: Sequence[File] = ()) -> None:
        if pending := [*self.files, *files]:
            self.files = []
            with tar_of(pending, open_to_all=LOG_FOLDERS) as archive:
                self.machine.put(archive)

    def run(
        self,
        command: str,
        seconds: float,
        user: User = None,
        variables: Mapping[str, str] | None = None,
        most: int = TAIL,
        given: bytes = b"",
        into: IO[bytes] | None = None,
    ) -> Executed:
        self.upload()
        return self.machine.execute(
            ["bash", "-c", command],
            timeout=seconds,
            user="" if user is None else str(user),
            workdir=self.site.settings.workdir,
            environment=resolved(variables or {}, self.environment.variables) | self.always,
            most=most,
            given=given,
            into=into,
        )

    def read(self, path: str, most: int) -> bytes | None:
        """Return the first `most` bytes of a regular file, or None if there is no such file."""
        if not self.machine.get(path, head := io.BytesIO(), most + 8192) or not head.tell():
            return None
        head.seek(0)
        with tarfile.open(fileobj=head, mode="r:") as archive:
            member = archive.next()
            is_file = member and member.isfile()
            return head.getvalue()[member.offset_data :][: min(member.size, most)] if member and is_file else None

    def restore_log_folders(self) -> None:
        """Make the log folders anew with the next upload. Harbor mounts them, so there no candidate can remove them."""
        self.files += [File(folder, kind="folder") for folder in LOG_FOLDERS]

    def empty(self, *folders: str, then: str = ":") -> None:
        """Make each folder an empty one that all may write in, and `then` run a command as root."""
        each = '[ -d "$f" ] && [ ! -L "$f" ] || rm -rf "$f"; mkdir -p "$f"; find "$f" -mindepth 1 -delete'
        self.run(f'for f in {shlex.join(folders)}; do {each}; chmod 777 "$f"; done; {then}', COMMAND_SECONDS, "0")

    def put_in_workdir(self, files: Files, user: User = None) -> str:
        """Upload files to the user's working folder, and return that folder."""
        folder = self.site.settings.workdir or os.fsdecode(self.run("pwd", COMMAND_SECONDS, user).output.strip()) or "/"
        self.upload(under(folder.strip("/") or ".", files)[1:])
        return folder

    def move_clock(self, days: int) -> None:
        """Move the clock on for every later command. Raise HarnessError if that has no effect in this image."""
        # The file reaches a program whose variables were cleared, and the variable reaches musl's loader.
        preload = File("etc/ld.so.preload", f"{clock.PATH}\n".encode())
        self.files += [File(clock.PATH.lstrip("/"), clock.library(days * clock.DAY), "executable"), preload]
        self.always["LD_PRELOAD"] = clock.PATH
        shown = self.run("printf '%(%s)T' -1", COMMAND_SECONDS, "0").output
        if not shown.isdigit() or abs(int(shown) - time.time() - days * clock.DAY) > clock.DAY:
            raise HarnessError("the clock can be moved only in an image for x86-64 whose bash is linked dynamically")

    def await_health(self, check: Healthcheck, user: User = None) -> None:
        """Wait for a health check of task.toml to pass. Raise HarnessError if it does not."""
        grace_ends = self.machine.now() + check.start_period_sec
        failures = 0
        while True:
            in_grace = self.machine.now() < grace_ends
            if (done := self.run(check.command, check.timeout_sec, user)).status == 0:
                return
            failures += not in_grace
            if not in_grace and failures >= check.retries:
                raise HarnessError(f"its health check never passed: {check.command}\n{last_lines(done.said)}".strip())
            self.machine.sleep(check.start_interval_sec if in_grace else check.interval_sec)


def _await_image_health(machine: Machine) -> None:
    """Wait for the image's HEALTHCHECK to pass, for as long as `docker compose up --wait` would."""
    given = machine.config.get("Healthcheck") or {}
    kind, *words = given.get("Test") or ["NONE"]
    if kind == "NONE":
        return
    command = [*(machine.config.get("Shell") or ["/bin/sh", "-c"]), *words] if kind == "CMD-SHELL" else words
    interval, timeout, grace, retries = (given.get(key) or default for key, default in HEALTH.items())
    began = machine.now()
    deadline = began + (grace + retries * interval) / 1e9
    while True:
        is_last = machine.now() >= deadline
        if (done := machine.execute(command, timeout=timeout / 1e9)).status == 0:
            return
        if is_last:
            raise HarnessError(f"its image's HEALTHCHECK never passed: {shlex.join(words)}\n{last_lines(done.said)}")
        machine.sleep(max(HEALTH_POLL_SECONDS, (machine.now() - began) / 10))


@contextmanager
def opened(
    site: Site,
    image: Image,
    environment: Environment,
    *,
    verifies: bool,
    state: Path | None = None,
    software: Path | None = None,
) -> Iterator[TaskContainer]:
    """Start a container, from a saved state if one is given. It joins the user's network only if it `verifies`."""
    settings = site.settings
    spec = Spec(
        image.id,
        bases=[each for each in image.stands_on.values() if each],
        variables=resolved(settings.env, environment.variables),
        workdir=settings.working_dir,
        memory_mb=settings.memory_mb,
        cpus=settings.cpus,
        network=environment.network if verifies else None,
        state=state,
        software=software,
    )
    with open_overlay(spec) if environment.sandbox == "bwrap" else open_docker(spec) as machine:
        _await_image_health(machine)
        folders = [File(folder.lstrip("/"), kind="folder") for folder in (*LOG_FOLDERS, *site.folders)]
        container = TaskContainer(machine, site, environment, folders)
        container.may_have_processes = bool(machine.config.get("Entrypoint"))
        if site.uploads and not state:
            container.put_in_workdir(site.uploads)
        if site.clock_days is not None:
            container.move_clock(site.clock_days)
        yield container
