"""Runs the reference once with a network, and keeps what it downloads as one more layer of the agent's image.

The layer is one folder of package files and fetched files. Nothing in it is installed, so each candidate still has to
run its own commands, which find the folder through `downloads.REPLAY`.
"""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gradeproof.formats.base import Trial
from gradeproof.formats.container.containers import TaskContainer, opened
from gradeproof.formats.container.downloads import STORE
from gradeproof.formats.container.layout import Layout
from gradeproof.formats.container.offline import failed_download
from gradeproof.formats.container.prefetch import fetched_by_pip
from gradeproof.formats.container.runner import ContainerTrial
from gradeproof.model.task import Candidate, Environment, Image
from gradeproof.sandbox.images.build import Builder, Recipe
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.sandbox.machine import COMMAND_SECONDS
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File, read_exactly
from gradeproof.util.paths import observer_source
from gradeproof.util.text import last_lines

VERSION = 1  # of what a layer holds; raise it to have every layer made again
FAILED = "dev.gradeproof.prefetch.solution-failed"  # the label with the first error of a download
OWN_HOST = r"://(localhost|127\.|0\.0\.0\.0|\[::1)"


def prefetched(builder: Builder, task: Layout, reference: Candidate, image: Image, *, afresh: bool) -> Image:
    """Return the image with the reference's downloads. They are fetched only if the engine lacks it."""
    programs = [
        File(f"{STORE[1:]}/env", observer_source("container/downloads_env.sh").encode()),
        File(f"{STORE[1:]}/stand-in", observer_source("container/downloads_stand_in.sh").encode(), "executable"),
    ]

    @contextmanager
    def recipe() -> Iterator[Recipe]:
        builder.setup.progress(f"prefetching the downloads of {task.facts.name}'s reference")
        online = Environment(sandbox="docker", network=builder.setup.prefetch, variables=builder.setup.variables)
        with scratch() as folder:
            with opened(task.site, image, online, verifies=True) as container:
                container.upload(programs)
                failure = _record(ContainerTrial(task, reference, Trial(0, online), container))
                _pack(container, folder / "layer.tar")
            dockerfile, labels = "FROM base\nADD layer.tar /\n", {FAILED: failure or ""}
            yield Recipe(task.facts.name, folder, ["layer.tar"], dockerfile, "none", labels=labels, read=read_exactly)

    users = [stage.agent_user for stage in task.stages]
    settings = json.dumps([VERSION, users, task.site.settings.model_dump(), task.config.solution.env])
    given = [file for stage in task.stages for file in stage.workdir]
    key = [File("solution settings", settings.encode()), *programs, *reference.files, *task.site.uploads, *given]
    return builder.extend(task.facts.name, image, key, recipe, afresh=afresh)


def _record(runner: ContainerTrial) -> str | None:
    """Fill the store by running the reference. Return the first error of a download, if any."""
    container, failures = runner.container, []
    seconds = container.site.settings.build_timeout_sec

    def store(action: str) -> None:
        script = observer_source("container/downloads_store.sh")
        done = container.run(shlex.join(["bash", "-c", script, "-", action, STORE, OWN_HOST]), seconds, "0")
        if done.status != 0:
            raise HarnessError(f"--prefetch could not {action} {STORE}: {last_lines(done.said, 2) or 'time ran out'}")

    store("open")
    if check := container.site.settings.healthcheck:
        container.await_health(check)
    for stage in runner.task.stages:
        runner.set_up(stage)
        ran = runner.solve(replace(stage, agent_seconds=max(stage.agent_seconds, seconds)))
        failures.append("solve.sh ran out of time" if ran.status is None else failed_download(ran.output))
    # pip cannot install from its cache without an index, so it needs the wheels.
    log = container.run(f"grep -E 'Downloading|Using cached' {STORE}/recording", COMMAND_SECONDS, "0", most=1 << 20)
    lines = log.output.decode(errors="replace").splitlines(keepends=True)
    if wanted := shlex.join(fetched_by_pip("".join(line for line in lines if not re.search(OWN_HOST, line)))):
        wheel = f"python3 -m pip wheel --no-deps --wheel-dir {STORE}/pip"
        command = f'cd / && {wheel} {wanted} > /dev/null 2>&1 || for each in {wanted}; do {wheel} "$each"; done'
        done = container.run(command, seconds, stage.agent_user, runner.task.config.solution.env)
        failures.append(failed_download(done.said))
    store("close")
    return next(filter(None, failures), None)


def _pack(container: TaskContainer, layer: Path) -> None:
    with layer.open("wb") as archive:
        command = f"tar -cf - --numeric-owner -C / .{STORE}"
        done = container.run(command, container.site.settings.build_timeout_sec, "0", most=1 << 40, into=archive)
    if done.status != 0:
        raise HarnessError(f"--prefetch could not pack the downloads: {last_lines(done.said, 2) or 'time ran out'}")
