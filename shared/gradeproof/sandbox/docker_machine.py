"""The Docker back end of the `Machine` protocol."""

import functools
import hashlib
import io
import posixpath
import re
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from gradeproof.model.setup import Setup
from gradeproof.sandbox.clock import Limit, Meter, jittered
from gradeproof.sandbox.container import Stream, fetch, launch
from gradeproof.sandbox.images.build import Builder
from gradeproof.sandbox.images.engine import Engine, explained
from gradeproof.sandbox.machine import (
    COMMAND_SECONDS,
    HOSTNAME,
    IDLE_MARK,
    MOST_PROCESSES,
    TAIL,
    Change,
    Executed,
    Spec,
    restore,
)
from gradeproof.util.errors import MachineBusyError, NotRunError
from gradeproof.util.paths import shell_source

CHANGES: tuple[Change, ...] = ("changed", "added", "deleted")  # by Docker's number for each
LARGEST_VOLUME = 2 << 30
# The command of a container that waits for `execute`.
IDLE = ("sh", "-c", " ".join(shell_source("machine/idle.sh").split()), IDLE_MARK)
SAMPLE_SECONDS = 0.1
SAMPLE = " ".join(shell_source("machine/sample.sh").split()).encode() + b"\n"
SAMPLED = re.compile(rb"gradeproof-sample ([01]) (\d{1,20})\n")


class Stopwatch:
    """A time limit on the fair clock, for a container that runs IDLE. If no sample comes back, all time counts."""

    def __init__(self, container: "DockerMachine", seconds: float) -> None:
        self._container = container
        self._limit = Limit(seconds)
        self.meter = Meter()
        self._due = time.monotonic() + jittered(SAMPLE_SECONDS)

    def next_wait(self) -> float:
        """Take a sample if one is due, and return how long to wait. Raise TimeoutError if the limit is used up."""
        if time.monotonic() >= self._due:
            if sample := self._container.sample():
                self.meter.record(*sample)
            self._due = time.monotonic() + jittered(SAMPLE_SECONDS)
        wall, lost = self.meter.lap()
        self._limit.charge(wall, lost)
        self._container.lost = max(0, self._container.lost + lost)
        if self._limit.too_busy:
            raise MachineBusyError("a container could not get the CPU time that its time limit allows")
        if self._limit.left <= 0:
            raise TimeoutError
        return max(0.001, min(float(self._limit.left), self._due - time.monotonic()))


@dataclass
class DockerMachine:
    engine: Engine
    id: str
    image: str
    stream: Stream
    cpus: float = 1  # how much of one CPU its quota allows
    lost: float = 0  # the seconds that its commands have lost to other processes
    starved: bool = False
    _sampling: bool = False

    @property
    def config(self) -> Mapping[str, Any]:
        return config_of(self.image)

    def put(self, archive: IO[bytes]) -> None:
        with explained("copy files into a container"):
            self.engine.api.put_archive(self.id, "/", archive)

    def get(self, path: str, into: IO[bytes], most: int) -> bool:
        return fetch(self.engine, self.id, path, into, most)

    def changes(self) -> dict[str, Change]:
        with explained("compare a container with its image"):
            changes = {change["Path"]: CHANGES[change["Kind"]] for change in self.engine.api.diff(self.id) or ()}
        if volumes := list(self.config.get("Volumes") or ()):  # Docker's own comparison leaves these out.
            with explained("create a container"), self.engine.container(self.image, ["true"]) as untouched:
                before, after = (self._listing(container, volumes) for container in (untouched, self.id))
            changes |= dict.fromkeys(before.keys() - after.keys(), "deleted")
            changes |= {path: "changed" if path in before else "added" for path, _ in after.items() - before.items()}
        return changes

    def _listing(self, container: str, folders: Sequence[str]) -> dict[str, object]:
        """Return each path in these folders of a container, with a value that changes when the path does."""
        found: dict[str, object] = {}
        for folder in map(posixpath.normpath, folders):
            with tempfile.TemporaryFile() as archive:
                if not fetch(self.engine, container, folder, archive, LARGEST_VOLUME):
                    continue
                if archive.tell() >= LARGEST_VOLUME:
                    raise NotRunError(f"the volume {folder} holds more than {LARGEST_VOLUME >> 30} GiB")
                archive.seek(0)
                with tarfile.open(fileobj=archive, mode="r:") as tar:
                    for member in tar:
                        contents: Any = member.isfile() and tar.extractfile(member)
                        sha256 = contents and hashlib.file_digest(contents, "sha256").digest()
                        path = posixpath.join("/", posixpath.dirname(folder), member.name)
                        found[path] = (member.type, member.mode, member.uid, member.gid, member.linkname, sha256)
        return found

    def execute(
        self,
        command: Sequence[str],
        *,
        timeout: float,
        user: str = "",
        workdir: str | None = None,
        environment: Mapping[str, str] | None = None,
        most: int = TAIL,
        given: bytes = b"",
        into: IO[bytes] | None = None,
    ) -> Executed:
        api, output = self.engine.api, io.BytesIO()
        options: dict[str, Any] = {
            "stdin": bool(given),
            "user": user,
            "workdir": workdir,
            "environment": dict(environment or {}),
        }
        with explained("run a command in a container"):
            job = api.exec_create(self.id, list(command), **options)["Id"]
            with closing(Stream(api.exec_start(job, socket=True))) as stream, suppress(TimeoutError):
                stopwatch = Stopwatch(self, timeout)
                if given:
                    stream.send_last(given, Limit(timeout).longest)
                while chunk := _receive(stream, stopwatch):
                    most -= (into or output).write(chunk[:most])
                while (state := api.exec_inspect(job))["Running"]:
                    time.sleep(min(0.003, stopwatch.next_wait()))
                self.starved |= stopwatch.meter.starved
                errors = stream.stderr().encode()
                if not state["Pid"]:  # Docker sometimes closes the stream before it has said why.
                    errors += b"\nthe command cannot start"
                return Executed(state["ExitCode"], output.getvalue(), errors)
        return Executed(None, output.getvalue())

    @contextmanager
    def beside(self, command: Sequence[str], output: IO[bytes]) -> Iterator[None]:
        host = {"pid_mode": f"container:{self.id}", "cap_add": ["SYS_PTRACE"], "security_opt": ["apparmor=unconfined"]}
        with launch(_observer(), command, host) as tracer:
            yield
            tracer.stream.send(b"\n")
            while chunk := tracer.stream.receive(COMMAND_SECONDS):
                output.write(chunk)

    def now(self) -> float:
        return time.monotonic() - self.lost

    def sleep(self, seconds: float) -> None:
        stopwatch = Stopwatch(self, seconds)
        with suppress(TimeoutError):
            while True:
                time.sleep(stopwatch.next_wait())

    def sample(self) -> tuple[bool, float] | None:
        """Return whether any thread is runnable, and the CPU seconds used. A slow answer is left for the next call."""
        with suppress(OSError):
            if not self._sampling:
                self._sampling = True
                self.stream.send(SAMPLE)
            end = time.monotonic() + 0.01
            while (left := end - time.monotonic()) > 0 and (chunk := self.stream.receive(left)):
                if found := SAMPLED.search(chunk):  # The image's entry point may write here too.
                    self._sampling = False
                    return found[1] == b"1", int(found[2]) / 1e9 / self.cpus
        return None


def _receive(stream: Stream, stopwatch: Stopwatch) -> bytes:
    while True:
        seconds = stopwatch.next_wait()
        with suppress(TimeoutError):
            return stream.receive(seconds)


@functools.lru_cache(maxsize=64)
def config_of(image_id: str) -> Mapping[str, Any]:
    with Engine() as engine:
        return (engine.inspect(image_id) or {}).get("Config") or {}


@functools.cache
def _observer() -> str:
    with Engine() as engine:
        return Builder(engine, Setup()).observer().id


@functools.cache
def _engine_cpus() -> int:
    with Engine() as engine, explained("count its CPUs"):
        return int(engine.api.info()["NCPU"])


@contextmanager
def open_docker(spec: Spec, **config: Any) -> Iterator[DockerMachine]:
    """Start a container. `config` holds more of Docker's settings for it."""
    cpus = spec.cpus if spec.cpus and spec.cpus < _engine_cpus() else None
    host: dict[str, Any] = {
        "pids_limit": MOST_PROCESSES,
        "mem_limit": spec.memory_mb << 20 if spec.memory_mb else None,
        "nano_cpus": cpus and int(1e9 * cpus),
        "network_mode": spec.network or "none",
    }
    if not spec.network:  # Docker puts a container's name in /etc/hosts only if it has an address.
        host["extra_hosts"] = {HOSTNAME: "127.0.0.1"}
        config["hostname"] = HOSTNAME
    # The runner does the image's health check itself, as often as it needs to.
    config |= {"environment": dict(spec.variables), "working_dir": spec.workdir, "healthcheck": {"test": ["NONE"]}}
    with launch(spec.image, IDLE, host, **config) as (engine, identifier, stream):
        machine = DockerMachine(engine, identifier, spec.image, stream, min(1, cpus or 1))
        if spec.state:
            restore(machine, spec.state)
        yield machine
