"""Looks into the agent's container after a solution: reads its end state, runs checks, or opens a shell."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from gradeproof.formats.base import Trial
from gradeproof.formats.container.containers import TaskContainer, User
from gradeproof.formats.container.downloads import REPLAY
from gradeproof.formats.container.layout import Layout
from gradeproof.formats.container.runner import started
from gradeproof.formats.container.surveying import HARNESS, matches
from gradeproof.model.end_state import CheckRun, EndState, Entry, Inspection
from gradeproof.model.task import Candidate
from gradeproof.sandbox.docker_machine import DockerMachine
from gradeproof.sandbox.machine import COMMAND_SECONDS, IDLE_MARK
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, spool
from gradeproof.util.paths import observer_source
from gradeproof.util.text import last_lines

SCRATCH = (*HARNESS, "/logs/*", "/proc/*", "/sys/*", "/tmp/gradeproof*", "*/__pycache__/*", "*/.pytest_cache/*")
LIST, CHECK = "logs/agent/gradeproof-paths", "logs/agent/gradeproof-check.sh"
MOST_PATHS, MOST_BYTES, LONGEST_TEXT, MOST_OUTPUT = 20_000, 256 << 20, 64 << 10, 1 << 20
CHECK_SECONDS = 120
KINDS = {tarfile.REGTYPE: "file", tarfile.LNKTYPE: "file", tarfile.DIRTYPE: "folder", tarfile.SYMTYPE: "link"}


@contextmanager
def _solved(task: Layout, candidate: Candidate, trial: Trial) -> Iterator[tuple[TaskContainer, User, float]]:
    """Yield the agent's container and user, and the seconds taken, once a candidate has run and is gone."""
    with started(task, candidate, trial) as runner:
        began = runner.container.machine.now()
        for stage in task.stages if candidate.files else task.stages[:1]:
            runner.set_up(stage)
            if runner.solve(stage).status != 0:
                runner.raise_if_starved()
        if candidate.files:
            runner.container.run("rm -rf /solution /oracle /logs/agent/oracle.txt", COMMAND_SECONDS, "0")
        yield runner.container, stage.agent_user, runner.container.machine.now() - began


def inspect(
    task: Layout, candidate: Candidate, trial: Trial, checks: Sequence[bytes], also: Collection[str]
) -> Inspection:
    """Run a candidate, read the paths that it changed and `also` these, and then run each check as the agent."""
    with _solved(task, candidate, trial) as (container, user, seconds):
        state, runs = _end_state(container, also), []
        for check in checks:
            container.upload([File(CHECK, check)])
            done = container.run(f"{REPLAY}; bash /{CHECK} < /dev/null 2>&1", CHECK_SECONDS, user, most=MOST_OUTPUT)
            runs.append(CheckRun(done.status, last_lines(done.said)[-1500:]))
    return Inspection(state, tuple(runs), seconds)


def _end_state(container: TaskContainer, also: Collection[str]) -> EndState:
    changes = {path: kind for path, kind in container.machine.changes().items() if not matches(path, SCRATCH)}
    command = ["bash", "-c", observer_source("container/running.sh"), "-", IDLE_MARK]
    running = container.machine.execute(command, timeout=COMMAND_SECONDS, user="0", workdir="/").output
    paths = sorted({*changes, *also})
    container.upload([File(LIST, b"".join(os.fsencode(f".{path}\n") for path in paths[:MOST_PATHS]))])
    # Only GNU tar knows of ACLs.
    script = f"cd /; tar --acls --version > /dev/null 2>&1 && set -- --acls; tar $1 -cf - --no-recursion -T /{LIST}"
    with spool() as archive:
        done = container.run(script, COMMAND_SECONDS, "0", most=MOST_BYTES, into=archive)
        is_whole = done.status is not None and archive.tell() < MOST_BYTES and len(paths) <= MOST_PATHS
        archive.seek(0)
        entries = dict(_entries(archive))
    added = frozenset(path for path, kind in changes.items() if kind == "added")
    lines = frozenset(line.strip() for line in running.decode(errors="replace").splitlines())
    return EndState({path: entries.get(path) for path in paths if is_whole or path in entries}, added, lines, is_whole)


def _entries(archive: IO[bytes]) -> Iterator[tuple[str, Entry]]:
    with suppress(tarfile.TarError, KeyError), tarfile.open(fileobj=archive, mode="r:") as tar:
        for member in tar:
            kind, content, text = KINDS.get(member.type, "special"), member.linkname, None
            if kind == "file" and (file := tar.extractfile(member)):
                data = file.read()
                content = hashlib.sha256(data).hexdigest()
                text = data if len(data) <= LONGEST_TEXT and b"\0" not in data else None
            acls = {name: member.pax_headers.get(f"SCHILY.acl.{name}", "").split() for name in ("access", "default")}
            acl = "; ".join(f"{name} {','.join(entries)}" for name, entries in acls.items() if entries)
            owner = f"{member.uname or member.uid}:{member.gname or member.gid}"
            yield member.name.removeprefix("."), Entry(kind, member.mode, owner, acl, content, text)


def shell(task: Layout, candidate: Candidate, trial: Trial, script: str | None, seconds: float) -> int | None:
    """Run a script as the agent, after a candidate, and print its output. With none, attach the terminal to bash."""
    with _solved(task, candidate, trial) as (container, user, _):
        container.upload([] if script is None else [File(CHECK, os.fsencode(script))])
        if script is not None:
            done = container.run(f"{REPLAY}; bash /{CHECK} < /dev/null 2>&1", seconds, user, most=MOST_OUTPUT)
            sys.stdout.buffer.write(done.output)
            return done.status
        if not (isinstance(container.machine, DockerMachine) and shutil.which("docker")):
            raise UsageError("an interactive shell needs Docker, and its program; or give a command after --")
        flags = {"--user": user, "--workdir": task.site.settings.workdir}
        words = [f"{flag}={value}" for flag, value in flags.items() if value is not None]
        bash = ["bash", "-c", f"{REPLAY}; exec bash"]
        return subprocess.run(["docker", "exec", "-it", *words, container.machine.id, *bash]).returncode
