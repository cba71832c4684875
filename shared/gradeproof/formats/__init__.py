"""Finds tasks, and loads each with the adapter for its format."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from gradeproof.formats.code_rows.reading import file_of, places_in, row_at, rows_in
from gradeproof.formats.contents import require_within_limits
from gradeproof.model.task import Task
from gradeproof.util.errors import UsageError
from gradeproof.util.files import real_path
from gradeproof.util.paths import bundled

__all__ = ["file_of", "find_task", "find_tasks", "load_task", "name_of", "native_schema", "rows_in"]
DEEPEST, MOST_ENTRIES = 4, 200_000
# A task that has lost its task.toml is an error to report, and not a folder to pass over.
MARKS = ({"task.toml"}, {"task.yaml"}, {"TASK.md", "grader.py"}, {"instruction.md", "tests"})


def find_tasks(where: str | Path) -> list[Path]:
    """Takes a task, a folder or a file of tasks, one row of such a file, or the name of a built-in task."""
    path = Path(where)
    if file := file_of(real_path(path)):
        return places_in(file, real_path(path))
    if path.name in ("task.toml", "task.yaml") and path.is_file():
        path = path.parent
    if path.is_dir() and (found := _tasks_in(real_path(path))):
        return found
    built_in = {task.name: task for task in _tasks_in(bundled("tasks"))}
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
        from gradeproof.formats.code_rows.task import load_row

        return load_row(place, row_at(file, place))
    require_within_limits(place)
    if (place / "task.yaml").exists() and not (place / "task.toml").exists():
        from gradeproof.formats.harness_bench.task import load_workspace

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


def _tasks_in(top: Path) -> list[Path]:
    """Links are followed, and a folder that they lead to twice is searched once."""
    depths, entries = dict[Path, int](), count(1)

    def search(folder: Path, depth: int) -> Iterator[Path]:
        depths[folder], names = depth, {}
        try:
            with os.scandir(folder) as children:
                for child in children:
                    names[child.name] = not child.name.startswith(".") and os.path.isdir(child)
                    if next(entries) > MOST_ENTRIES:
                        raise UsageError(f"{top} holds more than {MOST_ENTRIES:,} files; name a folder within it")
        except OSError as error:
            raise UsageError(f"cannot read {folder}: {error.strerror}") from None
        if any(marks <= names.keys() for marks in MARKS):
            yield folder
        elif depth:
            for inner in (real_path(folder / name) for name in sorted(names) if names[name]):
                yield from search(inner, depth - 1) if depths.get(inner, -1) < depth - 1 else ()

    return list(dict.fromkeys(search(top, DEEPEST)))
