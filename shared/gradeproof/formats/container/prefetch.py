"""Runs a verifier's downloads once with a network, and keeps them as one more layer of the verifier's image.

The agent may share that image, so nothing of the grading may get into the layer. No solution is ever in the container,
the tests are empty files, and `prefetch_layer` keeps only installed software. In a shared image that software lies
packed until the verifier is about to run, so that a solution cannot use it.
"""

import json
import os
import re
import shlex
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from gradeproof.formats.container.containers import TaskContainer, opened
from gradeproof.formats.container.downloads import WHEELS, has_downloads, offline_variables, without_installers
from gradeproof.formats.container.layout import Layout, Stage
from gradeproof.formats.container.offline import failed_download
from gradeproof.formats.container.prefetch_layer import downloads_among, is_software, write_layer
from gradeproof.model.task import Environment, Image
from gradeproof.sandbox.images.build import Builder, Recipe
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.sandbox.machine import COMMAND_SECONDS
from gradeproof.util.errors import HarnessError, NotRunError
from gradeproof.util.files import File, Files, read_exactly, under
from gradeproof.util.paths import shell_source
from gradeproof.util.text import last_lines

VERSION = 2  # of what a layer holds; raise it to have every layer made again
FAILED = "dev.gradeproof.prefetch.failed"  # the label with the first error of a download
MANIFEST = re.compile(r"(.*/)?((requirements|constraints)[\w.-]*\.txt|pyproject\.toml|package(-lock)?\.json|uv\.lock)")
LOG, PIP_LOG, LIST = "/logs/verifier/prefetch.txt", "/logs/verifier/pip.txt", "logs/verifier/changes"
# pip cannot install from its cache without an index. Where each trial has to install anew, it needs the wheels.
INSTALLS_ANEW = re.compile(r"-m venv|virtualenv|pip3? install.* (-e|--editable|--target|-t|--force-reinstall|\.)(\W|$)")
FETCHED = re.compile(r"(?:Downloading|Using cached) (?:\S*/)?(\w[\w.-]*?)-(\d[^-\s]*?)(?:-\S*\.whl|\.tar\.gz|\.zip)\s")
# What the solution changed in /etc stays, such as its own users in the /etc/passwd to which a package added one.
UNPACK = (
    "cd / && xargs -0 rm -rf -- < {0}.deleted && tar -xpf {0} --numeric-owner -X <(find ./etc -newer {0} ! -type d)"
)


def downloads(stage: Stage) -> bool:
    """Return whether a stage's test scripts have a command that downloads."""
    return any(map(has_downloads, stage.tests))


def install(container: TaskContainer, stage: Stage) -> None:
    """Unpack what was prefetched for a stage's shared verifier, if anything. Raise NotRunError if that fails."""
    if container.environment.prefetch and not stage.separate and downloads(stage):
        command = UNPACK.format(_packed(stage))
        if container.environment.solution_prefetch:
            command = f"set -- {_packed(stage)}\n{shell_source('container/unpack_beside.sh')}"
        done = container.run(command, container.site.settings.build_timeout_sec, "0")
        if done.status != 0:
            raise NotRunError(f"the verifier's prefetched software cannot be unpacked: {last_lines(done.said, 2)}")


def _packed(stage: Stage) -> str:
    return f"/var/lib/gradeproof-{quote(stage.case, safe='')}.tar"


def prefetched(builder: Builder, task: Layout, stage: Stage, image: Image, *, afresh: bool) -> Image:
    """Return the image with the downloads of a stage's verifier. They are fetched only if the engine lacks it."""
    site = stage.separate or task.site
    settings = [
        VERSION,
        stage.case,
        bool(stage.separate),
        stage.command,
        stage.verifier.model_dump(),
        site.settings.model_dump(),
    ]
    tests = tuple(f if f.kind in ("link", "folder") or _is_needed(f, stage) else File(f.path) for f in stage.tests)

    @contextmanager
    def recipe() -> Iterator[Recipe]:
        builder.setup.progress(f"prefetching the downloads of {task.facts.name}'s {stage.label}")
        network, variables = builder.setup.prefetch, builder.setup.variables
        online = Environment(sandbox="docker", network=network, prefetch=network, variables=variables)
        with scratch() as folder:
            with opened(site, image, online, verifies=True) as container:
                for earlier in () if stage.separate else task.stages[: task.stages.index(stage)]:
                    install(container, earlier)
                failure, since = _download(container, stage, tests)
                steps = _keep(container, stage, tests, since, folder / "layer.tar")
            dockerfile = "\n".join(["FROM base", "ADD layer.tar /", *steps, ""])
            labels = {FAILED: failure or _failure_in(builder, image)}
            yield Recipe(task.facts.name, folder, ["layer.tar"], dockerfile, "none", labels=labels, read=read_exactly)

    key = [File("settings", json.dumps(settings).encode()), *tests]
    return builder.extend(task.facts.name, image, key, recipe, afresh=afresh)


def note_on(builder: Builder, images: list[Image], whose: str = "verifier", label: str = FAILED) -> str:
    """Say, for a task's result, that its verifier or its reference ran on prefetched downloads."""
    failure = next(filter(None, (_failure_in(builder, image, label) for image in images)), None)
    note = f"its {whose}'s downloads were fetched beforehand (--prefetch {builder.setup.prefetch})"
    return f"{note}; one failed, which matters only if the {whose} needs it: {failure}" if failure else note


def _failure_in(builder: Builder, image: Image, label: str = FAILED) -> str:
    labels = (builder.engine.inspect(image.id) or {}).get("Config", {}).get("Labels") or {}
    return str(labels.get(label, ""))


def _is_needed(file: File, stage: Stage) -> bool:
    """Return whether the downloads may depend on the contents of this file of the tests."""
    return file.path == stage.entry or has_downloads(file) or bool(MANIFEST.fullmatch(file.path))


def _download(container: TaskContainer, stage: Stage, tests: Files) -> tuple[str | None, int]:
    """Run the script to download, and again as a trial would. Return any download's error, and the second's start."""
    verifier = stage.verifier
    seconds = max(verifier.timeout_sec, container.site.settings.build_timeout_sec)

    def run(command: str, variables: dict[str, str]) -> str:
        done = container.run(command, seconds, verifier.user, {**verifier.env, **variables}, most=1 << 20)
        if done.status is None:
            raise HarnessError(f"--prefetch: {stage.label} did not end within {seconds:g} s")
        return done.output.decode(errors="replace")

    if stage.tests_in_image:
        container.run(f"chmod +x /tests/{stage.entry}", COMMAND_SECONDS, "0")
    else:
        container.upload(under("tests", tests))
    script = f"({stage.command}) < /dev/null > {LOG} 2>&1; head -c {1 << 20} {LOG}"
    failure = failed_download(run(script, {"PIP_LOG": PIP_LOG}))
    if failure and (skipping := without_installers(stage.script)):
        # An installer that is out of reach may have ended the script, though the image has its program.
        run(script, {"PIP_LOG": PIP_LOG, **skipping})
    if INSTALLS_ANEW.search(stage.script):
        container.run(f"mkdir -p {WHEELS}; chmod 777 {WHEELS}", COMMAND_SECONDS, "0")
        for requirement in fetched_by_pip(run(f"grep -E 'Downloading|Using cached' {PIP_LOG}", {})):
            run(f"python3 -m pip wheel --no-deps --wheel-dir {WHEELS} {shlex.quote(requirement)}", {})
    since = int(run("sleep 1; date +%s", {}))  # A tar archive has its times in whole seconds.
    run(script, offline_variables(stage.script))
    return failure, since


def fetched_by_pip(log: str) -> list[str]:
    """Return a pinned requirement for each file that pip's log says it got from an index."""
    return sorted({f"{name}=={version}" for name, version in FETCHED.findall(log)})


def _keep(container: TaskContainer, stage: Stage, tests: Files, since: int, layer: Path) -> list[str]:
    """Write the downloads to a tar archive, and return the Dockerfile lines that have to follow its ADD."""
    workdir = os.fsdecode(container.run("pwd", COMMAND_SECONDS, "0").output.strip())
    changes = {path: kind for path, kind in container.machine.changes().items() if is_software(path, workdir)}
    present = sorted(path for path, kind in changes.items() if kind != "deleted" and "\n" not in path)
    # The root folder keeps the list from being empty.
    container.upload([File(LIST, b"".join(os.fsencode(f".{path}\n") for path in ["/", *present]))])
    with layer.with_name("changes.tar").open("w+b") as archive:
        command = f"cd / && tar -cf - --numeric-owner --no-recursion -T {shlex.quote(LIST)}"
        done = container.run(command, container.site.settings.build_timeout_sec, "0", most=1 << 40, into=archive)
        if done.status not in (0, 1):  # 1: a file changed while it was read
            raise HarnessError(f"--prefetch could not pack the downloads: {last_lines(done.said, 2) or 'time ran out'}")
        archive.seek(0)
        scripts = [file.data for file in tests if file.data and file.kind != "link"]
        with tarfile.open(fileobj=archive, mode="r:") as source:
            # A folder that the image has already is left as the solution leaves it.
            found = downloads_among(source, since, scripts)
            members = [m for m in found if not m.isdir() or changes.get(m.name[1:]) == "added"]
            deleted = [path for path, kind in changes.items() if kind == "deleted"]
            write_layer(layer, source, members, deleted, _packed(stage), since, is_shared=not stage.separate)
    if not (stage.separate and deleted):
        return []
    step = f"RUN {json.dumps(['bash', '-c', UNPACK.format(_packed(stage))])}"
    return ["USER 0", step, f"USER {user}"] if (user := container.machine.config.get("User")) else [step]
