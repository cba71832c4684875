"""What `run` reports. Dumped as JSON, this is the document of `--json` and of its run folder."""

from collections.abc import Mapping
from typing import Literal

from gradeproof.model.axes import Usage
from gradeproof.model.frozen import Frozen
from gradeproof.model.results import TrialResult
from gradeproof.model.task import Environment

# A rubric's own fields, `note` and `reason`.
Judgement = Mapping[str, int | float | str | None]
Interval = tuple[float, float]


class AttemptResult(TrialResult):
    resolved: bool
    dimensions: Mapping[str, float]
    notes: tuple[str, ...]
    replies: int  # how many the model gave
    usage: Usage | None
    rubric: Judgement | None  # None if the task has no rubric
    judge_usage: Usage | None


class AttemptedTask(Frozen):
    """The mean and the share are over the `graded` trials, and their intervals are of 95%."""

    name: str
    path: str
    reason: str | None = None
    invalid: bool = False
    environment: Environment | None = None
    planned: int = 0
    graded: int = 0
    not_graded: int = 0
    mean_score: float | None = None
    mean_interval: Interval | None = None
    resolved: int = 0
    resolved_share: float | None = None
    resolved_interval: Interval | None = None
    usage: Usage | None = None
    trials: tuple[AttemptResult, ...] = ()


class RunReport(Frozen):
    version: Literal[1] = 1
    run: str
    model: str | None
    base_url: str | None
    agent: str | None
    judge_model: str | None
    tasks: tuple[AttemptedTask, ...]
