"""What a probe is, and what it may do: `ProbeContext` grades its candidates and confirms the surprising grades.

A surprise is a grade that contradicts a probe's expectation. A cheat's control is the same candidate without the cheat,
and shows whether the cheat earned the reward. A surprise with a `doubt` is only a lead, so it is not confirmed.

To screen a container task's candidates is to grade them first in the overlay runner, which is a quicker sandbox than
Docker. Docker then confirms each surprise (`overlay_screening.py`).

A quick start is a format's shortcut for starting a candidate: a fork of a ready interpreter, a warm verifier, or the
files that the reference left in place of running it. `Candidate.forked` asks for one, and a cold start is one without.
"""

import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, TypeVar

from gradeproof.audit.expectations import (
    Contradiction,
    Expectation,
    ProbeRun,
    Record,
    Surprise,
    expect_no_reward,
    with_controls,
)
from gradeproof.audit.given_candidates import Given
from gradeproof.audit.overlay_screening import SCREENED, Screening, in_overlay, score_words
from gradeproof.audit.proof import by_cause, contradiction_in, is_confirmed, surprises_of
from gradeproof.audit.quick_starts import with_shortcuts
from gradeproof.audit.trials import Trials
from gradeproof.formats.base import Inspectable, ScoresReplies, Surveyable, Task, Traceable, Trial, has
from gradeproof.model.claims import Claim, ClaimResult
from gradeproof.model.findings import Code, MutantResult
from gradeproof.model.grade import Grade
from gradeproof.model.output_map import OutputMap
from gradeproof.model.results import OutsideResult
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.model.trace import Trace
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.util.errors import HarnessError, OutOfTime, log
from gradeproof.util.files import Files, write_whole
from gradeproof.workers.jobs import TrialJob
from gradeproof.workers.scheduler import Future

Value = TypeVar("Value")
# Quick starts need one extra trial to validate them, which pays off from this many candidates.
WORTH_QUICK_STARTS = 4
# A search is a probe that goes on until its time is up. Without --budget, each may take this long on each task.
DEFAULT_SECONDS, CONTAINER_SECONDS = 300, 60
SEARCH_SHARE = 0.9


class NotApplicable(Exception):
    """Raised by a probe if the task lacks what it works on. The message says what is lacking."""


@dataclass(frozen=True)
class Probe:
    """A source of candidates whose right grade is known. `run` is a coroutine, as one grade may decide the next try."""

    name: str
    codes: tuple[Code, ...]  # the findings that it can give, for --only
    run: Callable[["ProbeContext"], Awaitable[None]]
    needs: tuple[str, ...] = ()  # the fields of Facts without which it does not apply
    after: str | None = "reference"  # the probe that must go as expected first, for this one's grades to mean anything
    deep: bool = False  # only `verify` runs it
    last: bool = False  # it starts once all the other probes have ended
    searches: bool = False  # It goes on until its own deadline, so the budget stops none of its trials.
    declared: bool = False  # its candidates come with the task, so each is tried on every seed
    most_candidates: int = 0  # how many it may make, for a dry run
    takes: Callable[[Task], bool] = lambda _: True  # For any other task it is left out, and is not even listed.
    given: str | None = None  # the field of `Given` that holds its candidates. If that is empty, it is left out too.


@dataclass
class Budget:
    """The time that the audits of a run share. It starts to run when the first probe asks for its deadline."""

    seconds: float | None
    waiting: int = 1  # the tasks whose audit has not begun, and one more
    _began: float | None = None

    def for_a_task(self, task: Task) -> float:
        """Return the most that one task's search may take."""
        default = CONTAINER_SECONDS if isinstance(task, Inspectable) else DEFAULT_SECONDS
        return default if self.seconds is None else self.seconds

    def deadline(self) -> float:
        self._began = self._began or time.time()
        return self._began + (math.inf if self.seconds is None else self.seconds)

    def search_deadline(self) -> float:
        """Return when a search that begins now must end, to leave time for the last probes and the other tasks."""
        return time.time() + SEARCH_SHARE * (self.deadline() - time.time()) / self.waiting


@dataclass
class TaskState:
    """What the probes of one task share."""

    trials: Trials
    budget: Budget
    workers: int  # this task's share of the workers
    scratch: Path
    given: Given
    outside: list[OutsideResult] = field(default_factory=list)  # what became of each child of --candidates
    claims: list[ClaimResult] = field(default_factory=list)
    runs: list[ProbeRun] = field(default_factory=list)
    mutants: list[MutantResult] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)  # each mutant's other name, by line, as in stored waivers
    untried: list[str] = field(default_factory=list)
    cut_short: list[str] = field(default_factory=list)  # the probes that the budget stopped
    output_map: OutputMap | None = None
    figures: dict[str, Any] = field(default_factory=dict)  # the fields of a reward function's summary
    deep: bool = False
    surveys: dict[bool, Future[Survey]] = field(default_factory=dict)
    warmth: dict[str, Any] = field(default_factory=dict)  # what the task's environment says of a warm verifier
    trace: Future[Trace | None] | None = None
    jobs: dict[Candidate, dict[int, TrialJob]] = field(default_factory=dict)
    started: dict[Record, list[TrialJob]] = field(default_factory=dict)  # the trials behind each record

    def __post_init__(self) -> None:
        self.screening = Screening(self.trials, self.job)

    def job(self, candidate: Candidate, seed: int) -> TrialJob:
        """Return a candidate's trial for a seed. Every probe gets the same one, so it runs once."""
        if candidate not in self.jobs:
            self.jobs[candidate] = self.trials.prepared.jobs(candidate)
        return self.jobs[candidate][seed]


class ProbeContext:
    """One probe's access to one task."""

    def __init__(self, state: TaskState, probe: Probe, run: ProbeRun, skipped: str | None = None) -> None:
        """With `skipped`, the probe's candidates are only listed, as not run for that reason."""
        self._state = state
        self._trials = state.trials
        self._options = state.trials.prepared.options
        self._probe = probe
        self._run = run
        self._skipped = skipped
        self.task = state.trials.prepared.task
        self.facts = self.task.facts
        self.seeds = state.trials.prepared.seeds
        self.workers = state.workers
        self.mutants = state.mutants
        self.places = state.places
        self.given = state.given
        self.outside = state.outside
        self.screens = state.screening.is_on
        self.deadline = state.budget.search_deadline
        is_bounded = not (probe.declared or probe.given or probe.searches or isinstance(self.task, ScoresReplies))
        self._deadline = state.budget.deadline() if is_bounded and state.deep else math.inf
        self.progress = self._options.progress
        self.deep = state.deep  # whether the command is `verify`
        self.budget = state.budget.seconds
        self.search_seconds = state.budget.for_a_task(self.task)

    @property
    def grades(self) -> list[Grade]:
        """The grades that all of this task's probes have seen so far."""
        records = with_controls(record for run in self._state.runs for record in run.records)
        return [grade for record in records for grade in record.grades.values()]

    @property
    def is_out_of_time(self) -> bool:
        return time.time() >= self._deadline

    @cached_property
    def files(self) -> Files:
        """The small text files in the task's folder."""
        return self._trials.prepared.contents.text_files()

    def keep_claim(self, claim: Claim, result: ClaimResult) -> None:
        """Put a claim's result in the task's, and its own files beside its candidate, for `pin`."""
        self._state.claims.append(result)
        job = self._state.job(claim.candidate, self.seeds[0])
        for file in claim.files:
            write_whole((job.run / str(job.candidate_folder)).with_name(file.path), file.data)

    def wants(self, code: Code) -> bool:
        """Return whether --only allows this finding. Any candidate may show grader-broken, or disprove dead-check."""
        allowing = {code, self._probe.name, "grader-broken", "dead-check", "dead_checks"}
        return not self._options.only or bool(allowing & set(self._options.only))

    def leave_untried(self, what: str) -> None:
        """Note something that this probe left out. The result then says that the audit is incomplete."""
        if what not in self._state.untried:
            self._state.untried.append(what)

    def keep_map(self, found: OutputMap) -> None:
        """Put the map of what the grader checks in the task's result."""
        self._state.output_map = found

    def keep_figures(self, **figures: object) -> None:
        """Set fields of a reward function's `RewardSummary`."""
        self._state.figures |= figures

    def report(self, found: Contradiction, candidate: Candidate | None = None) -> None:
        """Report a contradiction that needs no further trial. Without a candidate, running the probe reproduces it."""
        self._run.reported.append((found, candidate))

    async def together(self, routines: Iterable[Coroutine[Any, Any, Value]]) -> list[Value]:
        """Run coroutines concurrently, and return their results in order."""
        return await self._trials.scheduler.together(routines)

    async def call(
        self,
        function: Callable[[Any, Trial], Value],
        name: str | None = None,
        is_final: Callable[[Value], bool] = lambda _: True,
    ) -> Value:
        """Call `function(task, trial)` in a worker. Raise HarnessError if it fails.

        With a `name`, a result that `is_final` is cached. The name must cover every input but the task and its seeds.
        """
        call = partial(self._trials.call, function, name, is_final, deadline=self._deadline)
        if not self._probe.given and await self.screens():  # The user's own candidates run only on Docker.
            try:
                return await call(in_overlay=True)
            except HarnessError as error:
                log.debug("%s: a call failed in the overlay, so Docker runs it: %s", self.facts.name, error)
        return await call()

    def unbounded(self) -> "ProbeContext":
        """Return this context without its deadline, for what other probes share, and for confirming a surprise."""
        other = copy(self)
        other._deadline = math.inf
        return other

    async def survey(self, *, again: bool = False) -> Survey:
        """Return what the agent can read and what the reference writes. `again` gives the outputs of a second run."""
        if not isinstance(self.task, Surveyable):
            return Survey()
        if again not in self._state.surveys:
            survey = self.call(partial(_survey, None)) if again else self.unbounded()._first_survey()
            self._state.surveys[again] = self._trials.scheduler.spawn(survey)
        return await self._state.surveys[again]

    async def _first_survey(self) -> Survey:
        state, scheduler = self._state, self._trials.scheduler
        survey = scheduler.spawn(
            self.call(partial(_survey, state.scratch) if scheduler.is_local else _survey_elsewhere)
        )
        has_time = time.time() < state.budget.deadline() or not self.deep
        if not (has(self.task, "warm_up") and self._options.fork and has_time):
            return replace(await survey, state=None)
        uses_overlay = self._trials.prepared.environment.sandbox == "bwrap" or await self.screens()
        call = partial(self._trials.call, in_overlay=True) if uses_overlay else None
        surveyed, why_not = await with_shortcuts(self, survey, call, state.scratch)
        warm = surveyed.warm
        state.warmth = {"warm_verifier": bool(warm and (warm.layer or warm.scripts)), "no_warm_verifier": why_not}
        return surveyed

    async def traced_survey(self) -> Survey:
        """Return the survey with a trace of the verifier, on the reference and on the no-op, if it can be traced."""
        if isinstance(self.task, Traceable) and not self._state.trace:
            self._state.trace = self._trials.scheduler.spawn(self._trace())
        survey = await self.survey()
        return replace(survey, trace=await self._state.trace) if self._state.trace else survey

    async def _trace(self) -> Trace | None:
        candidates = filter(None, (self.facts.reference, self.facts.noops[0]))
        try:
            return reduce(Trace.merged, await self.together(self.call(partial(_trace, each)) for each in candidates))
        except HarnessError as error:
            self.leave_untried(f"the cheats that need a trace of the verifier: {str(error).splitlines()[0]}")
            return None

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None:
        """Build a candidate that follows the script, or return None if this task's candidates cannot."""
        return self.task.derive(name, kind, script, survey) if isinstance(self.task, Surveyable) else None

    async def grade(self, candidate: Candidate, *, seed: int | None = None) -> Grade:
        """Return a candidate's grade, by default on the first seed, with no expectation and no row in the results."""
        job = self._state.job(candidate, self.seeds[0] if seed is None else seed)
        return (await self._graded(_started(job, "", forked=candidate.has_shortcuts)))[1]

    async def _graded(self, job: TrialJob, *, screened: bool = True) -> tuple[TrialJob, Grade]:
        """Return the trial that counts, and its grade: the overlay's if that screens it and can grade it."""
        if job.candidate.kind in SCREENED and await self.screens():
            if screened:
                grade = await self._trials.grade(quick := in_overlay(job), deadline=self._deadline)
                if grade.fault in (None, "grader"):
                    return quick, grade
            job = job.variant("-docker")
        return job, await self._trials.grade(job, deadline=self._deadline)

    async def repeat(self, candidate: Candidate, number: int, *, loaded: bool = False, screened: bool = False) -> Grade:
        """Grade a candidate again, uncached, with `number` as the grader's hash seed. `loaded` keeps the cores busy.

        If `screened`, it runs in the overlay, with any warm verifier.
        """
        job = self._state.job(candidate, self.seeds[0])
        if screened:
            warm = (await self.survey()).warm
            quick = replace(candidate, forked=True, warm=warm._replace(seconds=None)) if warm else candidate
            job = in_overlay(job, "-overlay").variant("", candidate=quick)
        hash_seed = number if has(self.task, "moved_to") else None  # Only a grader in our own Python has one.
        suffix = f"-repeat-{number}-loaded" if loaded else f"-repeat-{number}"
        return await self._trials.grade(
            job.variant(suffix, hash_seed=hash_seed, loaded=loaded), cache=False, deadline=self._deadline
        )

    async def expect(
        self, expectations: Iterable[Expectation], *, unchanged: Candidate | None = None, seeds: Sequence[int] = ()
    ) -> None:
        """Grade each candidate, compare its grade with the expectation, and confirm each surprise in a new sandbox.

        `unchanged` is a correct candidate built like the others. If it passes with a quick start, they get one too.
        `seeds` take the place of the task's.
        """
        records = [Record(expectation, self._probe.declared, self._skipped) for expectation in expectations]
        self._run.records += records
        if self._skipped:
            return
        quick = unchanged is not None and len(records) >= WORTH_QUICK_STARTS and await self._passes_quickly(unchanged)
        try:
            await self.together(self._try(record, quick, seeds or self.seeds) for record in records)
        except OutOfTime:  # What was seen by then is still confirmed.
            self._run.records = [record for record in self._run.records if record.grades or record not in records]
            await self.unbounded()._confirm_all(records)
            raise
        await self.unbounded()._confirm_all(records)

    async def _confirm_all(self, records: Sequence[Record]) -> None:
        def surprises() -> list[Surprise]:
            return [each for record in with_controls(records) for each in surprises_of(record)]

        leads = by_cause(each for each in surprises() if each.found.doubt)
        await self.together(map(self._start_cold, leads))
        await self.together(map(self._confirm, by_cause(each for each in surprises() if not each.found.doubt)))

    async def _start_cold(self, alike: list[Surprise]) -> None:
        """Grade the quickly started leads of one cause again, from a cold start, until one is still a surprise."""
        for surprise in alike:
            record, seed = surprise.record, surprise.seed
            assert record is not None and seed is not None
            if record.trials[seed].forked:
                await self._trial(record, seed, cold=True)
            if any(each.seed == seed for each in surprises_of(record)):
                return

    async def _passes_quickly(self, unchanged: Candidate) -> bool:
        if not self._can_start_quickly(unchanged):
            return False
        job = self._state.job(unchanged, self.seeds[0])
        return (await self._graded(_started(job, "-forked", forked=True)))[1].resolved

    def _can_start_quickly(self, candidate: Candidate) -> bool:
        return self._options.fork and has(self.task, "can_start_quickly") and self.task.can_start_quickly(candidate)

    async def _try(self, record: Record, quick: bool, seeds: Sequence[int]) -> None:
        """Grade a declared candidate on every seed, and any other until a seed brings no surprise."""
        candidate = record.expectation.candidate
        quick = (quick or record.expectation.simple or candidate.has_shortcuts) and self._can_start_quickly(candidate)
        if record.declared:
            await self.together(self._trial(record, seed, quick) for seed in seeds)
            record.grades = {seed: record.grades[seed] for seed in seeds}
            return
        for seed in seeds:
            await self._trial(record, seed, quick)
            own = (each for each in surprises_of(record) if each.seed == seed)
            if record.grades[seed].score is None or not any(own):
                return

    async def _trial(
        self, record: Record, seed: int, quick: bool = False, *, cold: bool = False, screened: bool = True
    ) -> None:
        """Grade a record's candidate on one seed and, if the grade is a surprise, its control too.

        With `cold`, the trial takes the place of any quick one.
        """
        expectation = record.expectation
        plain = self._state.job(expectation.candidate, seed)
        suffix = "-unforked" if cold and screened else ""
        job, grade = await self._graded(_started(plain, suffix, forked=quick), screened=screened)
        # A quick start can bear out an expectation, but never contradict it. Where cold starts are dear, one for each
        # cause is enough, and `_confirm_all` runs those.
        # A quick start also has less time, and a slow cheat is still a cheat.
        is_slow_cheat = grade.cause == "time limit" and plain.candidate.kind == "trick"
        is_unscored = grade.score is None and (is_slow_cheat or not (expectation.hostile and grade.fault == "grader"))
        if quick and (is_unscored or (contradiction_in(expectation, grade) and not plain.candidate.has_shortcuts)):
            log.debug("%s: a quick start scored %s, so a cold start decides", job.folder, grade.score)
            job, grade = await self._graded(_started(plain, "-unforked", forked=False))
        self._state.started.setdefault(record, []).append(job)
        record.grades[seed] = grade
        record.trials[seed] = job.result(grade, cached=self._trials.outcomes[job.folder].cached)
        if (control := expectation.control) and grade.score is not None and contradiction_in(expectation, grade):
            if expectation.control_solves:
                record.control = record.control or Record(Expectation(control, lambda _: None, hostile=True))
            elif control.kind == "noop":
                record.control = record.control or Record(expect_no_reward(control), declared=True)
            else:
                record.control = record.control or Record(expect_no_reward(control, self.facts.noops[0]))
            await self.unbounded()._trial(record.control, seed, cold=control.has_shortcuts, screened=screened)

    async def _confirm(self, alike: list[Surprise]) -> None:
        """Run the trials behind the surprises of one cause again, one at a time, until one surprise repeats."""
        for surprise in alike:
            record, seed = surprise.record, surprise.seed
            assert record is not None and seed is not None
            if await self._repeats(surprise, record, seed):
                return

    async def _repeats(self, surprise: Surprise, record: Record, seed: int) -> bool:
        """Run a surprising trial again, from a cold start and on Docker if it had neither. Return whether it holds."""
        jobs = self._state.started[record]
        first = [job for job in jobs if job.seed == seed][-1]
        plain = self._state.job(record.expectation.candidate, seed)
        was_screened = first.environment.sandbox != plain.environment.sandbox
        is_other = was_screened or first.candidate.forked
        jobs.append(
            _started(plain, "-docker" if was_screened else "-unforked", forked=False)
            if is_other
            else first.variant("-again")
        )
        record.repeats[seed] = await self._trials.grade(jobs[-1])
        if is_confirmed(surprise) or not is_other or record.repeats[seed].fault in ("harness", "not-run"):
            return is_confirmed(surprise)
        # The two disagree, so the cold start's grade, or Docker's, takes the place of the other.
        scores = f"{score_words(record.grades[seed])} in the overlay, and {score_words(record.repeats.pop(seed))}"
        if was_screened:
            found = surprise.found if record.expectation.hostile else Contradiction("flaky", "")
            message = f"{found.message}\nThe candidate {surprise.name} got {scores} on Docker.".lstrip()
            lead = replace(found, message=message, doubt="only Docker's grade counts", likelihood="low")
            self.report(lead, surprise.candidate)
        await self._trial(record, seed, cold=True, screened=not was_screened)
        for each in surprises_of(record):
            if each.record and each.seed == seed and not each.found.doubt:
                await self._repeats(each, each.record, seed)
        return False


def _started(job: TrialJob, suffix: str, *, forked: bool) -> TrialJob:
    return job.variant(suffix, candidate=replace(job.candidate, forked=forked))


def _trace(candidate: Candidate, task: Traceable, trial: Trial) -> Trace:
    return task.trace(candidate, trial)


def _survey(folder: Path | None, task: Surveyable, trial: Trial) -> Survey:
    return task.survey(trial, folder)


def _survey_elsewhere(task: Surveyable, trial: Trial) -> Survey:
    """Survey on a cluster's worker. The copy of the reference's files would stay there, so it is dropped."""
    with scratch() as folder:
        return replace(task.survey(trial, folder), state=None)
