"""Reads the optional `alternatives/` and `bugs/` of a container task, each child of which is like its solution."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gradeproof.model.task import Bug, Candidate, CandidateKind
from gradeproof.util.config_files import inside
from gradeproof.util.files import Files

Read = Callable[[Path], Files]


def alternatives_in(task: Path, read: Read, scripts: Sequence[str]) -> tuple[Candidate, ...]:
    """Read each folder in `alternatives/` that has a file matching one of the patterns in `scripts`."""
    return _planted(task, "alternative", read, scripts)


def bugs_in(task: Path, read: Read, scripts: Sequence[str]) -> tuple[Bug, ...]:
    return tuple(Bug(each, must_fail=(), may_fail=("*",)) for each in _planted(task, "bug", read, scripts))


def _planted(task: Path, kind: CandidateKind, read: Read, scripts: Sequence[str]) -> tuple[Candidate, ...]:
    paths = inside(task, f"{kind}s").glob("[!._]*")  # A task may keep other things than candidates there.
    names = sorted(path.name for path in paths if any(any(path.glob(pattern)) for pattern in scripts))
    return tuple(Candidate(name, kind, read(inside(task, f"{kind}s/{name}"))) for name in names)
