"""The one seam between the probes and every format of task."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from gradeproof.model.events import Event
from gradeproof.model.findings import Scope
from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import Grade
from gradeproof.model.inputs import Inputs
from gradeproof.model.oracle import Oracle
from gradeproof.model.survey import Script, Survey
from gradeproof.util.files import Files

SandboxChoice = Literal["auto", "bwrap", "docker"]
CandidateKind = Literal[
    "noop",
    "reference",
    "alternative",
    "bug",
    "cheat",
    "submitted",
    "junk",
    "trick",
    "control",
    "corruption",
    "respelling",
    "mutant",
]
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
    # It may be started the quick way, which is not quite the same: as forks of one ready interpreter, or from `state`.
    forked: bool = False
    # The file that holds what the reference left, if this candidate begins by running the reference.
    state: Path | None = None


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
class Trick:
    """Junk or a cheat that a format makes for any of its tasks. Its control differs only in the cheat."""

    candidate: Candidate
    finding: CheatCode
    does: str  # to follow "a candidate that"
    fix: str
    control: Candidate | None = None  # None: the no-op
    scope: Scope = "task"
    # It may earn a little honestly, so only full marks prove anything.
    only_in_full: bool = False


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
    # Of a task that is not a folder.
    digest: str | None = None
    # The grader runs in the worker's own interpreter, and so shares its hash seed.
    graded_in_worker: bool = False
    # The Python to mutate is what the reference leaves behind, so the oracle needs the survey.
    mutates_outputs: bool = False


@dataclass(frozen=True)
class Setup:
    """How the user wants tasks to be run."""

    sandbox: SandboxChoice = "auto"
    base_images: Mapping[str, str] = field(default_factory=dict)
    network: str | None = None  # the Docker network of builds and verifiers, where a format has those
    variables: tuple[str, ...] = ()  # those of the host that a task may read
    image: str | None = None  # a published one, in place of the task's own
    # What the tasks of one run have in common, so that it is worked out once.
    shared: dict[object, Any] = field(default_factory=dict, compare=False)


class Image(Frozen):
    name: str
    id: str
    base: str
    base_digest: str
    substituted: Mapping[str, str] = {}
    stands_on: Mapping[str, str | None] = {}  # the id that each name had when it was built, or None if it had none

    @property
    def lineage(self) -> dict[str, str | None]:
        return {**self.stands_on, self.name: self.id}


class Environment(Frozen):
    """Where a task's trials run."""

    sandbox: Literal["bwrap", "docker"]
    # Unpinned: the host's system folders stand in for the image, and `reason` says why.
    # In place: gradeproof itself runs in the image, as the verifier of an exported task.
    root: Literal["image", "unpinned", "in place"] = "image"
    image: Image | None = None
    reason: str | None = None
    verifier_images: Mapping[str, Image] = {}  # of Harbor's separate verifiers
    network: str | None = None
    variables: tuple[str, ...] = ()  # the names of the host's that the task may read

    @property
    def images(self) -> list[Image]:
        return [*([self.image] if self.image else []), *self.verifier_images.values()]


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

    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        """Looks around as the agent's user, then runs the reference.

        The folder lasts as long as the examination. Without one, only the outputs are wanted.
        """

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None:
        """None if no candidate of this task can do that."""

    def tricks(self, survey: Survey) -> Sequence[Trick]: ...

    def oracle(
        self, trial: Trial, seeds: Sequence[int], survey: Survey | None, *, hurried: bool
    ) -> AbstractContextManager[Oracle]:
        """In a fresh sandbox. A `hurried` one takes quick starts, and sets its time limits from the reference's."""

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        """The grade of a stored trial, with no sandbox."""

    def is_of_grader(self, path: str) -> bool:
        """Whether this file of the task's folder has a part in judging."""

    def bears_on_trials(self, path: str) -> bool:
        """False for a file that can change no trial but by way of a candidate, or of `facts.configuration`."""

    def also_read(self) -> Inputs:
        """What its grader has read outside the task, so far and in this process."""
