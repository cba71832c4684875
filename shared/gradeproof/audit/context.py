"""The one runner behind every probe: it grades, compares, confirms and keeps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from gradeproof.audit.bench import Bench
from gradeproof.audit.entries import Entry
from gradeproof.model.findings import Code, Contradiction, Finding
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Errand, Expectation, Probe
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate
from gradeproof.util.errors import HarnessError
from gradeproof.util.text import listed
from gradeproof.workers.trial import Job

Result = TypeVar("Result")
WORTH_A_CONTROL = 4


class Runner:
    """The Lab of one probe. If there is a reason for it `not_run`, its candidates are only listed."""

    def __init__(self, bench: Bench, probe: Probe, not_run: str | None = None) -> None:
        self._bench, self._probe, self._not_run = bench, probe, not_run
        self.task, self.facts, self.seeds = bench.prepared.task, bench.prepared.facts, bench.prepared.seeds
        self.workers, self.mutants = max(1, bench.scheduler.workers // bench.terms.tasks), bench.mutants
        self.reported: list[Contradiction] = []

    @property
    def grades(self) -> Sequence[Grade]:
        return [grade for entry in self._bench.entries for grade in entry.grades.values()]

    def wants(self, code: Code) -> bool:
        only = self._bench.terms.only
        return not only or bool({code, "grader-broken", "dead-check"} & set(only))

    def deadline(self) -> float:
        return self._bench.terms.deadline()

    def leave_untried(self, what: str) -> None:
        if what not in self._bench.untried:
            self._bench.untried.append(what)

    async def survey(self, *, again: bool = False) -> Survey:
        return await self._bench.survey(again=again)

    async def errands(self, errands: Iterable[Errand[Result]]) -> list[Result]:
        return await self._bench.errands(errands)

    async def grade(self, candidate: Candidate) -> Grade:
        return await self._bench.trial(self._bench.jobs(candidate)[0])

    async def repeat(self, candidate: Candidate, times: int) -> list[Grade]:
        job, grades = self._bench.jobs(candidate)[0], []
        for loaded in (False, True):
            trials = [self._bench.repeat(job, number, loaded=loaded) for number in range(1 + loaded, times + 1, 2)]
            grades += [await trial for trial in trials]
        return grades

    def report(self, contradiction: Contradiction, candidate: Candidate | None = None) -> None:
        self.reported.append(contradiction)
        job = self._bench.jobs(candidate)[0] if candidate else None
        finding = self._finding(contradiction, job, self.seeds[:1], proven=contradiction.provable)
        self._bench.findings.setdefault(_key(contradiction, object()), finding)

    async def expect(self, expectations: Iterable[Expectation], *, unchanged: Candidate | None = None) -> None:
        entries = [Entry(self._probe, expectation, not_run=self._not_run) for expectation in expectations]
        self._bench.entries += entries
        if self._not_run:
            return
        quick = False
        if unchanged and self._bench.terms.may_fork and len(entries) >= WORTH_A_CONTROL:
            control = self._bench.jobs(unchanged)[0].started(forked=True, suffix="-forked")
            quick = (await self._bench.trial(control)).resolved
        together = self._bench.scheduler.together
        await together(self._try(entry, quick) for entry in entries)
        suspects: dict[object, list[tuple[Entry, Job, Contradiction]]] = {}
        for entry in entries:
            for job, found in entry.contradictions():
                suspects.setdefault(_key(found, entry), []).append((entry, job, found))
        await together(self._confirm(key, alike) for key, alike in suspects.items())

    async def _try(self, entry: Entry, quick: bool) -> None:
        expectation, together = entry.expectation, self._bench.scheduler.together
        quick = quick or (expectation.plain and self._bench.terms.may_fork and self.facts.can_fork)
        entry.jobs = [job.started(forked=quick) for job in self._bench.jobs(expectation.candidate)]
        if self._probe.declared:
            await together(self._trial(entry, place) for place in range(len(entry.jobs)))
            return
        for place in range(len(entry.jobs)):
            grade = await self._trial(entry, place)
            if grade.score is None:
                return
            if not entry.contradiction(grade) or not await self._beats_control(entry, place, grade):
                entry.cleared = True
                return

    async def _trial(self, entry: Entry, place: int) -> Grade:
        job = entry.jobs[place]
        grade = await self._bench.trial(job)
        if job.candidate.forked and (grade.score is None or entry.contradiction(grade)):
            # A quick start can only bear out what was expected. Anything else is for a real start to say.
            job = entry.jobs[place] = job.started(forked=False, suffix="-unforked")
            grade = await self._bench.trial(job)
        entry.grades[job.seed] = grade
        return grade

    async def _beats_control(self, entry: Entry, place: int, grade: Grade) -> bool:
        if not (control := entry.expectation.control):
            return True
        job = self._bench.jobs(control)[place]
        other = await self._bench.trial(job)
        if control.kind == "control":
            listed_ = (each for each in self._bench.entries if each.expectation.candidate == control)
            if not (kept := next(listed_, None)):
                kept = Entry(self._probe, Expectation(control, lambda _: None, hostile=True), self._bench.jobs(control))
                self._bench.entries.append(kept)
            kept.grades[job.seed] = other
        if other.fault == "grader":
            return True  # It earned nothing.
        if other.score is None:
            entry.cleared = True
            raise HarnessError(f"the control of {entry.expectation.candidate.name} has no score: {other.reason}")
        return grade.score is not None and grade.score > other.score

    async def _confirm(self, key: object, alike: list[tuple[Entry, Job, Contradiction]]) -> None:
        """A contradiction is proven only if a fresh sandbox shows it again."""
        (entry, job, found), findings = alike[0], self._bench.findings
        if key not in findings:
            findings[key], proven = None, False
            others = dict.fromkeys(each.expectation.candidate.name for each, _, _ in alike if each is not entry)
            if others and found.code not in ("grader-broken", "needs-network"):
                found = replace(found, message=f"{found.message}\nLikewise: {listed(list(others))}.")
            if found.provable:
                found, proven = await self._again(entry, job, found)
                for each, _, _ in alike:
                    each.lost_race = each.expectation.hostile and not proven
            findings[key] = self._finding(found, job, sorted({job.seed for _, job, _ in alike}), proven=proven)
        for each, _, _ in alike:
            each.keys.add(key)

    async def _again(self, entry: Entry, job: Job, found: Contradiction) -> tuple[Contradiction, bool]:
        repeat = await self._bench.trial(job.again())
        if (again := entry.contradiction(repeat)) and again.code == found.code:
            return found, True
        if repeat.score is None:
            return replace(found, message=f"{found.message}\nIt could not be confirmed: {repeat.reason}"), False
        message = f"{found.message}\nThe same trial, run again, scored {repeat.score:.4g}."
        # A cheat may lose a race, which is no fault of the grader's.
        return replace(found, message=message) if entry.expectation.hostile else Contradiction("flaky", message), False

    def _finding(self, found: Contradiction, job: Job | None, seeds: Sequence[int], *, proven: bool) -> Finding:
        prepared = self._bench.prepared
        return Finding(
            code=found.code,
            level="proven" if proven else "lead",
            scope=found.scope,
            message=found.message,
            reproduce=prepared.reproduce(job, found.witness) if job else prepared.examine_again(found.code),
            candidate=job.candidate.name if job else "",
            seeds=tuple(seeds) if self.facts.seeds else (),
            fix=found.fix,
            diff=found.diff,
            witness=found.witness,
        )


def _key(found: Contradiction, otherwise: object) -> object:
    return found.code, found.provable, found.scope, found.cause or otherwise
