"""What `publish` reports and records."""

from collections.abc import Mapping
from typing import Literal

from gradeproof.model.frozen import Frozen


class Locked(Frozen):
    repository: str
    tag: str
    digest: str
    reference: str  # REPOSITORY@DIGEST, for `docker pull` and --image
    task_sha256: str | None  # as in its certificate; None for the observer


class Lock(Frozen):
    """Stored as `gradeproof.lock`."""

    version: Literal[1] = 1
    images: Mapping[str, Locked]  # by the task's name


class PublishedImage(Frozen):
    name: str
    repository: str
    tag: str
    digest: str | None  # None unless it is in the registry
    state: Literal["pushed", "already there", "would be pushed"]


class Refusal(Frozen):
    name: str
    reason: str


class PublishReport(Frozen):
    """After any refusal, nothing is pushed."""

    version: Literal[1] = 1
    dry_run: bool
    lock: str | None = None  # if it was written
    images: tuple[PublishedImage, ...] = ()
    refusals: tuple[Refusal, ...] = ()
