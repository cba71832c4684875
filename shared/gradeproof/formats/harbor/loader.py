"""Loads a Harbor task's folder, without following a link out of it."""

from pathlib import Path

from gradeproof.formats.harbor.config import HarborConfig
from gradeproof.formats.harbor.task import HarborTask, read_scripts
from gradeproof.formats.reading import parse_toml, read_text
from gradeproof.model.errors import HarnessError, UsageError
from gradeproof.model.task import Candidate, Facts

PARTS = ("task.toml", "instruction.md", "environment", "environment/Dockerfile", "solution", "tests")
COMPOSE_FILES = ("docker-compose.yaml", "docker-compose.yml")


def load_harbor(folder: Path) -> HarborTask:
    for part in PARTS:
        if (folder / part).is_symlink() and not (folder / part).resolve().is_relative_to(folder):
            raise UsageError(f"{folder / part}: is a link that leads out of the task; put a copy there")
    config = parse_toml(read_text(folder / "task.toml"), folder / "task.toml", HarborConfig)
    unsupported = list(config.unsupported())
    if any((folder / "environment" / name).exists() for name in COMPOSE_FILES):
        unsupported.append("a compose file")
    if unsupported:
        raise HarnessError(f"gradeproof cannot run Harbor tasks that use {', '.join(unsupported)}")

    solved = (folder / "solution/solve.sh").exists()
    facts = Facts(
        name=folder.name,
        path=folder,
        format="harbor",
        configuration=config.model_dump(),
        prompt=read_text(folder / "instruction.md"),
        noops=(Candidate("noop", "noop", ()),),
        reference=Candidate("reference", "reference", read_scripts(folder / "solution", "solve.sh"))
        if solved
        else None,
    )
    dockerfile = None if config.environment.docker_image else read_text(folder / "environment/Dockerfile")
    return HarborTask(facts, config, dockerfile, read_scripts(folder / "tests", "test.sh"))
