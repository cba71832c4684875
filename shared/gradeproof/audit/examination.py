"""The probing of one task: which trials to run next, and what their grades add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gradeproof.audit.prepared import PreparedTask, mean_scores
from gradeproof.audit.trial import Job
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Contradiction, Expectation, Probe
from gradeproof.model.results import CandidateResult, Finding, ProbeResult, Status, TaskResult, Verdict

WORTH_A_CONTROL = 4
UNMET = {"reference": "the reference did not get full marks", "noop": "doing nothing did not score 0"}


@dataclass
class _Entry:
    """A candidate and its trials."""

    probe: Probe
    expectation: Expectation
    jobs: list[Job] = field(default_factory=list)
    grades: dict[int, Grade] = field(default_factory=dict)

    def contradiction(self, grade: Grade) -> Contradiction | None:
        if grade.fault == "grader":
            found: Contradiction | None = Contradiction("grader-broken", f"There is no score: {grade.reason}")
        else:
            found = None if grade.score is None else self.expectation.compare(grade)
        if found and grade.network_error and found.code in ("grader-broken", "reference-fails", "correct-rejected"):
            message = f"The task seems to need a network, and trials have none: {grade.network_error}"
            return Contradiction("needs-network", message, provable=False)
        return found

    @property
    def status(self) -> Status:
        grades = self.grades.values()
        if any(grade.score is not None and self.contradiction(grade) for grade in grades):
            return "contradicted"
        if all(grade.fault == "not-run" for grade in grades):
            return "not run"
        return "unknown" if any(grade.score is None for grade in grades) else "as expected"

    def result(self) -> CandidateResult:
        candidate, grades = self.expectation.candidate, [self.grades[job.seed] for job in self.jobs]
        score, dimensions = mean_scores(grades)
        unmet = UNMET[self.probe.stands_on.name] if self.probe.stands_on and not grades else None
        return CandidateResult(
            name=candidate.name,
            kind=candidate.kind,
            status=self.status,
            score=score,
            dimensions=dimensions,
            reason=next((grade.reason for grade in grades if grade.reason), unmet),
            trials=tuple(job.result(grade) for job, grade in zip(self.jobs, grades, strict=True)),
        )


@dataclass
class _Suspicion:
    """A contradiction, which is proven only if a fresh sandbox shows it again."""

    job: Job
    contradiction: Contradiction
    seeds: set[int] = field(default_factory=set)
    repeat: Grade | None = None
    repeated: bool = False


class Examination:
    def __init__(self, prepared: PreparedTask, probes: Sequence[Probe], *, may_fork: bool = True) -> None:
        self._prepared, self._probes = prepared, probes
        self._may_fork = may_fork and prepared.facts.can_fork
        # The reference's forked trial while it runs, and the candidates that wait to learn how it went.
        self._control: tuple[Job, list[_Entry]] | None = None
        self._entries = [
            _Entry(probe, expectation)
            for probe in probes
            if not self._lacks(probe)
            for expectation in probe.expectations(prepared.facts)
        ]
        self._pending: dict[str, tuple[_Entry, _Suspicion | None]] = {}
        self._suspicions: dict[object, _Suspicion] = {}

    @property
    def planned(self) -> int:
        return len(self._entries) * len(self._prepared.seeds)

    @property
    def done(self) -> bool:
        return not self._pending and not self._control

    def first_jobs(self) -> list[Job]:
        return self._begin([entry for entry in self._entries if not entry.probe.stands_on])

    def record(self, job: Job, grade: Grade) -> list[Job]:
        """Takes a trial's grade, and gives the trials that follow from it."""
        if self._control and job.folder == self._control[0].folder:
            (_, waiting), self._control = self._control, None
            return self._begin(waiting, forked=grade.resolved)
        entry, suspicion = self._pending.pop(job.folder)
        found = entry.contradiction(grade)
        if job.candidate.forked and (found or grade.score is None):
            # A fork can only bear out what was expected. Anything else is for a real start to say.
            entry.jobs[entry.jobs.index(job)] = real = job.started(forked=False, suffix="-unforked")
            self._pending[real.folder] = (entry, None)
            return [real]
        if suspicion:
            suspicion.repeat = grade
            suspicion.repeated = found is not None and found.code == suspicion.contradiction.code
            return []
        entry.grades[job.seed] = grade
        jobs = self._suspect(entry, job, found) if found else []
        waiting = [each for each in self._entries if each.probe.stands_on is entry.probe]
        peers = (each for each in self._entries if each.probe is entry.probe)
        if waiting and all(len(each.grades) == len(each.jobs) and each.status == "as expected" for each in peers):
            if self._may_fork and len(waiting) >= WORTH_A_CONTROL and all(e.probe.varies_reference for e in waiting):
                self._control = (entry.jobs[0].started(forked=True, suffix="-forked"), waiting)
                return [*jobs, self._control[0]]
            jobs += self._begin(waiting)
        return jobs

    def result(self) -> TaskResult:
        facts = self._prepared.facts
        candidates = [entry.result() for entry in self._entries]
        findings = sorted(map(self._finding, self._suspicions.values()), key=lambda f: (f.code, f.candidate))
        verdict, reason = _verdict(candidates, findings)
        return TaskResult(
            name=facts.name,
            path=str(facts.path),
            verdict=verdict,
            reason=reason,
            format=facts.format,
            environment=self._prepared.environment,
            seeds=self._prepared.seeds if facts.seeds else (),
            dimensions=facts.dimensions,
            probes=tuple(map(self._probe_result, self._probes)),
            candidates=tuple(candidates),
            findings=tuple(findings),
        )

    def _lacks(self, probe: Probe) -> list[str]:
        return [fact for fact in probe.needs if not getattr(self._prepared.facts, fact)]

    def _begin(self, entries: list[_Entry], *, forked: bool = False) -> list[Job]:
        for entry in entries:
            entry.jobs = [job.started(forked=forked) for job in self._prepared.jobs(entry.expectation.candidate)]
            self._pending |= {job.folder: (entry, None) for job in entry.jobs}
        # Seed by seed, so that a worker draws each seed's cases once.
        return [job for jobs in zip(*(entry.jobs for entry in entries), strict=True) for job in jobs]

    def _suspect(self, entry: _Entry, job: Job, found: Contradiction) -> list[Job]:
        # A grader that breaks in the same way on every candidate is one finding.
        whose = {"grader-broken": found.message.partition("\n")[0], "needs-network": None}.get(found.code, id(entry))
        suspicion = self._suspicions.setdefault((found.code, whose), _Suspicion(job, found))
        suspicion.seeds.add(job.seed)
        if suspicion.job is not job or not found.provable:
            return []
        again = replace(job, folder=f"{job.folder}-again")
        self._pending[again.folder] = (entry, suspicion)
        return [again]

    def _finding(self, suspicion: _Suspicion) -> Finding:
        code, message, repeat = (
            suspicion.contradiction.code,
            suspicion.contradiction.message,
            suspicion.repeat,
        )
        if repeat and not suspicion.repeated:
            if repeat.score is None:
                message = f"{message}\nIt could not be confirmed: {repeat.reason}"
            else:
                code, message = "flaky", f"{message}\nThe same trial, run again, scored {repeat.score:.4g}."
        return Finding(
            code=code,
            level="proven" if suspicion.repeated else "lead",
            message=message,
            reproduce=self._prepared.reproduce(suspicion.job),
            candidate=suspicion.job.candidate.name,
            seeds=tuple(sorted(suspicion.seeds)) if self._prepared.facts.seeds else (),
        )

    def _probe_result(self, probe: Probe) -> ProbeResult:
        if lacking := self._lacks(probe):
            return ProbeResult(name=probe.name, status="not applicable", reason=f"the task has no {lacking[-1]}")
        results = [entry.result() for entry in self._entries if entry.probe is probe]
        order: list[Status] = ["contradicted", "unknown", "not run", "as expected"]
        worst = min(results, key=lambda result: order.index(result.status))
        return ProbeResult(name=probe.name, status=worst.status, reason=worst.reason)


def _verdict(candidates: Sequence[CandidateResult], findings: Sequence[Finding]) -> tuple[Verdict, str | None]:
    if any(finding.level == "proven" for finding in findings):
        return "flawed", None
    if not candidates:
        return "unknown", "no probe applies to it"
    if doubtful := next((candidate for candidate in candidates if candidate.status != "as expected"), None):
        why = doubtful.reason or "its grade is not as expected, but nothing is proven"
        return "unknown", f"{doubtful.name}: {why}"
    return "clean", None
