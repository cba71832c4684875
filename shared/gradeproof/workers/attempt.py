"""Runs one attempt in a worker: an agent works on one task with one seed, and the result is graded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from gradeproof.agents.command import Agent
from gradeproof.agents.judge import judge, unjudged
from gradeproof.agents.server import Model
from gradeproof.evidence.journal.store import Tally
from gradeproof.formats.base import has
from gradeproof.model.events import Event
from gradeproof.model.grade import Grade
from gradeproof.model.results import AttemptResult, Judgement
from gradeproof.util.errors import ModelError
from gradeproof.workers.jobs import KeptTrial, TaskJob, TrialJob, no_score

ATTEMPT_VERSION = 1


class Attempted(NamedTuple):
    result: AttemptResult
    obstacle: str | None = None  # why the agent could not begin, if later attempts would fail in the same way


class _WatchedTrial(KeptTrial):
    """A trial that also keeps its events in memory, for the judge model."""

    def __init__(self, job: TrialJob) -> None:
        super().__init__(job)
        self.events: list[Event] = []

    def record(self, events: Iterable[Event]) -> None:
        listed = list(events)
        self.events += listed
        super().record(listed)


@dataclass(frozen=True)
class AttemptJob(TaskJob):
    """Lets an agent attempt a task, and stores the evidence as that of the trial `trial`."""

    trial: TrialJob
    agent: Agent
    judge: Model | None

    def __call__(self) -> Attempted:
        assert has(self.task, "attempt")
        obstacle = None
        try:
            trial = _WatchedTrial(self.trial)
            try:
                grade = self.task.attempt(self.agent, trial)
            except Exception as error:
                grade = no_score(error)
                obstacle = grade.reason if isinstance(error, ModelError) and error.lasting else None
            grade = trial.keep_grade(grade)
            result = self._result(grade, trial)
            trial.keep_document("attempt.json", {"version": ATTEMPT_VERSION, **result.model_dump()})
            trial.seal(grade)
        except OSError as error:
            return self.failed(error)
        return Attempted(result, obstacle)

    def failed(self, error: Exception) -> Attempted:
        return Attempted(self._result(no_score(error), None))

    def _judged(self, grade: Grade, trial: _WatchedTrial | None) -> Judgement | None:
        """Ask the judge model about the trace, if the task has a rubric."""
        if not (rubric := self.task.facts.rubric):
            return None
        if trial is None or grade.score is None:
            return unjudged(rubric, "the trial was not graded, so its trace is not whole")
        events: list[Event] = []
        judgement = judge(rubric, self.judge, trial.events, events)
        trial.record(events)
        return judgement

    def _result(self, grade: Grade, trial: _WatchedTrial | None) -> AttemptResult:
        rubric = self._judged(grade, trial)
        events, tally = (trial.events, trial.evidence.tally) if trial else ([], Tally())
        stops = (str(event.reason) for event in events if event.kind == "decision" and "stopped" in event.value)
        return AttemptResult(
            **self.trial.result(grade).model_dump(),
            resolved=grade.resolved,
            dimensions=grade.dimensions,
            notes=(*dict.fromkeys(stops), *grade.notes),
            replies=tally.replies("agent"),
            usage=tally.usage("agent"),
            rubric=rubric,
            judge_usage=tally.usage("judge"),
        )
