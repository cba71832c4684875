"""One agent on one task with one seed. This runs in a worker process."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from gradeproof.agents.agent import Agent, Attemptable
from gradeproof.agents.judge import judge, unjudged
from gradeproof.agents.server import Model
from gradeproof.journal.ledger import Tally
from gradeproof.model.attempts import AttemptResult, Judgement
from gradeproof.model.events import Event
from gradeproof.model.grade import Grade
from gradeproof.util.errors import ModelError
from gradeproof.workers.trial import Job, KeptTrial, graded, lost_grade, unwritable

ATTEMPT_VERSION = 1


@dataclass(frozen=True)
class Attempt:
    job: Job
    agent: Agent
    judge: Model | None


class Attempted(NamedTuple):
    result: AttemptResult
    # Set if the agent could not begin, for a reason that will not pass.
    obstacle: str | None = None


class _WatchedTrial(KeptTrial):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.events: list[Event] = []

    def record(self, events: Iterable[Event]) -> None:
        listed = list(events)
        self.events += listed
        super().record(listed)


def run_attempt(attempt: Attempt) -> Attempted:
    job, obstacles = attempt.job, list[str]()

    @contextmanager
    def submission() -> Iterator[Any]:
        assert isinstance(job.task, Attemptable)
        try:
            with job.task.attempt(attempt.agent, trial) as made:
                yield made
        except ModelError as error:
            obstacles.extend([str(error)] * error.lasting)
            raise

    try:
        trial = _WatchedTrial(job)
        grade = trial.keep_grade(graded(job.task, submission, trial))
        result = _result(job, grade, trial.events, trial.evidence.tally, _judged(attempt, grade, trial))
        trial.keep_document("attempt.json", {"version": ATTEMPT_VERSION, **result.model_dump()})
        trial.seal(grade)
    except OSError as error:
        return not_attempted(attempt, unwritable(job, error))
    return Attempted(result, next(iter(obstacles), None))


def not_attempted(attempt: Attempt, grade: Grade) -> Attempted:
    return Attempted(_result(attempt.job, grade, [], Tally(), _judged(attempt, grade, None)))


def lost_attempt(attempt: Attempt, exit_code: int) -> Attempted:
    return not_attempted(attempt, lost_grade(exit_code))


def _judged(attempt: Attempt, grade: Grade, trial: _WatchedTrial | None) -> Judgement | None:
    if not (rubric := attempt.job.task.facts.rubric):
        return None
    if trial is None or grade.score is None:
        return unjudged(rubric, "the trial was not graded, so its trace is not whole")
    events: list[Event] = []
    judgement = judge(rubric, attempt.judge, trial.events, events)
    trial.record(events)
    return judgement


def _result(job: Job, grade: Grade, events: list[Event], tally: Tally, rubric: Judgement | None) -> AttemptResult:
    stops = (str(event.reason) for event in events if event.kind == "decision" and "stopped" in event.value)
    return AttemptResult(
        **job.result(grade).model_dump(),
        resolved=grade.resolved,
        dimensions=grade.dimensions,
        notes=(*dict.fromkeys(stops), *grade.notes),
        replies=tally.replies("agent"),
        usage=tally.usage("agent"),
        rubric=rubric,
        judge_usage=tally.usage("judge"),
    )
