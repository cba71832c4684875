"""`affected`: the tasks that a change touches, by what git says."""

import os
from collections.abc import Sequence
from pathlib import Path

from gradeproof.formats import name_of
from gradeproof.model.results import AffectedReport, AffectedTask, Matrix, MatrixJob
from gradeproof.runs.changes import touched
from gradeproof.runs.selection import in_shard, selected_tasks, usual_folder

MOST_JOBS = 256  # in a matrix of GitHub Actions


def affected(paths: Sequence[str | Path], since: str, shard: str | None = None) -> AffectedReport:
    causes = touched(selected_tasks(paths or [usual_folder()]), since)
    tasks = [
        AffectedTask(name=name_of(place), path=_relative(place), because=causes[place])
        for place in in_shard(list(causes), shard)
    ]
    groups = filter(None, (tasks[start::MOST_JOBS] for start in range(MOST_JOBS)))
    jobs = (MatrixJob(task=", ".join(t.name for t in group), paths=tuple(t.path for t in group)) for group in groups)
    return AffectedReport(since=since, tasks=tuple(tasks), matrix=Matrix(include=tuple(jobs)))


def _relative(place: Path) -> str:
    path = os.path.relpath(place)
    return f"./{path}" if path.startswith("-") else path
