"""Does a verifier's set-up once, and keeps its result as a layer from which later trials start.

Most of a real trial is spent installing the test runner and compiling it again. A warm trial has both in the layer, and
skips the commands that install. `audit/quick_starts.py` decides whether a task may use it.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from shlex import quote

from gradeproof.formats.base import Trial
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.formats.container.layout import Layout
from gradeproof.formats.container.prefetch_layer import is_software
from gradeproof.formats.container.runner import WARM, started
from gradeproof.formats.container.surveying import HARNESS, keep_state, matches
from gradeproof.model.task import Candidate, Warm
from gradeproof.sandbox.machine import COMMAND_SECONDS, Change
from gradeproof.util.errors import NotRunError
from gradeproof.util.files import File, Files

PIP = r"((python[\d.]* -m|uv) )?pip3? (-\S+ )*install"
PACKAGES = re.compile(r"(\w+=\S* )*(sudo )?(apt(-get)? (-\S+ )*(update|install)|apk (update|add))\b")
LIBRARIES = re.compile(rf"(sudo )?{PIP}\b")
ENVIRONMENTS = re.compile(r"(uv (venv|python install)|python[\d.]* -m venv|virtualenv)\b")
# Such a command installs the candidate's own work, or what it asks for, so it has to run each time.
OF_CANDIDATE = re.compile(
    r""" (-e|--editable|(-r|--requirement) (?!["']?(/tests/|\$\{?TEST_DIR))|["']?(\.|/(?!tests/)))"""
)
MOVED_TO = "/var/cache/gradeproof/warm"
LARGEST, MOST_FILES = 512 << 20, 100_000


def warm_up(task: Layout, trial: Trial, scratch: Path) -> Warm:
    """Run the verifier on the unsolved task, and save what it installs and compiles. Raise NotRunError if too much."""
    if len(task.stages) > 1:
        raise NotRunError("the task has several steps")
    stage, solution = task.stages[0], task.facts.reference.files if task.facts.reference else ()
    installs = tuple(dict.fromkeys(_installs_of(solution))) if trial.environment.prefetch and not stage.separate else ()
    script = File("solve.sh", "\n".join(["#!/bin/bash", *installs, ""]).encode(), "executable")
    saved: list[tuple[Path | None, dict[str, str]]] = []

    @contextmanager
    def watching(container: TaskContainer) -> Iterator[str]:
        installed = {} if stage.separate else container.machine.changes()
        yield ":"
        saved.append(_saved(container, installed, scratch))

    with started(task, Candidate("warm-up", "control", (script,) if installs else ()), trial) as runner:
        runner.observe(watching)
    layer, links = saved[0]
    return Warm(layer, tuple(_skipping_set_up(stage.tests)), tuple(links.items()), installs)


def _commands(file: File) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the words of each simple command of a shell script."""
    from gradeproof.code.mutators.shell import commands_of

    if file.path.endswith(".sh") and re.search(rb"install|venv|virtualenv|apk ", file.data):
        text = file.data.decode(errors="surrogateescape")
        yield from (
            (start, end, " ".join(text[start:end].replace("\\\n", " ").split())) for start, end in commands_of(text)
        )


def _installs_library(command: str) -> bool:
    return bool(LIBRARIES.match(command)) and not OF_CANDIDATE.search(command)


def _installs_of(solution: Files) -> Iterator[str]:
    """Yield the reference's commands that install software for the whole system, as they are written."""
    for file in solution:
        text = file.data.decode(errors="surrogateescape")
        for start, end, command in _commands(file):
            if "$" not in command and (PACKAGES.match(command) or (_installs_library(command) and "venv" not in text)):
                yield text[start:end]


def _skipping_set_up(tests: Files) -> Iterator[File]:
    """Yield each script of the tests that installs something, with those commands skipped while `WARM` is set."""
    for file in tests:
        text = original = file.data.decode(errors="surrogateescape")
        for start, end, command in reversed(list(_commands(file))):
            if PACKAGES.match(command) or ENVIRONMENTS.match(command) or _installs_library(command):
                text = (
                    f'{text[:start]}if [ "${{{WARM}-}}" ]; then eval "${WARM}"; else {text[start:end]}; fi{text[end:]}'
                )
        if text != original:
            yield file._replace(data=text.encode(errors="surrogateescape"))


def _saved(
    container: TaskContainer, installed: Mapping[str, Change], scratch: Path
) -> tuple[Path | None, dict[str, str]]:
    """Save what was installed before the verifier ran, its virtual environments, and the code that it compiled.

    An environment in the agent's folders is moved away, since the solution must not see it. Return where each went.
    """
    workdir = container.run("pwd", COMMAND_SECONDS, "0").said.strip()
    changes = container.machine.changes()
    made = [posixpath.dirname(p) for p, kind in changes.items() if kind == "added" and p.endswith("/pyvenv.cfg")]
    links = {path: f"{MOVED_TO}/{n}" for n, path in enumerate(sorted(made)) if not is_software(path, workdir)}
    if links:
        moves = (f"mv {quote(path)} {target}" for path, target in links.items())
        container.run("; ".join([f"mkdir -p {MOVED_TO}", *moves]), COMMAND_SECONDS, "0")
        changes = container.machine.changes()
    whole = tuple(f"{folder}/" for folder in (*made, MOVED_TO))

    def is_kept(path: str) -> bool:
        is_compiled = path.endswith(".pyc") and is_software(path, workdir)
        return (path in installed or is_compiled or path.startswith(whole)) and not matches(path, (*HARNESS, "/logs/*"))

    files = {path for path, kind in changes.items() if kind != "deleted" and is_kept(path)}
    if not files:
        return None, {}
    # A folder that was not listed would get the layer's own mode, and hide the image's.
    folders = {str(folder) for path in files for folder in Path(path).parents} & changes.keys()
    (folder := scratch / "warm").mkdir()
    if not keep_state(container, dict.fromkeys(files | folders, "added"), folder, LARGEST, MOST_FILES):
        raise NotRunError(f"its verifier installs more than {LARGEST >> 20} MiB, or {MOST_FILES:,} files")
    return folder, links
