"""Reads the candidates that an audit is given beside the task's own: its pins, and those of --candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gradeproof.formats.base import ScoresReplies, Task, has
from gradeproof.formats.pins import read_pins
from gradeproof.model.pins import Pin
from gradeproof.model.task import Candidate, TaskRef
from gradeproof.util.errors import UsageError

MOST_CANDIDATES = 2000


class Given(NamedTuple):
    pins: Sequence[Pin] = ()
    outside: Mapping[str, Candidate | str] = {}  # by name; a text says why that one cannot be read


def given_for(ref: TaskRef, task: Task, candidates: str | Path | None, *, alone: bool) -> Given:
    """Return a task's pins and outside candidates. Unless it is `alone` in the run, those are under its own name."""
    return Given(read_pins(ref, task), _outside(Path(candidates), ref, task, alone) if candidates else {})


def _outside(folder: Path, ref: TaskRef, task: Task, alone: bool) -> Mapping[str, Candidate | str]:
    if isinstance(task, ScoresReplies):
        if alone:
            raise UsageError("--candidates takes programs; give a reward function's rollouts with --replies")
        return {}
    rollouts = task.rollouts_in(folder) if has(task, "rollouts_in") else None
    found = _children(folder if alone else folder / ref.name, task) if rollouts is None else rollouts
    if alone and not any(isinstance(each, Candidate) for each in found.values()):
        why = next((f"{name}: {each}" for name, each in found.items()), "give a folder with one child for each")
        raise UsageError(f"--candidates {folder}: has no candidate for {ref.name}; {why}")
    return found


def _children(folder: Path, task: Task) -> dict[str, Candidate | str]:
    children = [each for each in sorted(folder.glob("[!.]*")) if each.name not in ("__pycache__", "__MACOSX")]
    if len(children) > MOST_CANDIDATES:
        raise UsageError(f"--candidates {folder}: has more than {MOST_CANDIDATES:,} children; split it")
    found: dict[str, Candidate | str] = {}
    for child in children:
        try:
            candidate = task.read_candidate(child)
            found[child.name] = candidate.defect or replace(candidate, name=child.name, kind="submitted")
        except UsageError as error:
            found[child.name] = str(error)
    return found
