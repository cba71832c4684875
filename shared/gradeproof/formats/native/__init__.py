"""gradeproof's own task format: a candidate is a program's folder, and `grader.py` drives and judges it."""

from collections.abc import Set
from pathlib import Path

from gradeproof.formats.base import Format, Task
from gradeproof.model.task import TaskRef


def _claims(path: Path, names: Set[str]) -> bool:
    """Claim a task that lacks some of its files too, so that the loader can name them."""
    configured = "task.toml" in names and "instruction.md" not in names
    return {"TASK.md", "grader.py"} <= names or (configured and bool(names & {"TASK.md", "grader.py", "reference"}))


def _load(ref: TaskRef) -> Task:
    from gradeproof.formats.native.grader import preload
    from gradeproof.formats.native.loader import load_native

    preload()
    return load_native(ref.source)


def _reach(ref: TaskRef) -> Set[str] | None:
    from gradeproof.formats.native.reach import reach_of

    return reach_of(ref.source)


FORMAT = Format("native", _claims, _load, has_image=True, reach=_reach)
