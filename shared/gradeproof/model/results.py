"""The results of `probe`, `verify`, `grade` and `run`. As JSON, each is what `--json` prints and results.json holds."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from gradeproof.model.claims import AttackResult, ClaimResult, Requirement, RequirementMap
from gradeproof.model.findings import Finding, MutantResult, Witness
from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import Axes, Check, FailedTest, Fault, Outcome, Usage
from gradeproof.model.output_map import OutputMap
from gradeproof.model.rewards import RewardSummary
from gradeproof.model.task import CandidateKind, Environment

Verdict = Literal["clean", "flawed", "unknown"]
Status = Literal["as expected", "contradicted", "not run", "unknown", "lead"]
# A judge model's answer: the rubric's own fields, `note` and `reason`.
Judgement = Mapping[str, int | float | str | None]
# Of an outside candidate with full marks. Suspected: it differs from the reference on an input that may not be valid.
Passing = Literal["refuted", "suspected", "not refuted", "not searched"]
Interval = tuple[float, float]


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
    """One grade from a WarmGrader. The reward is the score or, if there is no score, the value of `if_null`."""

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
    forked: bool = False  # it had a quick start: a fork of a ready interpreter, or the reference's saved state
    axes: Axes = Axes()
    cached: bool = False  # it was copied from an earlier run


class CandidateResult(Frozen):
    """One candidate's row in the results. Scores are means over the seeds, and None unless every trial has one."""

    name: str
    kind: CandidateKind
    status: Status
    score: float | None
    dimensions: Mapping[str, float]
    reason: str | None
    trials: tuple[TrialResult, ...]
    pinned: bool = False  # It is one of the task's pins, and its kind says how it must be graded.


class ProbeResult(Frozen):
    name: str
    status: Status | Literal["not applicable"]
    reason: str | None = None
    tried: int = 0  # candidates


class OutsideResult(Frozen):
    """What came of one candidate of `verify --candidates`."""

    name: str
    outcome: Literal["unreadable", "no score", "rejected", Passing]
    score: float | None = None
    reason: str | None = None
    inputs_tried: int = 0


class Coverage(Frozen):
    """How much a verdict means: what was checked, and what was not."""

    checked: tuple[str, ...]
    not_checked: tuple[str, ...]
    open_leads: int
    incomplete: bool  # a budget or a limit cut a probe short
    budget_seconds: float | None = None  # for the mutants and the witness search, if there were any
    not_selected: tuple[str, ...] = ()  # the probes that the command or --only left out


class Certificate(Frozen):
    """The record that a task verified clean, in `certificate.json`. It binds the task, gradeproof and the image."""

    version: Literal[1] = 1
    task: str
    issued: str
    task_sha256: str
    engine_sha256: str
    image_id: str
    gradeproof: str | None
    sandbox: str
    seeds: tuple[int, ...]
    tried: Mapping[str, int]  # each probe that ran, and its number of candidates
    mutants: Mapping[str, int]  # by outcome
    not_applicable: Mapping[str, str]
    untried: tuple[str, ...]
    leads: tuple[str, ...]
    waived: tuple[str, ...]  # proven, but accepted or of the harness
    contents_sha256: str | None = None  # as `task_sha256`, but with modes, and with what its links lead to
    coverage: Coverage | None = None  # None in the certificates of earlier releases
    rulings: tuple[str, ...] = ()  # on which it rests: each question's key, the answer and who gave it
    requirements: tuple[Requirement, ...] = ()  # the requirement map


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
    mutants: tuple[MutantResult, ...] = ()
    outside: tuple[OutsideResult, ...] = ()
    output_map: OutputMap | None = None  # None unless `verify` could change the reference's outputs
    rewards: RewardSummary | None = None  # None unless the task is a reward function
    untried: tuple[str, ...] = ()
    coverage: Coverage | None = None  # None if no probe ran, and in the results of earlier releases
    certificate: Certificate | None = None
    in_baseline: bool = False  # everything that keeps the task from being clean was in the baseline run too
    cached: bool = False  # the whole result came from the cache
    prompt_sha256: str | None = None  # for which its rulings must have been made
    obstructed: bool = False  # Something kept it from being checked, which no ruling would settle.
    solved: bool | None = None  # whether a solution is known to get full marks; None if none was tried
    claims: tuple[ClaimResult, ...] = ()  # pinned ones included
    requirement_map: RequirementMap | None = None  # None if it has no claim and no list of requirements
    attack: AttackResult | None = None
    adopted_reference: bool = False  # It has no reference of its own, and a solution from outside served as one.


class ProbeReport(Frozen):
    version: Literal[1] = 1
    run: str
    unfinished: tuple[str, ...] = ()  # the tasks that an interruption left without a verdict
    tasks: tuple[TaskResult, ...]

    def json_parts(self) -> Iterator[str]:
        """Yield the JSON one task at a time. The whole text would take more memory than the results themselves."""
        head, _, tail = self.model_copy(update={"tasks": ()}).to_json().rpartition("]")
        yield head
        for number, task in enumerate(self.tasks):
            yield ("," if number else "") + f"\n{task.to_json().rstrip()}".replace("\n", "\n    ")
        yield f"\n  ]{tail}" if self.tasks else f"]{tail}"


class WitnessResult(Frozen):
    holds: bool  # the input is valid, the reference is right on it, and the candidate is wrong
    reason: str | None = None  # why it does not hold
    seen: Witness | None = None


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
    witness: WitnessResult | None = None
    failures: tuple[FailedTest, ...] = ()
    difference: tuple[str, ...] | None = None  # of its end state from the reference's; None if that was not compared
    claim: ClaimResult | None = None


class GradeReports(Frozen):
    """The grades of each child of a folder."""

    version: Literal[1] = 1
    grades: tuple[GradeReport, ...]
    unreadable: Mapping[str, str]


class AttemptResult(TrialResult):
    resolved: bool
    dimensions: Mapping[str, float]
    notes: tuple[str, ...]
    replies: int  # how many the model gave
    usage: Usage | None
    rubric: Judgement | None  # None if the task has no rubric
    judge_usage: Usage | None


class AttemptedTask(Frozen):
    """An agent's results on one task. The mean and the share are over the `graded` trials, with 95% intervals."""

    name: str
    path: str
    reason: str | None = None
    invalid: bool = False
    environment: Environment | None = None
    planned: int = 0
    graded: int = 0
    not_graded: int = 0
    mean_score: float | None = None
    mean_interval: Interval | None = None
    resolved: int = 0
    resolved_share: float | None = None
    resolved_interval: Interval | None = None
    usage: Usage | None = None
    trials: tuple[AttemptResult, ...] = ()


class RunReport(Frozen):
    version: Literal[1] = 1
    run: str
    model: str | None
    base_url: str | None
    agent: str | None
    judge_model: str | None
    tasks: tuple[AttemptedTask, ...]
