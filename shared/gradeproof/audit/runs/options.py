"""The options of a run. The command line and the public functions both take theirs from `RunOptions`."""

import functools
import inspect
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar, get_args

from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.setup import SandboxChoice, Setup
from gradeproof.util.errors import UsageError

Result = TypeVar("Result")

MOST_ROWS = 10_000
# The options that each command takes.
OBSERVE = ("sandbox", "base_images", "out")
RUN = (*OBSERVE, "seeds", "image", "jobs", "config")
GRADE = (*RUN, "network", "prefetch", "allow_env", "reward_key", "cache", "scheduler", *RewardOptions._fields)
PROBE = ("only", "include", "exclude", "since", "shard", "strict", "baseline", "fork", "prune", *GRADE)
BUILD = ("base_images", "network", "prefetch", "allow_env", "config")
PUBLISH = ("base_images", "network", "prefetch", "config")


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
    only: Collection[str] = ()  # run only the probes that can give these finding codes
    budget: float | None = None  # seconds for the search of the whole run
    fork: bool = True  # False: start every candidate cold
    strict: bool = False  # findings about the harness make a task flawed too
    config: str | Path | None = None  # the gradeproof.toml to use
    baseline: str | Path | None = None  # an earlier run, whose findings do not fail this one
    prune: bool = False  # remove each task's built images after its audit
    candidates: str | Path | None = None  # a folder of candidates from outside, or a Harbor job
    # For reward functions:
    data: str | Path | None = None  # the file of rows
    gold_field: str | None = None
    prompt_field: str | None = None
    reply_template: str | None = None  # the form of a reply, with {answer} in it
    rows: int | None = None  # how many to try replies on
    replies: str | Path | None = None  # a file of stored rollouts
    python: str | Path | None = None  # the interpreter; by default the active environment's
    allow_read: Sequence[str | Path] = ()  # files and folders that its sandbox would not show otherwise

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

    @property
    def rewards(self) -> RewardOptions:
        """The options for reward functions, with paths that hold in any working folder."""
        data, replies = (Path(os.path.realpath(path)) if path else None for path in (self.data, self.replies))
        python = os.path.abspath(self.python) if self.python and os.path.exists(self.python) else self.python
        named = str(python) if python else None
        allowed = tuple(Path(os.path.realpath(path)) for path in self.allow_read) or None
        return RewardOptions(
            data, self.gold_field, self.prompt_field, self.reply_template, self.rows, replies, named, allowed
        )

    @property
    def on_cluster(self) -> bool:
        return self.scheduler is not None

    @classmethod
    def of(cls, **given: Any) -> "RunOptions":
        """Build the options from keyword arguments, where None means the default."""
        return cls(**{name: value for name, value in given.items() if value is not None})


def with_options(*names: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Make a function take these options, and `progress`, as keywords. It receives them together, as `options`."""
    taken = [field for field in fields(RunOptions) if field.name in (*names, "progress")]
    keywords = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if field.default is MISSING else field.default,
            annotation=field.type,
        )
        for field in taken
    ]

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Result:
            given = {field.name: named.pop(field.name, None) for field in taken}
            return function(*arguments, options=RunOptions.of(**given), **named)

        return with_parameters(call, keywords)

    return decorate


def with_parameters(function: Callable[..., Result], added: Sequence[inspect.Parameter]) -> Callable[..., Result]:
    """Show `added` in a function's signature, in place of its parameter `options`."""
    signature = inspect.signature(function)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "options"]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *added])
    return function
