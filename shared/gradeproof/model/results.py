"""What the commands report. Dumped as JSON, these are the documents of `--json` and of a run folder."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from gradeproof.model.axes import Axes
from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import Check, Fault, Outcome
from gradeproof.model.probe import Code
from gradeproof.model.task import CandidateKind, Environment, Image

Verdict = Literal["clean", "flawed", "unknown"]
Status = Literal["as expected", "contradicted", "not run", "unknown"]


class CheckResult(Frozen):
    id: str
    dimension: str
    outcome: Outcome
    detail: str
    guard: bool
    cap: float | None
    seed: int

    @classmethod
    def of(cls, check: Check, seed: int) -> "CheckResult":
        return cls(id=check.id, seed=seed, **check.model_dump(exclude={"case", "name"}))


class Graded(Frozen):
    """What a WarmGrader gives. The reward is the score or, if there is none, what `if_null` said."""

    reward: float | None = Field(allow_inf_nan=True)
    score: float | None
    resolved: bool
    seed: int
    fault: Fault | None
    reason: str | None
    dimensions: Mapping[str, float]
    notes: tuple[str, ...]
    checks: tuple[CheckResult, ...]


class TrialResult(Frozen):
    seed: int
    score: float | None
    fault: Fault | None
    reason: str | None
    failed: tuple[str, ...]
    folder: str  # within the run folder
    forked: bool = False  # its starts were forks of one ready interpreter
    axes: Axes = Axes()


class CandidateResult(Frozen):
    """Scores are means over the seeds, and None unless every trial has one."""

    name: str
    kind: CandidateKind
    status: Status
    score: float | None
    dimensions: Mapping[str, float]
    reason: str | None
    trials: tuple[TrialResult, ...]


class Finding(Frozen):
    code: Code
    level: Literal["proven", "lead"]
    scope: Literal["task", "harness"] = "task"
    message: str
    reproduce: str
    candidate: str
    seeds: tuple[int, ...]


class ProbeResult(Frozen):
    name: str
    status: Status | Literal["not applicable"]
    reason: str | None = None


class TaskResult(Frozen):
    name: str
    path: str
    verdict: Verdict
    reason: str | None = None
    invalid: bool = False
    format: str | None = None
    environment: Environment | None = None
    seeds: tuple[int, ...] = ()
    dimensions: tuple[str, ...] = ()
    probes: tuple[ProbeResult, ...] = ()
    candidates: tuple[CandidateResult, ...] = ()
    findings: tuple[Finding, ...] = ()


class ProbeReport(Frozen):
    version: Literal[1] = 1
    run: str
    tasks: tuple[TaskResult, ...]


class GradeReport(Frozen):
    version: Literal[1] = 1
    run: str
    task: str
    candidate: str
    environment: Environment | None = None
    score: float | None = None
    resolved: bool = False
    fault: Fault | None = None
    reason: str | None = None
    dimensions: Mapping[str, float] = {}
    notes: tuple[str, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    trials: tuple[TrialResult, ...] = ()


class BuildResult(Frozen):
    name: str
    image: Image | None = None
    reason: str | None = None
    invalid: bool = False


class BuildReport(Frozen):
    version: Literal[1] = 1
    tasks: tuple[BuildResult, ...]


class Piece(Frozen):
    """Something that the machine has or lacks."""

    name: str
    ok: bool
    detail: str
    packages: tuple[str, ...] = ()  # Debian's, which would mend it


class DoctorReport(Frozen):
    version: Literal[1] = 1
    ready: bool  # some sandbox works
    pieces: tuple[Piece, ...]
