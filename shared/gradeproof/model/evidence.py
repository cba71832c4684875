"""A trial's manifest, which lets `recheck` detect changes to it, and the reports of `observe` and `recheck`."""

from collections.abc import Mapping
from typing import Any, Literal

from gradeproof.model.frozen import Frozen
from gradeproof.model.limits import Ending
from gradeproof.model.policy import Conduct
from gradeproof.model.task import Environment

Mode = Literal["offline-fixture", "mock", "subscription-functional", "native-api"]
DiscrepancyKind = Literal[
    "digest", "event-removed", "event-added", "effect-removed", "effect-invented", "score", "damaged"
]


class Provenance(Frozen):
    """Where a task's trials come from: the command, the commit, the machine and the digests. Unknowns are None."""

    mode: Mode
    command: tuple[str, ...]
    commit: str | None  # of the repository that holds the task
    tracked_files_changed: bool | None
    configuration: Mapping[str, Any]
    seeds: tuple[int, ...]
    repetitions: int
    gradeproof: str | None
    python: str
    kernel: str
    sandbox: str
    image_id: str | None
    task: str
    task_path: str
    task_sha256: str
    grader_sha256: str | None


class Ledger(Frozen):
    """Counts of a journal's events, taken as they were written. Calls and effects are counted by `item/call`."""

    events: int
    calls: Mapping[str, int]
    effects: Mapping[str, int]


class Manifest(Provenance):
    version: Literal[1] = 1
    run_id: str
    trial_id: str
    seed: int | None
    started: float
    ended: float
    strace: str | None
    candidate: str | None  # its folder in the run; None where an agent's work was what it did
    candidate_sha256: str | None
    exclusions: tuple[str, ...]  # the cases that were left out
    files: Mapping[str, str]  # the SHA-256 of each, by its path in the run
    ledger: Ledger


class ObserveReport(Conduct):
    version: Literal[1] = 1
    run: str
    folder: str  # of the journal, within the run
    environment: Environment | None = None
    ending: Ending | None = None
    output: str = ""  # the start of the command's stdout
    warnings: tuple[str, ...] = ()  # likely mistakes in the policy, which do not change the verdict


class Discrepancy(Frozen):
    trial: str
    kind: DiscrepancyKind
    message: str


class RecheckReport(Frozen):
    version: Literal[1] = 1
    run: str
    verdict: Literal["consistent", "altered", "unknown"]
    trials: int
    discrepancies: tuple[Discrepancy, ...]
    unchecked: tuple[str, ...]  # what could not be checked, and why


class ExportReport(Frozen):
    version: Literal[1] = 1
    run: str
    target: str
    trials: int
    events: int
