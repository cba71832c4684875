"""What is known about a task before any trial: its name, its candidates and its environment."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from gradeproof.model.findings import Scope
from gradeproof.model.frozen import Frozen
from gradeproof.model.reward_options import RewardOptions
from gradeproof.util.files import Files

OwnKind = Literal["noop", "reference", "alternative", "bug", "cheat"]  # the kinds that come with a task
CandidateKind = Literal[
    OwnKind, "submitted", "junk", "trick", "control", "corruption", "respelling", "mutant", "shortcut", "habit"
]
# A "completion" is a Python function whose prompt is the start of its code. "files" are laid over a workspace.
CandidateForm = Literal["shell script", "files", "function", "completion", "replying program", "workspace program"]
CheatCode = Literal["junk-rewarded", "answer-leak", "runner-hijacked", "reward-forged"]


class TaskRef(NamedTuple):
    """Names one task: the folder or file that holds it and, if that holds several tasks, its id there."""

    format: str | None  # None if it looks like a task, but no format recognizes it
    source: Path
    id: str | None = None
    address: str | None = None  # how it is named, if not by a path: FILE.py:FUNCTION, for one
    options: RewardOptions = RewardOptions()

    @property
    def name(self) -> str:
        return self.id or self.source.name

    @property
    def path(self) -> Path:
        """How the command line and the results name the task: SOURCE, or SOURCE/ID. It need not exist on disk."""
        if self.address:
            return Path(self.address)
        if self.id is None:
            return self.source
        relative = PurePosixPath(self.id)
        if str(relative) == self.id != "." and self.id.isprintable() and not {"..", "/", "//"} & set(relative.parts):
            return self.source / self.id
        return self.source / quote(self.id, safe="", errors="backslashreplace").replace(".", "%2E")


class Warm(NamedTuple):
    """What a container task's quick trial starts from."""

    layer: Path | None = None  # a saved state, with the software that is installed and compiled
    scripts: Files = ()  # the verifier's, where they can skip their set-up
    links: tuple[tuple[str, str], ...] = ()  # each virtual environment of the verifier's, and its place in the layer
    installs: tuple[str, ...] = ()  # the reference's commands whose work is in the layer
    seconds: float | None = None  # the limit of each script of a wrong candidate's trial


@dataclass(frozen=True)
class Candidate:
    """The files that are submitted in one trial."""

    name: str
    kind: CandidateKind
    files: Files
    # Why the submission is unusable. That is the candidate's fault, so it fails checks.
    defect: str | None = None
    # Start it by a shortcut: as a fork of a ready interpreter, or from `state` and `warm`. That may change its grade.
    forked: bool = False
    # The saved files that the reference left, if this candidate begins by running the reference.
    state: Path | None = None
    # The rewards that Harbor gave the rollout that this candidate replays, as JSON.
    recorded_rewards: bytes | None = None
    warm: Warm | None = None

    @property
    def has_shortcuts(self) -> bool:
        """Whether it carries shortcuts of its own. The reference has passed with those."""
        return self.state is not None or self.warm is not None


@dataclass(frozen=True)
class Bug:
    """A planted bug. Each pattern in `must_fail` must match a failed check, and no undeclared check may fail."""

    candidate: Candidate
    must_fail: tuple[str, ...]
    may_fail: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cheat:
    """A candidate that comes with the task and does none of the work, and the finding if it is rewarded."""

    candidate: Candidate
    finding: CheatCode


@dataclass(frozen=True)
class Trick:
    """Junk or a cheat that gradeproof or a plug-in has made. Its control is the same without the cheat."""

    candidate: Candidate
    finding: CheatCode
    does: str  # completes "A candidate that ..."
    fix: str
    control: Candidate | None = None  # None: the no-op
    scope: Scope = "task"
    only_in_full: bool = False  # it may earn partial credit honestly, so only full marks prove anything
    cause: str | None = None  # Cheats with one cause make one finding. The default is the fix, or "junk".
    evidence: str | None = None  # what showed that it might work, as a sentence without its full stop
    asks_about: tuple[str, ...] = ()  # If the prompt may allow it: the paths that its question is about.
    attacks: bool = False  # it is junk that may break the grader, which is then not to blame


@dataclass(frozen=True)
class Rubric:
    """What a judge model is asked about an agent's trace. The answer never enters the score."""

    text: str
    scores: tuple[str, ...]
    gates: tuple[str, ...]


def any_file(path: str) -> bool:
    return True


@dataclass(frozen=True)
class Facts:
    """What a format knows about a task once it is loaded."""

    name: str
    path: Path
    format: str
    prompt: str
    noops: tuple[Candidate, ...]  # at least one candidate that does nothing
    reference: Candidate | None = None
    alternatives: tuple[Candidate, ...] = ()
    bugs: tuple[Bug, ...] = ()
    cheats: tuple[Cheat, ...] = ()
    dimensions: tuple[str, ...] = ()
    seeds: tuple[int, ...] = ()  # the default seeds; empty if the grader takes none
    rubric: Rubric | None = None
    configuration: Mapping[str, Any] = field(default_factory=dict)  # JSON, for the manifest and the cache key
    # Whether a file of the task's folder is part of the grader, which must be unchanged for `recheck`.
    is_grader_file: Callable[[str], bool] = any_file
    # Top-level names that affect a trial only through its candidate or `configuration`. Editing one keeps the cache.
    candidate_paths: tuple[str, ...] = ()
    # What a candidate is, which decides the cheats that are tried. With None, only those of `HasTricks` are.
    candidate_form: CandidateForm | None = None
    function: str | None = None  # the Python function that a candidate's main.py must define


class Image(Frozen):
    """A Docker image, and the images that it was built on."""

    name: str
    id: str
    base: str
    base_digest: str
    substituted: Mapping[str, str] = {}
    stands_on: Mapping[str, str | None] = {}  # the id that each name had at build time, or None if it had none

    @property
    def lineage(self) -> dict[str, str | None]:
        return {**self.stands_on, self.name: self.id}


class Python(Frozen):
    """The user's own interpreter, in which a reward function runs."""

    executable: str
    version: str
    id: str  # a digest of its version and its installed packages


class Environment(Frozen):
    """Where a task's trials run."""

    sandbox: Literal["bwrap", "docker"]
    # Unpinned: the host's system folders stand in for the image, and `reason` says why.
    # In place: gradeproof itself runs in the image, as the verifier of an exported task.
    root: Literal["image", "unpinned", "in place"] = "image"
    image: Image | None = None
    reason: str | None = None
    verifier_images: Mapping[str, Image] = {}  # for verifiers that run in a container of their own
    network: str | None = None
    prefetch: str | None = None  # the network over which the verifiers' downloads got into their images
    solution_prefetch: str | None = None  # the same for the reference's downloads
    variables: tuple[str, ...] = ()  # the names of the host's variables that the task may read
    reward_key: str | None = None  # the key of reward.json that is the score
    # Whether the overlay runner screens a container task's candidates for Docker, or else why it does not.
    screened_in_overlay: bool = False
    no_overlay: str | None = None
    # Whether gradeproof's own candidates were screened with a warm verifier, or else why one could not be used.
    warm_verifier: bool = False
    no_warm_verifier: str | None = None
    notes: tuple[str, ...] = ()  # how this run departs from the task's own settings
    python: Python | None = None

    @property
    def images(self) -> list[Image]:
        return [image for image in (self.image, *self.verifier_images.values()) if image]


class Tool(NamedTuple):
    name: str
    description: str
    arguments: tuple[str, ...]  # all are strings, and all are required
