"""The interface between gradeproof and a task format.

A format provides a `Format`, whose `load` returns a `Task`. A task needs no base class. It may also have any method of
`FullTask`, and any of the protocols at the end, each of which opens it to a family of probes.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeGuard, runtime_checkable

from gradeproof.formats.oracle import Screen
from gradeproof.model.end_state import Inspection
from gradeproof.model.events import Event
from gradeproof.model.grade import Grade
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.rewards import Batch, Calibration, Row, Scored
from gradeproof.model.setup import Setup
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, Environment, Facts, Image, TaskRef, Trick, Warm
from gradeproof.model.trace import Trace

if TYPE_CHECKING:
    from gradeproof.agents.command import Agent


@dataclass
class Trial:
    """The seed and environment of one trial, and where its evidence goes.

    This base class discards the evidence, which suits a search or a training loop. An audit's subclass stores it.
    """

    seed: int
    environment: Environment

    def record(self, events: Iterable[Event]) -> None:
        """Add events to the trial's journal."""

    def keep_cases(self, document: bytes) -> None:
        """Store the cases of this seed with the run."""

    def keep_candidate(self, candidate: Candidate) -> None:
        """Store the candidate that an agent made, so that it can be graded again."""


class Task(Protocol):
    """The four members that every task has. A task must be picklable, since trials run in worker processes."""

    @property
    def facts(self) -> Facts:
        """The task's name, prompt and known candidates."""

    def prepare(self, setup: Setup) -> Environment:
        """Choose the sandbox for the task's trials, and build the images that it needs."""

    def read_candidate(self, path: Path) -> Candidate:
        """Read a submission from disk, including any that a run folder kept. Raise UsageError if there is none."""

    def run(self, candidate: Candidate, trial: Trial) -> Grade:
        """Run a candidate in a fresh sandbox and grade it. Raise GraderError if the grader gives no usable result."""


class FullTask(Task, Protocol):
    """A task with every optional method. A real task has only some, so ask `has` before calling one."""

    def build(self, setup: Setup, *, afresh: bool = False) -> Image:
        """Build the image in which candidates run. With `afresh`, ignore Docker's build cache."""

    def ignore_files(self, folder: Path) -> Mapping[Path, str]:
        """Return each ignore file that needs more lines to keep this folder out of the agent's image, with those."""

    def rollouts_in(self, folder: Path) -> Mapping[str, Candidate | str] | None:
        """Return this task's attempts in a harness's output, or why one is unusable. None: it is no such output."""

    def read_reply(self, reply: str) -> Candidate:
        """Turn a model's reply into a candidate."""

    def warmed(self) -> AbstractContextManager[Task]:
        """Return the same task for many trials in turn, sharing one sandbox that is cleared between them."""

    def can_start_quickly(self, candidate: Candidate) -> bool:
        """Return whether `run` has a shortcut for this candidate, which it takes if `Candidate.forked` is set."""

    def warm_up(self, trial: Trial, scratch: Path) -> Warm:
        """Do the verifier's set-up once, in the overlay runner, and save it in `scratch`. Raise HarnessError if not."""

    def overlay_lacks(self, trial: Trial) -> str | None:
        """Return why this Docker task cannot also run in the quicker overlay runner, or None if it can."""

    def run_later(self, candidate: Candidate, days: int, trial: Trial) -> Grade:
        """Grade a candidate with its own clock and the grader's moved on. Raise HarnessError if they cannot be."""

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        """Compute the grade of a stored trial from its journal, with no sandbox."""

    def attempt(self, agent: "Agent", trial: Trial) -> Grade:
        """Let an agent attempt the task, and grade what it made or did."""

    def outside_use(self) -> str | None:
        """Name something outside the task that the grader has used in this process. No such result is cached."""

    def moved_to(self, folder: Path) -> Task:
        """Return the same task, with its grader read from a copy of its folder on a cluster's worker.

        Only a task whose grader is imported into a worker process has this. That process then serves no other task.
        """


def has(task: Task, method: str) -> TypeGuard[FullTask]:
    """Return whether a task has one of the optional methods of `FullTask`."""
    assert method in vars(FullTask), method
    return getattr(task, method, None) is not None


@dataclass(frozen=True)
class Format:
    """Recognizes and loads the tasks of one format.

    Every run imports the module that defines it, even a fully cached run, so let `load` do the slow imports.
    """

    name: str
    # Whether a folder or file is of this format. The second argument holds a folder's entries, or is empty.
    claims: Callable[[Path, Set[str]], bool]
    load: Callable[[TaskRef], Task]
    # If one source holds many tasks: the id of each, with a digest of everything that defines it.
    members: Callable[[Path], Mapping[str, str]] | None = None
    # The tasks that an argument names, if it is an address of this format's and not a path.
    addressed: Callable[[str, RewardOptions], Sequence[TaskRef]] | None = None
    # What a task depends on beside its folder, by names of the format's own: a file, or a text that stands for more.
    inputs: Callable[[TaskRef], Mapping[str, Path | str]] | None = None
    has_image: bool = False  # its tasks have `build`, so they get nox sessions to build and to publish
    # None if the grader uses only its folder and its inputs. Otherwise the words by which it may name other tasks.
    reach: Callable[[TaskRef], Set[str] | None] | None = None


@runtime_checkable
class Surveyable(Protocol):
    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        """List what the agent can read and what the reference writes.

        `scratch` is a folder that lasts as long as the audit. If it is None, only the reference's outputs are wanted.
        """

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None:
        """Build a candidate that follows the script, or return None if this task's candidates cannot."""


@runtime_checkable
class Traceable(Protocol):
    def trace(self, candidate: Candidate, trial: Trial) -> Trace:
        """Run a candidate, and return what the verifier then does with files."""


@runtime_checkable
class HasTricks(Protocol):
    def tricks(self, survey: Survey) -> Sequence[Trick]:
        """Return the junk and the cheats that this format's graders may be open to."""


@runtime_checkable
class Mutable(Protocol):
    def oracle(
        self, trial: Trial, seeds: Sequence[int], survey: Survey, *, hurried: bool
    ) -> AbstractContextManager[Screen]:
        """Open a Screen for the reference's mutants, or an Oracle if the task can be searched for witnesses.

        A `hurried` one may use quick starts, and time limits that it derives from the reference's running time.
        """


@runtime_checkable
class ReplaysExamples(Protocol):
    def replay_of_examples(self, survey: Survey, trial: Trial) -> Candidate | None:
        """Return a candidate that only knows the prompt's examples, if the tests seem to ask for nothing else."""


@runtime_checkable
class LeavesFiles(Protocol):
    def left_by(
        self, candidate: Candidate, paths: Sequence[str], trial: Trial, seconds: float | None
    ) -> dict[str, bytes | None]:
        """Run a candidate without grading it, within `seconds` if given, and return what these files then hold."""


@runtime_checkable
class Inspectable(Protocol):
    """A task whose agent works in a container, into which one can look after a solution."""

    def inspect(self, candidate: Candidate, trial: Trial, checks: Sequence[bytes], also: Collection[str]) -> Inspection:
        """Run a candidate, read the paths that it changed and `also` these, and then run each check as the agent."""

    def shell(self, candidate: Candidate, trial: Trial, script: str | None, seconds: float) -> int | None:
        """Run a script after a candidate, or with none an interactive shell. Return None if time ran out."""


@runtime_checkable
class ScoresReplies(Protocol):
    """A reward function: it scores a text on each of its rows. Such a task has probes of its own."""

    @property
    def calibration(self) -> Calibration:
        """Its rows, with the form and the score of a right reply. This is empty until the task is `calibrated`."""

    def calibrated(self, trial: Trial, *, fork: bool = True) -> Task:
        """Return the same task, once its rows are read and their gold answers scored."""

    def score(self, batches: Sequence[Batch], *, most_hangs: int = 1, hash_seed: int = 0) -> list[list[Scored]]:
        """Score replies in one new process, keeping no evidence. After `most_hangs`, the rest are left untried."""

    def row(self, number: int, trial: Trial) -> Row | None:
        """Return one row, even if it is not in the sample."""

    def snippets(self, batches: Sequence[Batch]) -> list[str]:
        """Return, for each batch, the lines of Python that score it without gradeproof."""
