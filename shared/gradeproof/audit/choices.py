"""What the user chose for one run of `probe` or `verify`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gradeproof.model.task import SandboxChoice
from gradeproof.runs.options import quietly


@dataclass(frozen=True)
class Choices:
    deep: bool  # verify
    budget: float | None = None
    only: Collection[str] = ()
    seeds: Sequence[int] = ()
    sandbox: SandboxChoice = "auto"
    base_images: Mapping[str, str] | None = None
    jobs: int | None = None
    out: str | Path | None = None
    progress: Callable[[str], None] = quietly
    fork: bool = True
    strict: bool = False
    config: str | Path | None = None
    baseline: str | Path | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    network: str | None = None
    allow_env: Sequence[str] = ()
    prune: bool = False
    cache: bool = True
    image: str | None = None
    scheduler: str | None = None
    since: str | None = None
    shard: str | None = None
