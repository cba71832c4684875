"""The `--json` documents of the commands that run no trial, and the lock file that `publish` writes."""

from collections.abc import Mapping
from typing import Literal

from gradeproof.model.frozen import Frozen
from gradeproof.model.task import Image


class BuildResult(Frozen):
    name: str
    image: Image | None = None
    reason: str | None = None
    invalid: bool = False


class BuildReport(Frozen):
    version: Literal[1] = 1
    tasks: tuple[BuildResult, ...]


class PlannedTask(Frozen):
    name: str
    path: str
    format: str | None = None
    trials: int = 0  # of the task's own candidates
    at_most: int = 0  # including the trials of the candidates that probes make
    reason: str | None = None
    invalid: bool = False


class Plan(Frozen):
    version: Literal[1] = 1
    tasks: tuple[PlannedTask, ...]
    trials: int
    at_most: int


class ExportedTask(Frozen):
    version: Literal[1] = 1
    task: str
    path: str
    base: str  # the image that its Dockerfiles start from


class NewTask(Frozen):
    version: Literal[1] = 1
    name: str
    kind: str
    path: str
    files: tuple[str, ...]


class PruneReport(Frozen):
    version: Literal[1] = 1
    dry_run: bool
    images: tuple[str, ...] = ()
    in_use: tuple[str, ...] = ()
    unpacked: tuple[str, ...] = ()
    entries: int = 0  # cached results
    bytes: int = 0  # the disk space of those entries
    runs: tuple[str, ...] = ()  # run folders


class AffectedTask(Frozen):
    name: str
    path: str  # from the working folder
    because: str  # a changed file, from the top of the repository; empty if there is no revision to compare with


class MatrixJob(Frozen):
    task: str
    paths: tuple[str, ...]  # one, unless there are more tasks than a matrix has room for


class Matrix(Frozen):
    include: tuple[MatrixJob, ...]


class AffectedReport(Frozen):
    version: Literal[1] = 1
    since: str | None
    tasks: tuple[AffectedTask, ...]
    matrix: Matrix  # of GitHub Actions


class Piece(Frozen):
    """Something that the machine has or lacks."""

    name: str
    ok: bool
    detail: str
    packages: tuple[str, ...] = ()  # the Debian packages that provide it


class DoctorReport(Frozen):
    version: Literal[1] = 1
    ready: bool  # some sandbox works
    pieces: tuple[Piece, ...]


class Change(Frozen):
    task: str
    kind: Literal["verdict", "finding", "candidate", "check", "rollout"]
    name: str  # a finding's code, a candidate's name, or the id of a check or a rollout
    message: str


class ScoreChange(Frozen):
    task: str
    before: float | None
    after: float | None


class Flip(Frozen):
    """A stored rollout that two versions of a reward function score differently."""

    task: str
    rollout: str
    row: int
    reply: str
    label: bool | None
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
    flipped: tuple[Flip, ...] = ()


class Locked(Frozen):
    repository: str
    tag: str
    digest: str
    reference: str  # REPOSITORY@DIGEST, for `docker pull` and --image
    task_sha256: str | None  # as in its certificate; None for the observer


class Lock(Frozen):
    """The digests of published images, stored as `gradeproof.lock`."""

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
    """What `publish` pushed. If there is any refusal, it pushed nothing."""

    version: Literal[1] = 1
    dry_run: bool
    lock: str | None = None  # if it was written
    images: tuple[PublishedImage, ...] = ()
    refusals: tuple[Refusal, ...] = ()


class WrittenPin(Frozen):
    task: str
    code: str
    kind: str
    path: str  # the pin's folder
    files: tuple[str, ...]  # within that
    enforced: bool = False  # It is evidence for the requirement map, and shows no fault.


class NotPinned(Frozen):
    task: str
    code: str
    candidate: str
    reason: str


class PinReport(Frozen):
    version: Literal[1] = 1
    dry_run: bool
    pins: tuple[WrittenPin, ...]
    files: tuple[str, ...] = ()  # the requirements and the rulings of a model's attack
    ignore_files: tuple[str, ...]  # those that got lines to keep the pins out of an image
    not_pinned: tuple[NotPinned, ...]


class InitReport(Frozen):
    version: Literal[1] = 1
    dry_run: bool
    paths: tuple[str, ...]  # where the tasks are
    sessions: tuple[str, ...]  # the name that follows `probe-` and `verify-` in each
    source: str
    written: tuple[str, ...]
    kept: tuple[str, ...]  # the files that were there already
    notes: tuple[str, ...]  # what is left for the user to do
