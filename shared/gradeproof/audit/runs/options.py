"""The options of a run: the keywords that each public function takes, and `RunOptions`, which holds their values."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, get_args

from gradeproof.documents.hf_cache import rows_path
from gradeproof.model.reward_options import RewardOptions, Trainer
from gradeproof.model.setup import SandboxChoice, Say, Setup
from gradeproof.util.errors import UsageError

MOST_ROWS = 10_000


class _Keywords(TypedDict, total=False):
    base_images: Mapping[str, str] | None
    progress: Say | None


class PublishOptions(_Keywords, total=False):
    network: str | None
    prefetch: str | None
    config: str | Path | None


class ObserveOptions(_Keywords, total=False):
    sandbox: SandboxChoice
    out: str | Path | None


class AttemptOptions(ObserveOptions, total=False):
    seeds: Sequence[int]
    image: str | None
    jobs: int | None
    config: str | Path | None


class GradeOptions(AttemptOptions, PublishOptions, total=False):
    allow_env: Sequence[str]
    reward_key: str | None
    cache: bool
    scheduler: str | None
    data: str | Path | None
    gold_field: str | None
    prompt_field: str | None
    reply_template: str | None
    rows: int | None
    replies: str | Path | None
    python: str | Path | None
    allow_read: Sequence[str | Path]
    example_field: str | None
    trainer: Trainer | None
    score_key: str | None
    weights: str | Sequence[float] | None
    verdict: Sequence[str]
    reward_judge_url: str | None
    reward_judge_model: str | None
    reward_judge_key_env: str | None
    reward_judge_requests: int | None
    reference: str | Path | None


class ProbeOptions(GradeOptions, total=False):
    only: Collection[str]
    include: Sequence[str]
    exclude: Sequence[str]
    since: str | None
    shard: str | None
    strict: bool
    baseline: str | Path | None
    fork: bool
    prune: bool
    sum: bool


class VerifyOptions(ProbeOptions, total=False):
    budget: float | None
    candidates: str | Path | None


@dataclass(frozen=True)
class RunOptions(Setup):
    """Everything that a user can choose for a run. Creating one raises UsageError if a value is invalid."""

    seeds: Sequence[int] = ()  # in place of the task's own
    jobs: int | None = None  # trials at once; by default one for each core
    out: str | Path | None = None  # the run folder
    cache: bool = True  # False: run every trial again
    scheduler: str | None = None  # the address of a Dask cluster
    include: Sequence[str] = ()  # this and the next are patterns for the tasks' names
    exclude: Sequence[str] = ()
    since: str | None = None  # a git revision; take only the tasks that changed since
    shard: str | None = None  # "K/N"
    only: Collection[str] = ()  # run only these probes, or those that can give these findings
    budget: float | None = None  # seconds for the audits of the whole run
    fork: bool = True  # False: start every candidate cold
    strict: bool = False  # findings about the harness make a task flawed too
    config: str | Path | None = None  # the gradeproof.toml to use
    baseline: str | Path | None = None  # an earlier run, whose findings do not fail this one
    prune: bool = False  # remove each task's built images after its audit
    candidates: str | Path | None = None  # a folder of candidates from outside, or a Harbor job
    reference: str | Path | None = None  # a solution, for a task that has none
    # For reward functions:
    data: str | Path | None = None  # the file of rows
    gold_field: str | None = None
    prompt_field: str | None = None
    reply_template: str | None = None  # the form of a reply, with {answer} in it
    rows: int | None = None  # how many to try replies on
    replies: str | Path | None = None  # a file of stored rollouts
    python: str | Path | None = None  # the interpreter; by default the active environment's
    allow_read: Sequence[str | Path] = ()  # files and folders that its sandbox would not show otherwise
    example_field: str | None = None  # the column with a right reply, if the gold column holds a spec
    trainer: Trainer | None = None  # how it is called; by default its parameters tell
    score_key: str | None = None  # the key that counts, if it returns a dict
    sum: bool = False  # the functions that are named are one task
    weights: str | Sequence[float] | None = None
    verdict: Sequence[str] = ()  # texts that its judge model may answer
    reward_judge_url: str | None = None  # a server that answers in place of the scripted judge
    reward_judge_model: str | None = None
    reward_judge_key_env: str | None = None
    reward_judge_requests: int | None = None

    def __post_init__(self) -> None:
        if self.sandbox not in get_args(SandboxChoice):
            raise UsageError(f"there is no sandbox {self.sandbox!r}; use one of {', '.join(get_args(SandboxChoice))}")
        if any(not 0 <= seed < 1 << 64 for seed in self.seeds):
            raise UsageError("a seed must be from 0 to 2**64 - 1")
        if self.network and self.prefetch:
            raise UsageError("--network runs trials online and --prefetch offline; give one. Builds get either network")
        if self.jobs is not None and self.jobs < 1:
            raise UsageError("the number of jobs must be 1 or more")
        if self.budget is not None and not self.budget >= 0:
            raise UsageError("the budget must be 0 seconds or more")
        if self.rows is not None and not 1 <= self.rows <= MOST_ROWS:
            raise UsageError(f"the number of rows must be from 1 to {MOST_ROWS:,}")
        if self.trainer not in (None, *get_args(Trainer)):
            raise UsageError(f"there is no trainer {self.trainer!r}; use one of {', '.join(get_args(Trainer))}")
        judging = (self.reward_judge_model, self.reward_judge_key_env, self.reward_judge_requests)
        if not self.reward_judge_url and any(value is not None for value in judging):
            raise UsageError("a reward function's judge needs its server; give --reward-judge-url")
        if self.reward_judge_requests is not None and self.reward_judge_requests < 1:
            raise UsageError("the number of requests must be 1 or more")

    @property
    def rewards(self) -> RewardOptions:
        """The options for reward functions, with paths that hold in any working folder."""
        python = os.path.abspath(self.python) if self.python and os.path.exists(self.python) else self.python
        weights = self.weights if isinstance(self.weights, str | None) else ",".join(map(str, self.weights))
        return RewardOptions(*(getattr(self, name) for name in RewardOptions._fields))._replace(
            data=rows_path(self.data) if self.data else None,
            replies=Path(os.path.realpath(self.replies)) if self.replies else None,
            python=str(python) if python else None,
            allow_read=tuple(Path(os.path.realpath(path)) for path in self.allow_read) or None,
            weights=weights,
            verdict=tuple(self.verdict) or None,
        )

    def flags(self) -> list[str]:
        """Return the flags with which another command runs a task as these options do."""
        pairs = [
            *(("--seed", str(seed)) for seed in self.seeds),
            ("--sandbox", self.sandbox),
            *(("--base-image", f"{old}={new}") for old, new in self.base_images.items()),
            ("--network", self.network),
            ("--prefetch", self.prefetch),
            *(("--allow-env", variable) for variable in self.variables),
            ("--reward-key", self.reward_key),
            ("--config", self.config and str(self.config)),
        ]
        return [word for flag, value in pairs if value for word in (flag, value)]

    @property
    def on_cluster(self) -> bool:
        return self.scheduler is not None

    @classmethod
    def of(cls, allowed: type, given: Mapping[str, Any]) -> "RunOptions":
        """Build the options from keywords, where None means the default. `allowed` is the TypedDict that lists them."""
        if unknown := [name for name in given if name not in allowed.__annotations__]:
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}; use {', '.join(allowed.__annotations__)}")
        return cls(**{name: value for name, value in given.items() if value is not None})
