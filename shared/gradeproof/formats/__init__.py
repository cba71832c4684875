"""Finds tasks, and loads each with the adapter for its format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gradeproof.formats.harbor.loader import load_harbor
from gradeproof.formats.native.loader import load_native
from gradeproof.images.places import bundled
from gradeproof.model.errors import UsageError
from gradeproof.model.task import Task

DEEPEST = 4


def find_tasks(where: str | Path) -> list[Path]:
    """Takes a task, a folder of tasks, or the name of a built-in task."""
    path = Path(where)
    if path.name == "task.toml" and path.is_file():
        path = path.parent
    if path.is_dir() and (found := list(_search(path.resolve(), DEEPEST))):
        return found
    built_in = {task.name: task for task in _search(bundled("tasks"), 1)}
    if str(where) in built_in:
        return [built_in[str(where)]]
    problem = "holds no task.toml" if path.is_dir() else "is not a folder"
    raise UsageError(f"{where} {problem}; give a task's folder, a folder of tasks, or one of: {', '.join(built_in)}")


def find_task(where: str | Path) -> Path:
    folder, *others = find_tasks(where)
    if others:
        raise UsageError(f"{where} holds {len(others) + 1} tasks; name one, such as {folder}")
    return folder


def load_task(folder: Path) -> Task[Any]:
    return load_harbor(folder) if _is_harbor(folder) else load_native(folder)


def _is_harbor(folder: Path) -> bool:
    marks = ("instruction.md", "tests/test.sh", "steps")
    return not (folder / "grader.py").exists() and any((folder / mark).exists() for mark in marks)


def _search(folder: Path, depth: int) -> Iterator[Path]:
    try:
        names = {child.name for child in folder.iterdir()}
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from None
    # A task that has lost its task.toml is an error to report, and not a folder to pass over.
    if "task.toml" in names or {"TASK.md", "grader.py"} <= names or {"instruction.md", "tests"} <= names:
        yield folder
    elif depth:
        for name in sorted(names):
            if not name.startswith(".") and (folder / name).is_dir():
                yield from _search((folder / name).resolve(), depth - 1)
