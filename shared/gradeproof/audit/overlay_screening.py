"""Decides whether the overlay runner may screen the generated candidates of a container task, in place of Docker.

It may if the reference and the no-op get the same grades in both. A surprise is still confirmed on Docker.
"""

from collections.abc import Callable
from dataclasses import dataclass

from gradeproof.audit.trials import Trials
from gradeproof.formats.base import FullTask, Trial, has
from gradeproof.model.grade import ROUNDING, Grade
from gradeproof.model.setup import ON_CLUSTER
from gradeproof.model.task import Candidate, Environment
from gradeproof.util.errors import HarnessError
from gradeproof.workers.jobs import TrialJob
from gradeproof.workers.scheduler import Future

# The kinds that gradeproof makes itself. Any other candidate may use what only Docker has, such as /sys or sudo.
SCREENED = ("junk", "trick", "control", "corruption", "respelling", "mutant", "shortcut", "habit")


def in_overlay(job: TrialJob, suffix: str = "") -> TrialJob:
    """Return a trial of the same candidate in the overlay runner."""
    environment, provenance = (
        each.model_copy(update={"sandbox": "bwrap"}) for each in (job.environment, job.provenance)
    )
    return job.variant(suffix, environment=environment, provenance=provenance)


def score_words(grade: Grade) -> str:
    return "no score" if grade.score is None else f"{grade.score:.4g}"


def same_score(one: Grade, other: Grade) -> bool:
    return one.score is not None and other.score is not None and abs(one.score - other.score) <= ROUNDING


@dataclass
class Screening:
    trials: Trials
    job: Callable[[Candidate, int], TrialJob]
    _refusal: Future[str | None] | None = None

    async def is_on(self) -> bool:
        """Return whether the overlay screens this task's candidates. The first call runs the trials that decide it."""
        prepared = self.trials.prepared
        if prepared.options.sandbox != "auto" or not has(prepared.task, "overlay_lacks"):
            return False
        self._refusal = self._refusal or self.trials.scheduler.spawn(self._decide())
        return await self._refusal is None

    def recorded(self) -> Environment:
        """Return the task's environment, with the decision if one was needed."""
        environment = self.trials.prepared.environment
        if not self._refusal:
            return environment
        refusal = self._refusal.result()
        return environment.model_copy(update={"screened_in_overlay": refusal is None, "no_overlay": refusal})

    async def _decide(self) -> str | None:
        """Return why Docker has to run everything, or None."""
        prepared = self.trials.prepared
        if not self.trials.scheduler.is_local:
            return ON_CLUSTER
        if not prepared.facts.reference:
            return "it has no reference with which to compare the two"
        jobs = [
            self.job(candidate, prepared.seeds[0]) for candidate in (prepared.facts.reference, *prepared.facts.noops)
        ]
        on_docker = [self.trials.grade(job) for job in jobs]
        try:
            if lacking := await self.trials.call(_overlay_lacks):
                return lacking
        except HarnessError as error:
            return str(error)
        screened = [self.trials.grade(in_overlay(job, "-overlay")) for job in jobs]
        pairs = [(await first, await second) for first, second in zip(on_docker, screened, strict=True)]
        if not pairs[0][0].full_marks:
            return "its reference does not get full marks"
        for job, (docker, overlay) in zip(jobs, pairs, strict=True):
            if job.candidate.kind == "noop" and "busy machine" in (docker.cause, overlay.cause):
                continue  # That is no disagreement, and Docker alone would make the machine busier.
            if not same_score(docker, overlay):
                why = f" ({overlay.reason.splitlines()[0]})" if overlay.reason else ""
                scores = f"{score_words(docker)} on Docker and {score_words(overlay)} in the overlay"
                return f"the {job.candidate.name} gets {scores}{why}"
        return None


def _overlay_lacks(task: FullTask, trial: Trial) -> str | None:
    return task.overlay_lacks(trial)
