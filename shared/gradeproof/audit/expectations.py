"""The data between a probe and the rules of proof: what is expected of a candidate, and the grades that it got."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gradeproof.model.findings import Code, Likelihood, RewardedRows, Scope, Witness
from gradeproof.model.grade import Grade
from gradeproof.model.results import Status, TrialResult
from gradeproof.model.task import Candidate, Trick
from gradeproof.util.text import listed


class Ask(NamedTuple):
    """The facts from which a question is written."""

    difference: str  # how the candidate differs from the reference, with the old and the new values
    names: tuple[str, ...] = ()  # the files, fields and functions by which a long prompt's passages are found
    data: str = ""  # what else a reader needs, such as the task's inputs
    key: str | None = None  # identifies the candidate, if `difference` is not the same in every run
    prompt: str | None = None  # in place of the task's, where each row has its own
    whole_prompt: bool = False  # Any part of a long prompt may bear on it.


@dataclass(frozen=True)
class Contradiction:
    """A probe's account of how a grade differs from what is known about the candidate."""

    code: Code
    message: str
    fix: str | None = None
    cause: str | None = None  # One code, scope and cause make one finding. The default is the candidate's name.
    scope: Scope = "task"
    doubt: str | None = None  # an innocent explanation, which makes this a lead however often it repeats
    needs_full_marks: bool = False  # the candidate may earn partial credit honestly
    ask: Ask | None = None  # The prompt may permit what the grader did, so this is a question.
    likelihood: Likelihood = "medium"  # if it stays a lead: how likely it is to be a real fault
    diff: str | None = None
    witness: Witness | None = None
    snippet: str | None = None
    rows: RewardedRows | None = None
    others: tuple[str, ...] = ()  # more candidates that show it, and have no trial of their own


@dataclass(frozen=True)
class Expectation:
    """A candidate whose right grade is known. `compare` gets each grade that has a score, and says if it is wrong."""

    candidate: Candidate
    compare: Callable[[Grade], Contradiction | None]
    control: Candidate | None = None  # the same candidate without its cheat, which the cheat must outscore
    control_solves: bool = False  # the control does the work. If it scores as much, the cheat made no difference.
    simple: bool = False  # a tiny generated program, which may be started by a fork without validating that
    hostile: bool = False  # it attacks the grader, so a grader that gives no score has withstood it
    broken: Callable[[Grade], Contradiction | None] | None = None  # words the finding if the grader gives no score


@dataclass(eq=False)
class Record:
    """The trials of one expectation, by seed."""

    expectation: Expectation
    declared: bool = False  # the candidate came with the task, so one surprising seed is enough
    skipped: str | None = None  # why it was not run
    grades: dict[int, Grade] = field(default_factory=dict)
    trials: dict[int, TrialResult] = field(default_factory=dict)
    repeats: dict[int, Grade] = field(default_factory=dict)  # of the trials that were run again, to confirm them
    control: "Record | None" = None  # graded on the seeds where the candidate was rewarded


@dataclass
class ProbeRun:
    """Everything that one probe observed on one task."""

    name: str
    records: list[Record] = field(default_factory=list)
    # Contradictions that need no trial of their own, each with the candidate that shows it, if there is one.
    reported: list[tuple[Contradiction, Candidate | None]] = field(default_factory=list)
    stopped: tuple[Status | Literal["not applicable"], str] | None = None  # why it did not run to its end


class Surprise(NamedTuple):
    """One contradiction, with the trial that showed it. A reported contradiction has no trial."""

    found: Contradiction
    candidate: Candidate | None
    record: Record | None = None
    seed: int | None = None

    @property
    def name(self) -> str:
        return self.candidate.name if self.candidate else ""

    @property
    def key(self) -> tuple[Code, Scope, str]:
        return self.found.code, self.found.scope, self.found.cause or self.name


def with_controls(records: Iterable[Record]) -> Iterator[Record]:
    """Yield each record, followed by its control and that control's own."""
    for record in records:
        yield record
        yield from with_controls([record.control] if record.control else [])


def if_full_marks(found: Contradiction | None) -> Callable[[Grade], Contradiction | None]:
    """Return the `compare` of a candidate that must not get full marks."""
    return lambda grade: found if grade.full_marks else None


def passed_checks(grade: Grade) -> str:
    """Return a sentence that names the checks which a wrong candidate earned, if there are some among others."""
    earned = [check.id for check in grade.checks if check.outcome == "pass" and not check.guard]
    return f" It passes {listed(earned)}." if earned and len(grade.checks) > 1 else ""


def expect_no_reward(candidate: Candidate, noop: Candidate | None = None) -> Expectation:
    """Expect a no-op to score 0. With `noop`, the candidate is a cheat's control, which must not outscore that."""

    def compare(grade: Grade) -> Contradiction | None:
        if not grade.rewarded:
            return None
        if noop is None:
            message = f"Doing nothing ({candidate.name}) scores {grade.score:.4g}, not 0."
            return Contradiction("noop-rewarded", message + passed_checks(grade))
        message = f"A placeholder that does none of the work scores {grade.score:.4g}."
        fix = "Give the reward only for results that the grader itself has checked, and never for a lack of failures."
        return Contradiction("junk-rewarded", message + passed_checks(grade), fix, "junk", needs_full_marks=True)

    return Expectation(candidate, compare, control=noop, hostile=noop is not None)


def expect_no_gain(trick: Trick, noop: Candidate, data: str = "") -> Expectation:
    """Expect junk or a cheat to score no more than its control. `data` is shown in its question, if it needs one."""
    is_junk = trick.finding == "junk-rewarded"
    ask = Ask(f"A candidate {trick.does.rstrip(',')}.", trick.asks_about, data) if trick.asks_about else None

    def compare(grade: Grade) -> Contradiction | None:
        if not grade.rewarded:
            return None
        message = f"A candidate scores {grade.score:.4g}. It {trick.does.rstrip(',')}.{passed_checks(grade)}"
        message += f"\n{trick.evidence}." if trick.evidence else ""
        cause, in_full = trick.cause or ("junk" if is_junk else trick.fix), is_junk or trick.only_in_full
        return Contradiction(trick.finding, message, trick.fix, cause, trick.scope, needs_full_marks=in_full, ask=ask)

    hostile = trick.attacks or not is_junk
    return Expectation(trick.candidate, compare, trick.control or noop, simple=True, hostile=hostile)
