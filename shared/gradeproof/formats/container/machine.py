"""One container of a trial, and the things that Harbor does in one."""

import os
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gradeproof.formats.container.config import Healthcheck, resolved
from gradeproof.formats.container.layout import Site
from gradeproof.model.task import Environment, Image
from gradeproof.sandbox.container import Container, Executed, launch
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File, Files, under
from gradeproof.util.text import last_lines

LOG_FOLDERS = ("logs/agent", "logs/verifier", "logs/artifacts")
MOST_PROCESSES = 4096
CHORE_SECONDS = 120
User = str | int | None


@dataclass
class Machine:
    container: Container
    site: Site
    environment: Environment
    files: list[File]  # to go in with the next upload, since each costs as much as a command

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

    def empty(self, *folders: str) -> None:
        each = '[ -d "$f" ] && [ ! -L "$f" ] || rm -rf "$f"; mkdir -p "$f"; find "$f" -mindepth 1 -delete'
        self.run(f'for f in {shlex.join(folders)}; do {each}; chmod 777 "$f"; done', CHORE_SECONDS, "0")

    def workdir(self, user: User = None) -> str:
        return self.site.settings.workdir or os.fsdecode(self.run("pwd", CHORE_SECONDS, user).output.strip()) or "/"

    def put_in_workdir(self, files: Files, user: User = None) -> str:
        folder = self.workdir(user)
        self.upload(under(folder.strip("/") or ".", files)[1:])
        return folder

    def await_health(self, check: Healthcheck, user: User = None) -> None:
        grace_ends, failures = time.monotonic() + check.start_period_sec, 0
        while True:
            in_grace = time.monotonic() < grace_ends
            if (done := self.run(check.command, check.timeout_sec, user)).status == 0:
                return
            failures += not in_grace
            if not in_grace and failures >= check.retries:
                said = last_lines((done.output + done.errors).decode(errors="replace"))
                raise HarnessError(f"its health check never passed: {check.command}\n{said}".strip())
            time.sleep(check.start_interval_sec if in_grace else check.interval_sec)


@contextmanager
def opened(site: Site, image: Image, environment: Environment, *, verifies: bool) -> Iterator[Machine]:
    """Only a container in which a verifier runs joins the user's network."""
    settings = site.settings
    host = {
        "pids_limit": MOST_PROCESSES,
        "mem_limit": settings.memory_mb and settings.memory_mb << 20,
        "nano_cpus": int(1e9 * settings.cpus) if settings.cpus and settings.cpus < (os.cpu_count() or 1) else None,
        "network_mode": (verifies and environment.network) or "none",
    }
    idle, variables = ["sh", "-c", "read until_we_are_gone"], resolved(settings.env, environment.variables)
    with launch(image.id, idle, host, environment=variables) as container:
        machine = Machine(container, site, environment, [File(folder, kind="folder") for folder in LOG_FOLDERS])
        if site.uploads:
            machine.put_in_workdir(site.uploads)
        yield machine
