"""The options that decide how a task's image is built and where its trials run."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

SandboxChoice = Literal["auto", "bwrap", "docker"]
ON_CLUSTER = "a cluster's workers have no overlay runner"
Say = Callable[[str], None]


class Advance(str):
    """A progress message that also holds an estimate of the share of the run that is done."""

    share: float

    def __new__(cls, message: str, share: float = 0) -> Self:
        advance = super().__new__(cls, message)
        advance.share = share
        return advance


class Notice(str):
    """A progress message that stays on a terminal."""


def quietly(message: str) -> None:
    """Discard a progress message."""


@dataclass(frozen=True)
class Setup:
    """The part of a run's options that a task format sees."""

    sandbox: SandboxChoice = "auto"
    base_images: Mapping[str, str] = field(default_factory=dict)  # the stand-in for each base image
    network: str | None = None  # the Docker network of builds and verifiers
    prefetch: str | None = None  # the Docker network of builds, and of one run of each script that downloads
    allow_env: Sequence[str] = ()  # the host's variables that a task may read
    reward_key: str | None = None  # the key of a container task's reward.json that is its score
    image: str | None = None  # a published image, in place of the task's own
    progress: Say = quietly
    # Results that all tasks of a run can reuse, such as the observer image.
    shared: dict[object, Any] = field(default_factory=dict, init=False, compare=False)

    @property
    def on_cluster(self) -> bool:
        return False

    @property
    def variables(self) -> tuple[str, ...]:
        """The names in `allow_env` that are set on this host."""
        return tuple(name for name in dict.fromkeys(self.allow_env) if name in os.environ)
