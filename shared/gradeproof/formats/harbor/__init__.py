"""Harbor's task format: a candidate changes a container's file system, and `tests/test.sh` grades it."""

from collections.abc import Set
from pathlib import Path

from gradeproof.formats.base import Format, Task
from gradeproof.model.task import TaskRef


def _claims(path: Path, names: Set[str]) -> bool:
    """Claim a task that lacks some of its files too, so that the loader can name them."""
    parts = names & {"task.toml", "instruction.md", "tests", "steps"}
    return len(parts) > 1 and parts != {"tests", "steps"}


def _load(ref: TaskRef) -> Task:
    from gradeproof.formats.harbor.loader import load_harbor

    return load_harbor(ref.source)


FORMAT = Format("harbor", _claims, _load, has_image=True)
