"""Audits one task: builds its image, runs its probes, and draws the conclusion that holds before any ruling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from gradeproof.audit import proof
from gradeproof.audit.certificate import draft_certificate
from gradeproof.audit.context import Budget, NotApplicable, Probe, ProbeContext, TaskState
from gradeproof.audit.coverage import coverage
from gradeproof.audit.expectations import ProbeRun, Surprise
from gradeproof.audit.given_candidates import Given
from gradeproof.audit.questions import question_for
from gradeproof.audit.runs.folder import RunFolder
from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.runs.prepared import PreparedTask
from gradeproof.audit.tally import Tally
from gradeproof.audit.trials import Trials
from gradeproof.audit.waivers import Waivers
from gradeproof.cache.store import Store
from gradeproof.formats.base import ScoresReplies, Task, Trial, has
from gradeproof.formats.contents import Contents
from gradeproof.model.claims import ClaimResult, Requirement, RequirementMap
from gradeproof.model.grade import ROUNDING
from gradeproof.model.results import TaskResult
from gradeproof.model.rewards import RewardSummary
from gradeproof.model.rulings import prompt_digest
from gradeproof.sandbox.images.leftovers import guarded_scratch
from gradeproof.util.errors import GradeproofError, OutOfTime, reason_for
from gradeproof.util.files import write_whole
from gradeproof.workers.scheduler import Future, Scheduler

UNMET = {"reference": "the reference did not get full marks", "noop": "doing nothing did not score 0"}


class Selection(NamedTuple):
    """Which probes a run uses."""

    probes: Sequence[Probe]
    not_selected: Sequence[Probe]
    certifies: bool
    deep: bool = False

    def for_task(self, task: Task, given: Given) -> "Selection":
        """Return the selection without the probes that are for another kind of task, or were given no candidates."""

        def fitting(probes: Sequence[Probe]) -> list[Probe]:
            return [each for each in probes if each.takes(task) and (not each.given or getattr(given, each.given))]

        return self._replace(probes=fitting(self.probes), not_selected=fitting(self.not_selected))


@dataclass
class Auditor:
    """Audits the tasks of one run, which share the workers, the budget and the progress count."""

    run: RunFolder
    options: RunOptions
    selection: Selection
    scheduler: Scheduler
    store: Store
    task_count: int
    tally: Tally

    def __post_init__(self) -> None:
        self._budget = Budget(self.options.budget, self.task_count + 1)
        self._ranks = count()
        self.begun: dict[str, tuple[TaskState, Waivers]] = {}  # by the task's folder, until the suite has its result

    async def audit(
        self, task: Task, contents: Contents, folder: str, options: RunOptions, waivers: Waivers, given: Given
    ) -> tuple[TaskResult, list[str] | None]:
        """Return a task's result, and the blobs that its journals use. Those are None if it must not be cached."""
        rank = next(self._ranks)
        self._budget.waiting -= 1
        # With one task there is nothing for a build to overlap with.
        builds_apart = has(task, "build") and self.task_count > 1
        environment = await self.scheduler.prepare(task, options) if builds_apart else None
        prepared = PreparedTask(task, contents, options, self.run, folder, environment)
        trials = Trials(prepared, self.scheduler, self.store, self.tally, rank)
        if isinstance(task, ScoresReplies):
            calibrated = await trials.call(partial(_calibrated, self.options.fork))
            if isinstance(calibrated, GradeproofError):
                raise calibrated
            prepared.task = calibrated
            (self.run.path / folder).mkdir(parents=True, exist_ok=True)  # Its probes may keep no trial.
        with guarded_scratch() as own:
            workers = max(1, self.scheduler.workers // self.task_count)
            state = TaskState(trials, self._budget, workers, own, given, deep=self.selection.deep)
            self.begun[folder] = state, waivers
            result = await _run_probes(state, self.selection.for_task(prepared.task, given), waivers)
        if self.selection.certifies:
            result = result.model_copy(update={"certificate": draft_certificate(result, prepared)})
        blobs = {path for outcome in trials.outcomes.values() for path in outcome.files if path.startswith("blobs/")}
        return result, sorted(blobs) if trials.cacheable else None


def findings_so_far(state: TaskState, waivers: Waivers) -> TaskResult | None:
    """Return the result of an audit that was interrupted, or None if it had found nothing. It is never `clean`."""
    prepared = state.trials.prepared
    runs = [replace(run, records=[record for record in run.records if record.grades]) for run in state.runs]
    conclusion = _conclusion(state, runs, waivers)
    if not conclusion.findings:
        return None
    is_flawed = conclusion.verdict == "flawed"
    return TaskResult(
        name=prepared.facts.name,
        path=str(prepared.facts.path),
        format=prepared.facts.format,
        environment=prepared.environment,
        seeds=prepared.named_seeds,
        dimensions=prepared.facts.dimensions,
        verdict="flawed" if is_flawed else "unknown",
        reason=None if is_flawed else "the run was interrupted",
        findings=conclusion.findings,
        prompt_sha256=prompt_digest(prepared.facts.prompt),
        candidates=conclusion.candidates,
        untried=("the rest of the audit, which was interrupted",),
    )


def _calibrated(fork: bool, task: ScoresReplies, trial: Trial) -> Task | GradeproofError:
    """Calibrate a reward function. An error is returned, so that wrong use keeps its type outside the worker."""
    try:
        return task.calibrated(trial, fork=fork)
    except GradeproofError as error:
        return error


async def _run_probes(state: TaskState, selection: Selection, waivers: Waivers) -> TaskResult:
    """Run the probes concurrently, and return the task's result."""
    prepared = state.trials.prepared
    started: dict[str, tuple[Probe, Future[ProbeRun]]] = {}
    for probe in selection.probes:
        state.runs.append(run := ProbeRun(probe.name))
        started[probe.name] = probe, state.trials.scheduler.spawn(_run_probe(state, probe, run, started))
    if selection.certifies:
        await state.screening.is_on()  # Its trials then run beside those on Docker, and not after them.
    for _, future in started.values():
        await future
    conclusion = _conclusion(state, state.runs, waivers)
    cut_short = [probe.name for probe in selection.probes if probe.name in state.cut_short]
    untried = sorted(state.untried) + [f"past the budget: some or all of {', '.join(cut_short)}"] * bool(cut_short)
    claims = [*_pinned_claims(state.given, conclusion), *sorted(state.claims, key=lambda claim: claim.name)]
    quotes = tuple(Requirement(quote=quote) for quote in dict.fromkeys(state.given.requirements))
    rewards = RewardSummary(**state.figures) if isinstance(prepared.task, ScoresReplies) else None
    not_selected = [probe.name for probe in selection.not_selected]
    result = TaskResult(
        **conclusion._asdict(),
        name=prepared.facts.name,
        path=str(prepared.facts.path),
        format=prepared.facts.format,
        environment=state.screening.recorded().model_copy(update=state.warmth),
        seeds=prepared.named_seeds,
        dimensions=prepared.facts.dimensions,
        mutants=tuple(state.mutants),
        outside=tuple(state.outside),
        output_map=state.output_map,
        rewards=rewards,
        untried=tuple(untried),
        coverage=coverage(
            conclusion,
            state.mutants,
            untried,
            not_selected,
            rewards,
            state.budget.for_a_task(prepared.task),
            state.outside,
        ),
        prompt_sha256=prompt_digest(prepared.facts.prompt),
        solved=_is_solved(prepared.task, conclusion),
        claims=tuple(claims),
        requirement_map=RequirementMap(prompt=prepared.facts.prompt, requirements=quotes) if claims or quotes else None,
        adopted_reference="reference" in prepared.facts.configuration,
    )
    _forget_doubtful_trials(state, result)
    return result


def _conclusion(state: TaskState, runs: Sequence[ProbeRun], waivers: Waivers) -> proof.Conclusion:
    prepared = state.trials.prepared
    ask = partial(question_for, prepared.folder.rpartition("/")[2], prepared.facts.prompt)
    waive = partial(waivers.apply, state.places)
    conclusion = proof.conclude(runs, partial(_reproduce, state), ask, waive, strict=waivers.strict)
    if pins := {(pin.candidate.kind, pin.candidate.name) for pin in state.given.pins}:
        rows = (row.model_copy(update={"pinned": (row.kind, row.name) in pins}) for row in conclusion.candidates)
        conclusion = conclusion._replace(candidates=tuple(rows))
    if prepared.named_seeds:
        return conclusion
    return conclusion._replace(findings=tuple(f.model_copy(update={"seeds": ()}) for f in conclusion.findings))


def _pinned_claims(given: Given, conclusion: proof.Conclusion) -> Iterator[ClaimResult]:
    """Yield the pins that were claims, so that the requirement map needs no model again."""
    scores = {row.name: row.score for row in conclusion.candidates}
    for pin in given.pins:
        if pin.claim.requirement and (score := scores.get(pin.candidate.name)) is not None:
            is_wrong, passes = pin.claim.kind != "alternative", score >= 1 - ROUNDING
            yield ClaimResult(
                name=pin.candidate.name,
                claimed="wrong" if is_wrong else "right",
                requirement=pin.claim.requirement,
                score=score,
                holds=passes == is_wrong,
                reason=None if passes == is_wrong else f"the grader gives it {score:.4g}",
                enforces=is_wrong and not passes,
            )


def _is_solved(task: Task, conclusion: proof.Conclusion) -> bool | None:
    """Return whether a solution is known to get full marks, or None if --only left the task's own untried."""
    if isinstance(task, ScoresReplies):
        return any(row.answer is not None for row in task.calibration.rows)
    scores = [row.score or 0 for row in conclusion.candidates if row.kind in ("reference", "alternative")]
    if not scores and (task.facts.reference or task.facts.alternatives):
        return None
    return max(scores, default=0) >= 1 - ROUNDING


async def _run_probe(
    state: TaskState, probe: Probe, run: ProbeRun, started: dict[str, tuple[Probe, Future[ProbeRun]]]
) -> ProbeRun:
    """Wait for the probes that this one depends on, then run it. Any failure is recorded in `run`."""
    if lacking := [fact for fact in probe.needs if not getattr(state.trials.prepared.facts, fact)]:
        run.stopped = "not applicable", f"the task has no {lacking[0]}"
        return run
    # A search would use up the budget before the other probes had their turn.
    goes_late = probe.searches and state.budget.seconds is not None
    for other, future in started.values():
        if not other.last and (probe.last or (goes_late and not other.searches and not other.given)):
            await future
    unmet = None
    if probe.after in started and proof.probe_result(await started[probe.after][1]).status not in (
        "as expected",
        "not applicable",
    ):
        unmet = UNMET.get(probe.after, f"the {probe.after} probe did not go as expected")
    try:
        if unmet and not probe.declared:
            run.stopped = "not run", unmet
        elif (context := ProbeContext(state, probe, run, unmet)).is_out_of_time:
            raise OutOfTime
        else:
            await probe.run(context)
    except OutOfTime:
        state.trials.cacheable = False
        state.cut_short.append(probe.name)
    except NotApplicable as error:
        run.stopped = "not applicable", str(error)
    except Exception as error:
        run.stopped = "unknown", reason_for(error)
    return run


def _reproduce(state: TaskState, surprise: Surprise) -> str:
    """Return the command that shows a surprise again. A witness is stored beside its candidate for that."""
    prepared = state.trials.prepared
    if surprise.candidate is None:
        return prepared.command("verify", ["--only", surprise.found.code], prepared.seeds)
    job = state.job(surprise.candidate, prepared.seeds[0] if surprise.seed is None else surprise.seed)
    candidate = job.run / str(job.candidate_folder)
    if not (witness := surprise.found.witness) or isinstance(prepared.task, ScoresReplies):
        return prepared.command("grade", [str(candidate)], [job.seed])
    write_whole(path := candidate.with_name("witness.json"), witness.to_json().encode())
    return prepared.command("grade", [str(candidate), "--witness", str(path)], prepared.seeds)


def _forget_doubtful_trials(state: TaskState, result: TaskResult) -> None:
    """Take out of the cache the trials that another run might grade differently."""
    trials = state.trials
    flaky = any(finding.code == "flaky" for finding in result.findings)
    for record, jobs in state.started.items():
        unrepeated = any(
            each.seed in record.repeats and not proof.is_confirmed(each) for each in proof.surprises_of(record)
        )
        doubtful = (
            unrepeated or result.verdict == "unknown" or any(trials.outcomes[job.folder].timed_out for job in jobs)
        )
        if flaky or (doubtful and proof.status_of(record) != "as expected"):
            trials.forget(jobs)
    statuses = [*(probe.status for probe in result.probes), *(row.status for row in result.candidates)]
    if "unknown" in (result.verdict, *statuses):
        trials.cacheable = False
