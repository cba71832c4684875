"""One container of a trial, and the things that Harbor does in one."""

import os
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from gradeproof.formats.harbor.config import Healthcheck, resolved
from gradeproof.formats.harbor.layout import Site
from gradeproof.model.errors import HarnessError, NotRunError
from gradeproof.model.files import File, Files, under
from gradeproof.model.task import Environment, Image
from gradeproof.model.text import last_lines
from gradeproof.sandbox.container import Container, Executed, launch

LOG_FOLDERS = ("logs/agent", "logs/verifier", "logs/artifacts")
LONGEST_LOG = 1 << 20
MOST_PROCESSES = 4096
CHORE_SECONDS = 120
# The kernel counts each packet for which there is no route, so a download shows even where its error is hidden.
NO_ROUTES = "{ read -r _; read -r _ _ _ _ _ _ _ _ _ _ _ _ count _; } < /proc/net/snmp"
User = str | int | None


class Ran(NamedTuple):
    status: int | None  # None if time ran out
    output: str
    tried_network: bool = False

    @property
    def tail(self) -> str:
        return f"\nIts output ends:\n{last_lines(self.output)}" if self.output.strip() else ""


@dataclass
class Place:
    container: Container
    site: Site
    environment: Environment
    files: list[File]  # to go in with the next upload, since each costs as much as a command

    def upload(self, files: Sequence[File] = ()) -> None:
        if pending := [*self.files, *files]:
            self.files = []
            self.container.put(pending, open_to_all=LOG_FOLDERS)

    def run(
        self, command: str, seconds: float, user: User = None, variables: Mapping[str, str] | None = None, most: int = 0
    ) -> Executed:
        self.upload()
        return self.container.execute(
            ["bash", "-c", command],
            timeout=seconds,
            user="" if user is None else str(user),
            workdir=self.site.settings.workdir,
            environment=resolved(variables or {}, self.environment.variables),
            most=most,
        )

    def script(
        self, path: str, log: str, seconds: float, user: User, variables: Mapping[str, str], first: str = ":"
    ) -> Ran:
        """As Harbor runs one, but its log and the count come back in the same command."""
        command = f"{first}; {NO_ROUTES}; before=$count; ({path}) > {log} 2>&1; status=$?; {NO_ROUTES}"
        command += f"; echo $((count > before)); tail -c {LONGEST_LOG} {log}; exit $status"
        done = self.run(command, seconds, user, variables, most=2 * LONGEST_LOG)
        if done.status is None:
            return Ran(None, (self.container.read(log, LONGEST_LOG) or b"").decode(errors="replace"))
        tried, _, output = done.output.partition(b"\n")
        if tried not in (b"0", b"1"):
            output = done.output
            if done.status in (126, 127, 128) and b"OCI runtime" in output:
                said = last_lines(output.decode(errors="replace"))
                raise NotRunError(f"the container cannot run bash as Harbor would: {said}")
        return Ran(done.status, (output + done.errors).decode(errors="replace"), tried == b"1")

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
def opened(site: Site, image: Image, environment: Environment, *, verifies: bool) -> Iterator[Place]:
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
        place = Place(container, site, environment, [File(folder, kind="folder") for folder in LOG_FOLDERS])
        if site.uploads:
            place.put_in_workdir(site.uploads)
        yield place
