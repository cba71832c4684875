"""A Harbor task's folder as values. No link is followed out of it."""

import io
from dataclasses import dataclass
from pathlib import Path

from gradeproof.formats.container.config import (
    AGENT_SECONDS,
    Artifact,
    Collect,
    Environment,
    HarborConfig,
    Healthcheck,
    Verifier,
)
from gradeproof.model.task import Facts
from gradeproof.util.files import File, Files, read_folder

IGNORE = ".harborignore"
SCRIPTS = (".sh", ".py", ".js", ".ts", ".rb", ".pl", ".R", ".bats")


@dataclass(frozen=True)
class Site:
    """What a container is made from."""

    settings: Environment
    context: Path
    dockerfile: str | None  # None: `settings.docker_image`
    uploads: Files = ()  # into the work folder of an image that is not built here


@dataclass(frozen=True)
class Stage:
    """The agent's turn and then the verifier's. A task without steps has one, whose name is empty."""

    name: str
    verifier: Verifier
    tests: Files
    agent_user: str | int | None = None
    agent_seconds: float = AGENT_SECONDS
    separate: Site | None = None
    tests_in_image: bool = False
    artifacts: tuple[Artifact, ...] = ()
    collect: tuple[Collect, ...] = ()
    workdir: Files = ()
    healthcheck: Healthcheck | None = None
    min_reward: float | dict[str, float] | None = None

    @property
    def case(self) -> str:
        return self.name or "verifier"

    @property
    def script(self) -> str:
        return next((f.data for f in self.tests if f.path == "test.sh"), b"").decode(errors="replace")


@dataclass(frozen=True)
class Layout:
    """A container task as data: its facts, its settings, the agent's container and the stages."""

    facts: Facts
    config: HarborConfig
    site: Site
    stages: tuple[Stage, ...]

    @property
    def tests(self) -> Files:
        return tuple(dict.fromkeys(file for stage in self.stages for file in stage.tests))


def read_tree(folder: Path) -> Files:
    """Without what a `.harborignore` leaves out, and with Harbor's own scripts made executable."""
    if not folder.is_dir():
        return ()
    files = read_folder(folder, most_mib=512, most_files=20_000, left_out={"__pycache__"})
    for rules in (file for file in files if file.path.rpartition("/")[2] == IGNORE):
        files = _without(rules, files)
    scripts = ("solve.sh", "test.sh")
    return tuple(f._replace(kind="executable") if f.kind == "file" and f.path.endswith(scripts) else f for f in files)


def code_in(files: Files) -> Files:
    return tuple(file for file in files if file.path.endswith(SCRIPTS) and file.kind != "link")


def _without(rules: File, files: Files) -> Files:
    from dulwich.ignore import IgnoreFilter, read_ignore_patterns

    ignored, top = IgnoreFilter(read_ignore_patterns(io.BytesIO(rules.data))), rules.path.removesuffix(IGNORE)
    gone = tuple(
        f"{file.path}/"
        for file in files
        if file is rules
        or (file.path.startswith(top) and ignored.is_ignored(file.path[len(top) :] + "/" * (file.kind == "folder")))
    )
    return tuple(file for file in files if not f"{file.path}/".startswith(gone))
