"""Finds tasks, and loads each with the adapter for its format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gradeproof.formats.rows.reading import file_of, places_in, row_at, rows_in
from gradeproof.images.places import bundled
from gradeproof.model.errors import UsageError
from gradeproof.model.task import Task

__all__ = ["file_of", "find_task", "find_tasks", "load_task", "name_of", "native_schema", "rows_in"]
DEEPEST = 4


def find_tasks(where: str | Path) -> list[Path]:
    """Takes a task, a folder or a file of tasks, one row of such a file, or the name of a built-in task."""
    path = Path(where)
    if file := file_of(path.resolve()):
        return places_in(file, path.resolve())
    if path.name in ("task.toml", "task.yaml") and path.is_file():
        path = path.parent
    if path.is_dir() and (found := list(_search(path.resolve(), DEEPEST))):
        return found
    built_in = {task.name: task for task in _search(bundled("tasks"), 1)}
    if str(where) in built_in:
        return [built_in[str(where)]]
    problem = "holds no task.toml or task.yaml" if path.is_dir() else "is not a folder or a .jsonl file"
    raise UsageError(
        f"{where} {problem}; give a task's folder, a folder or file of tasks, or one of: {', '.join(built_in)}"
    )


def find_task(where: str | Path) -> Path:
    folder, *others = find_tasks(where)
    if others:
        raise UsageError(f"{where} holds {len(others) + 1} tasks; name one, such as {folder}")
    return folder


def load_task(place: Path) -> Task[Any]:
    """Each adapter is imported only here, since a run that is wholly cached needs none."""
    if file := file_of(place):
        from gradeproof.formats.rows.task import load_row

        return load_row(place, row_at(file, place))
    if (place / "task.yaml").exists() and not (place / "task.toml").exists():
        from gradeproof.formats.workspaces.task import load_workspace

        return load_workspace(place)
    if _is_harbor(place):
        from gradeproof.formats.harbor.loader import load_harbor

        return load_harbor(place)
    from gradeproof.formats.native.loader import load_native

    return load_native(place)


def name_of(place: Path) -> str:
    """Of a task that was found, whether or not it loads."""
    return rows_in(file)[place][0] if (file := file_of(place)) else place.name


def native_schema() -> dict[str, Any]:
    from gradeproof.formats.native.config import json_schema

    return json_schema()


def _is_harbor(folder: Path) -> bool:
    marks = ("instruction.md", "tests/test.sh", "steps")
    return not (folder / "grader.py").exists() and any((folder / mark).exists() for mark in marks)


def _search(folder: Path, depth: int) -> Iterator[Path]:
    try:
        names = {child.name for child in folder.iterdir()}
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}") from None
    # A task that has lost its task.toml is an error to report, and not a folder to pass over.
    if names & {"task.toml", "task.yaml"} or {"TASK.md", "grader.py"} <= names or {"instruction.md", "tests"} <= names:
        yield folder
    elif depth:
        for name in sorted(names):
            if not name.startswith(".") and (folder / name).is_dir():
                yield from _search((folder / name).resolve(), depth - 1)
