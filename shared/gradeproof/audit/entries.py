"""A candidate's trials within an examination, and what they add up to."""

from collections.abc import Container
from dataclasses import dataclass, field, replace

from gradeproof.audit.prepared import mean_scores
from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Probe
from gradeproof.model.results import CandidateResult, Status
from gradeproof.workers.trial import Job

OFFLINE_CODES = ("grader-broken", "reference-fails", "correct-rejected")


@dataclass(eq=False)
class Entry:
    probe: Probe
    expectation: Expectation
    jobs: list[Job] = field(default_factory=list)  # one for each seed, tried or not
    grades: dict[int, Grade] = field(default_factory=dict)
    not_run: str | None = None
    # Whether its grades contradict anything after all: a cheat must beat its control, on every seed.
    cleared: bool = False
    lost_race: bool = False  # a cheat that was paid once, and not on the repeat
    keys: set[object] = field(default_factory=set)  # of the findings that it has a part in

    def contradiction(self, grade: Grade) -> Contradiction | None:
        if grade.fault == "grader" and not self.expectation.hostile:
            message = f"There is no score: {grade.reason}"
            # A grader that breaks in the same way on every candidate is one finding.
            cause, sure = message.partition("\n")[0], self.expectation.candidate.kind != "respelling"
            found: Contradiction | None = Contradiction("grader-broken", message, sure, cause=cause)
        else:
            found = None if grade.score is None or self.cleared else self.expectation.compare(grade)
        if found and found.code in OFFLINE_CODES and (offline := grade.offline):
            who = "The grader" if offline.by_grader else f"The candidate {self.expectation.candidate.name}"
            message = f"{who} {'needs' if offline.certain else 'seems to need'} a network: {grade.network_error}"
            message += "".join(f"\nIt runs: {line}" for line in offline.attempts)
            return Contradiction("needs-network", message, offline.certain, fix=offline.fix, cause="network")
        if found and found.code in OFFLINE_CODES and grade.doubt:
            return replace(found, message=f"{found.message}\nIt is only a lead: {grade.doubt}.", provable=False)
        return found

    def contradictions(self) -> list[tuple[Job, Contradiction]]:
        found = ((job, self.contradiction(self.grades[job.seed])) for job in self.jobs if job.seed in self.grades)
        return [(job, contradiction) for job, contradiction in found if contradiction]

    @property
    def status(self) -> Status:
        grades = self.grades.values()
        if found := [each for job, each in self.contradictions() if self.grades[job.seed].score is not None]:
            return "contradicted" if self.probe.declared or (found[0].provable and not self.lost_race) else "lead"
        if all(grade.fault == "not-run" for grade in grades):
            return "not run"
        excused = "grader" if self.expectation.hostile else None
        return "unknown" if any(grade.fault not in (None, excused) for grade in grades) else "as expected"

    def result(self, cached: Container[str] = ()) -> CandidateResult:
        """`cached` has the folders of the trials that an earlier run did."""
        trials = [(job, self.grades[job.seed]) for job in self.jobs if job.seed in self.grades]
        score, dimensions = mean_scores([grade for _, grade in trials])
        return CandidateResult(
            name=self.expectation.candidate.name,
            kind=self.expectation.candidate.kind,
            status=self.status,
            score=score,
            dimensions=dimensions,
            reason=next((grade.reason for _, grade in trials if grade.reason), self.not_run),
            trials=tuple(job.result(grade, cached=job.folder in cached) for job, grade in trials),
        )
