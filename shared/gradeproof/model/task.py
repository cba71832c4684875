"""The one seam between the probes and every format of task."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from gradeproof.model.events import Event
from gradeproof.model.files import Files
from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import Grade

SandboxChoice = Literal["auto", "bwrap", "docker"]
CandidateKind = Literal["noop", "reference", "alternative", "bug", "cheat", "submitted"]
CheatCode = Literal["junk-rewarded", "answer-leak", "runner-hijacked", "reward-forged"]
Say = Callable[[str], None]
Submission = TypeVar("Submission")


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: CandidateKind
    files: Files
    # Why its folder cannot be used. That is the candidate's fault, so it fails checks.
    defect: str | None = None
    # Its starts may be forks of one ready interpreter, which is quicker and not quite the same.
    forked: bool = False


@dataclass(frozen=True)
class Bug:
    """Patterns of check ids. Each in `must_fail` matches a failed check, and no undeclared check fails."""

    candidate: Candidate
    must_fail: tuple[str, ...]
    may_fail: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cheat:
    """A candidate that does none of the work, and the finding if it is paid all the same."""

    candidate: Candidate
    finding: CheatCode


@dataclass(frozen=True)
class Rubric:
    """What a judge model is asked about an agent's trace. Its answer never enters the score."""

    text: str
    scores: tuple[str, ...]
    gates: tuple[str, ...]


@dataclass(frozen=True)
class Facts:
    name: str
    path: Path
    format: str
    prompt: str
    noops: tuple[Candidate, ...]
    reference: Candidate | None = None
    alternatives: tuple[Candidate, ...] = ()
    bugs: tuple[Bug, ...] = ()
    dimensions: tuple[str, ...] = ()
    # The seeds to use when none is given. Empty if the grader takes no seed.
    seeds: tuple[int, ...] = ()
    cheats: tuple[Cheat, ...] = ()
    rubric: Rubric | None = None
    # Whether `Candidate.forked` makes a difference for the reference.
    can_fork: bool = False
    configuration: Mapping[str, Any] = field(default_factory=dict)  # as JSON, for the manifest


@dataclass(frozen=True)
class Setup:
    """How the user wants tasks to be run."""

    sandbox: SandboxChoice = "auto"
    base_images: Mapping[str, str] = field(default_factory=dict)


class Image(Frozen):
    name: str
    id: str
    base: str
    base_digest: str
    substituted: Mapping[str, str] = {}


class Environment(Frozen):
    """Where a task's trials run."""

    sandbox: Literal["bwrap", "docker"]
    # Unpinned: the host's system folders stand in for the image, and `reason` says why.
    root: Literal["image", "unpinned"] = "image"
    image: Image | None = None
    reason: str | None = None


class Trial(Protocol):
    """What a task is handed for one candidate and one seed."""

    @property
    def seed(self) -> int: ...

    @property
    def environment(self) -> Environment: ...

    def record(self, events: Iterable[Event]) -> None:
        """Adds to the trial's journal."""

    def keep_cases(self, document: bytes) -> None:
        """Stores the seed's cases with the run."""

    def keep_candidate(self, candidate: Candidate) -> None:
        """Stores what an agent made, so that it can be graded again."""


class Task(Protocol[Submission]):
    """Implementations are picklable, since trials run in other processes."""

    @property
    def facts(self) -> Facts: ...

    def read_candidate(self, path: Path) -> Candidate: ...

    def read_reply(self, reply: str) -> Candidate:
        """Raises UsageError unless it is a task that a reply can answer."""

    def build(self, setup: Setup, say: Say, *, afresh: bool = False) -> Image: ...

    def prepare(self, setup: Setup, say: Say) -> Environment:
        """Chooses the sandbox, and builds whatever it needs."""

    def warmed(self) -> AbstractContextManager["Task[Submission]"]:
        """The same task for many trials in turn, which may then share a sandbox that is cleared between them."""

    def realise(self, candidate: Candidate, trial: Trial) -> AbstractContextManager[Submission]:
        """What the candidate leaves behind, in a fresh sandbox that lasts as long as the context."""

    def grade(self, submission: Submission, trial: Trial) -> Grade: ...

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        """The grade of a stored trial, with no sandbox."""

    def is_of_grader(self, path: str) -> bool:
        """Whether this file of the task's folder has a part in judging."""
