"""What `compare` reports."""

from typing import Literal

from gradeproof.model.frozen import Frozen


class Change(Frozen):
    task: str
    kind: Literal["verdict", "finding", "candidate", "check"]
    name: str  # a finding's code, a candidate's name or a check's id
    message: str


class ScoreChange(Frozen):
    task: str
    before: float | None
    after: float | None


class Comparison(Frozen):
    version: Literal[1] = 1
    before: str
    after: str
    verdict: Literal["no worse", "worse", "unknown"]
    worse: tuple[Change, ...]
    better: tuple[Change, ...]
    scores: tuple[ScoreChange, ...]  # of `grade` and `run`
    not_compared: tuple[str, ...]
