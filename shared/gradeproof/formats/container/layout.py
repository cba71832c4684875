"""Describes a container task as data, and reads its folders without following links out of them."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gradeproof.code.languages import SCRIPTS
from gradeproof.formats.container.config import Artifact, Environment, HarborConfig, Healthcheck, Verifier
from gradeproof.model.task import Facts
from gradeproof.util.files import File, Files, read_exactly, read_folder

IGNORE = ".harborignore"
REFERENCE = "gradeproof-reference.sh"  # the reference's solve.sh, within a candidate that was derived from it
IN_MEMORY = 1 << 20  # of the data files in one folder. The rest are read from the disk in each trial.
LONGEST_SCRIPT = 4 << 20


@dataclass(frozen=True)
class Site:
    """The image and the settings from which a container is started."""

    settings: Environment
    context: Path
    dockerfile: str | None  # None: `settings.docker_image`
    uploads: Files = ()  # into the work folder of an image that is not built here
    clock_days: int | None = None  # how far its clock is moved on, if it is to be touched at all
    folders: tuple[str, ...] = ()  # where the harness mounts a folder for logs
    dockerfile_name: str = "Dockerfile"  # its path from the context
    pause_seconds: float = 1.5  # between two scripts. Harbor's own commands take about this long.


@dataclass(frozen=True)
class Stage:
    """The agent's turn and then the verifier's. A task without steps has one, whose name is empty."""

    name: str
    verifier: Verifier
    tests: Files
    agent_user: str | int | None
    agent_seconds: float
    separate: Site | None  # the verifier's own container, if it has one
    tests_in_image: bool
    artifacts: tuple[Artifact, ...]
    workdir: Files
    healthcheck: Healthcheck | None
    min_reward: float | dict[str, float] | None
    entry: str = "test.sh"  # the script among `tests` that grades
    command: str = "/tests/test.sh"  # the shell command that runs it
    label: str = "tests/test.sh"  # its path in the task's folder, for messages
    parser: Callable[[str], float] | None = None  # computes the reward from its output; None: it writes a reward file
    all_must_pass: bool = False  # one failed pytest test makes the reward 0
    oracle: str | None = None  # the file of a solution that the harness also puts in /oracle

    @property
    def case(self) -> str:
        return self.name or "verifier"

    def can_read(self, path: str) -> bool:
        """Return whether the agent's file at this path can reach the verifier."""
        return not self.separate or bool(self.verifier.collect) or self.is_artifact(path)

    def is_artifact(self, path: str) -> bool:
        sources = ("/logs/artifacts", *(each.source for each in self.artifacts))
        return any(f"{path}/".startswith(f"{source}/") for source in sources)

    @property
    def script(self) -> str:
        return next((f.data for f in self.tests if f.path == self.entry), b"").decode(errors="replace")


@dataclass(frozen=True)
class Layout:
    """A container task as data: its facts, its settings, the agent's container and the stages."""

    facts: Facts
    config: HarborConfig
    site: Site
    stages: tuple[Stage, ...]


def read_tree(folder: Path) -> Files:
    """Read a folder without the files that a `.harborignore` excludes, and make Harbor's scripts executable."""
    if not folder.is_dir():
        return ()
    room = IN_MEMORY

    def read(root: Path, name: str) -> File:
        nonlocal room
        if name.endswith((*SCRIPTS, IGNORE)):
            return read_exactly(root, name, in_memory=LONGEST_SCRIPT)
        file = read_exactly(root, name, in_memory=min(room, IN_MEMORY // 4))
        room -= len(file.data)
        return file

    files = read_folder(folder, most_mib=512, most_files=20_000, left_out={"__pycache__"}, read=read)
    for rules in (file for file in files if file.path.rpartition("/")[2] == IGNORE):
        files = _without(rules, files)
    scripts = ("solve.sh", "test.sh", REFERENCE)
    return tuple(_executable(f) if f.kind == "file" and f.path.endswith(scripts) else f for f in files)


def _executable(file: File) -> File:
    return file._replace(kind="executable", mode=file.mode and file.mode | 0o111)


def code_in(files: Files) -> Files:
    return tuple(file for file in files if file.path.endswith(SCRIPTS) and file.kind != "link" and not file.on_disk)


def _without(rules: File, files: Files) -> Files:
    from dulwich.ignore import IgnoreFilter, read_ignore_patterns

    matcher = IgnoreFilter(read_ignore_patterns(io.BytesIO(rules.data)))
    top = rules.path.removesuffix(IGNORE)
    paths = (f"{file.path}/" if file.kind == "folder" else file.path for file in files if file.path.startswith(top))
    gone = tuple(f"{path.rstrip('/')}/" for path in paths if path == rules.path or matcher.is_ignored(path[len(top) :]))
    return tuple(file for file in files if not f"{file.path}/".startswith(gone))
