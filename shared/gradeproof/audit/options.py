"""What `grade` and `probe` share: their options, checked, and the way that they report progress."""

from collections.abc import Mapping, Sequence
from typing import get_args

from gradeproof.audit.trial import Job
from gradeproof.model.errors import UsageError
from gradeproof.model.grade import Grade
from gradeproof.model.task import SandboxChoice, Setup


def quietly(message: str) -> None:
    """The default for `progress`."""


def checked_setup(
    sandbox: SandboxChoice, base_images: Mapping[str, str] | None, seeds: Sequence[int], jobs: int | None
) -> Setup:
    if sandbox not in get_args(SandboxChoice):
        raise UsageError(f"there is no sandbox {sandbox!r}; use one of {', '.join(get_args(SandboxChoice))}")
    if any(not 0 <= seed < 1 << 64 for seed in seeds):
        raise UsageError("a seed must be from 0 to 2**64 - 1")
    if jobs is not None and jobs < 1:
        raise UsageError("the number of jobs must be 1 or more")
    return Setup(sandbox, dict(base_images or {}))


def progress_line(job: Job, grade: Grade, number: int, total: int) -> str:
    seed = f", seed {job.seed}" if job.task.facts.seeds else ""
    score = "no score" if grade.score is None else f"{grade.score:.2f}"
    return f"[{number}/{max(number, total)}] {job.task.facts.name}: {job.candidate.name}{seed}: {score}"
