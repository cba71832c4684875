"""The `affected` command: lists the tasks that a change touches, also as a matrix for GitHub Actions."""

import os
from collections.abc import Sequence
from pathlib import Path

from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.runs.selection import in_shard, selected_tasks, touched, usual_folder
from gradeproof.model.reports import AffectedReport, AffectedTask, Matrix, MatrixJob

MOST_JOBS = 256  # in a matrix of GitHub Actions


def affected(paths: Sequence[str | Path], since: str | None, shard: str | None = None) -> AffectedReport:
    """List the tasks that changed since a revision. Without one, all have."""
    refs = selected_tasks(paths or [usual_folder()], RunOptions())
    causes = dict.fromkeys(refs, "") if since is None else touched(refs, since)
    tasks = [
        AffectedTask(name=ref.name, path=_relative(ref.path), because=causes[ref])
        for ref in in_shard(list(causes), shard)
    ]
    groups = filter(None, (tasks[start::MOST_JOBS] for start in range(MOST_JOBS)))
    jobs = (MatrixJob(task=", ".join(t.name for t in group), paths=tuple(t.path for t in group)) for group in groups)
    return AffectedReport(since=since, tasks=tuple(tasks), matrix=Matrix(include=tuple(jobs)))


def _relative(absolute: Path) -> str:
    path = os.path.relpath(absolute)
    return f"./{path}" if path.startswith("-") else path
