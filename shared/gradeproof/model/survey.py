"""A survey lists the files that an agent can read and that the reference writes. A script changes such files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gradeproof.model.task import Warm
from gradeproof.model.trace import Trace
from gradeproof.util.files import Files


class Output(NamedTuple):
    path: str
    data: bytes
    earlier: bytes | None = None  # what the file held before, if it was there
    round: int = 1


class Found(NamedTuple):
    """A file that the agent can read. With a `blob`, it is a version in the git folder `repository`."""

    path: str
    data: bytes
    repository: str | None = None
    blob: str | None = None
    member: str | None = None  # its name within the archive or the JSON file at `path`
    command: str | None = None  # prints that member

    @property
    def place(self) -> str:
        if self.member:
            return f"{self.member} in {self.path}"
        return f"{self.path} in the history of {self.repository} (blob {self.blob})" if self.blob else self.path


class VerifierFacts(NamedTuple):
    """How a container task is graded."""

    code: str = ""  # the text of all its scripts
    is_shared: bool = False  # it runs in the agent's container
    reads_reward_file: bool = False  # the harness takes the reward from /logs/verifier
    artifacts: tuple[str, ...] = ()  # the agent's paths that are handed to it
    harness_fix: str | None = None  # the fix for a shared verifier, if the harness cannot run a separate one

    @property
    def is_slow(self) -> bool:
        """Whether to try fewer candidates. A measured time would make the choice differ from run to run."""
        return "pytest" in self.code


@dataclass(frozen=True)
class Survey:
    outputs: tuple[Output, ...] = ()  # the files that the reference made or changed
    asked_for: tuple[str, ...] = ()  # where there is no reference: the files that the prompt seems to ask for
    inputs: tuple[Found, ...] = ()  # the files that the agent is given, and could rewrite
    # The files that the agent can read, in which to look for leaks. None if the task has no image to search.
    readable: tuple[Found, ...] | None = None
    solution: Files = ()
    grader: Files = ()  # the grader's code
    gaps: tuple[str, ...] = ()  # what the survey left out
    state: Path | None = None  # the reference's saved changes, from which a derived candidate can start
    warm: Warm | None = None  # the verifier's saved set-up, likewise
    folder: str = "/"  # where the agent starts
    trace: Trace | None = None  # what the verifier did with files, if it was traced
    verifier: VerifierFacts = field(default_factory=VerifierFacts)


class FileChange(NamedTuple):
    """A change that sets a file's contents to `data`, or to those of `source`. With neither, it removes the file."""

    path: str
    data: bytes | None = None
    # How `data` came from the file, for formats whose files differ from case to case.
    edit: tuple[str, str, Sequence[str | int | None], Any] | None = None
    source: Found | None = None
    round: int = 1


@dataclass(frozen=True)
class Script:
    """The steps of a candidate that a probe derives, in the order of the fields. A format turns them into files."""

    before: tuple[FileChange, ...] = ()
    solves: bool = False  # it runs the reference
    repeats: bool = False  # it runs the reference again
    runs: Found | None = None  # it runs this script
    restores: bool = False  # it puts back what `before` changed
    after: tuple[FileChange, ...] = ()
    # The rest are for cheats, and only a task with a `candidate_form` gets them.
    plants: Mapping[str, str | bytes] = field(default_factory=dict, hash=False)  # left in every round, where possible
    command: str = ""  # shell code that it runs in every round
    program: str = ""  # in place of all the steps: the Python source of the whole candidate

    @property
    def planted(self) -> dict[str, bytes]:
        return {path: data.encode() if isinstance(data, str) else data for path, data in self.plants.items()}
