"""The `grade` command: grades one candidate on one task."""

import json
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Unpack

from gradeproof.audit.given_candidates import Given, children_of, with_reference
from gradeproof.audit.runs.folder import new_run
from gradeproof.audit.runs.options import GradeOptions, RunOptions
from gradeproof.audit.runs.prepared import PreparedTask
from gradeproof.audit.runs.selection import require_rewards
from gradeproof.audit.runs.settings import Configured
from gradeproof.audit.tally import Tally
from gradeproof.audit.trials import Trials
from gradeproof.cache.store import Store
from gradeproof.formats.base import Inspectable
from gradeproof.formats.claims import is_claim, read_claim
from gradeproof.formats.contents import contents_of
from gradeproof.formats.pins import read_pins
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.claims import Claim
from gradeproof.model.findings import Witness
from gradeproof.model.grade import mean_scores
from gradeproof.model.results import CheckResult, GradeReport, GradeReports, WitnessResult
from gradeproof.model.task import Candidate
from gradeproof.probes.blind_spots.jobs import confirm
from gradeproof.probes.claims.facts import examined, observed
from gradeproof.util.config_files import read_text
from gradeproof.util.errors import HarnessError, UsageError, reason_for
from gradeproof.util.paths import results_cache
from gradeproof.workers.scheduler import Scheduler


def grade(
    task: str | Path,
    candidate: str | Path,
    *,
    witness: str | Path | None = None,
    compare: bool = False,
    **keywords: Unpack[GradeOptions],
) -> GradeReport:
    """Grade a candidate once for each seed: a folder, or for a function task also a file. The score is their mean.

    Raises UsageError for wrong arguments or an invalid task. If the grader or the machine fails, the score
    is None and `reason` says why. A `witness` is the file that `verify` kept; it is tried too, and changes no score.
    Of a claim, the report says whether it holds. With `compare`, it has how the end state differs from the reference's.
    """
    options = RunOptions.of(GradeOptions, keywords)
    claimed = _read_witness(Path(witness)) if witness else None
    ref = find_task(task, options.rewards)
    require_rewards([ref], options)
    options = Configured(options).for_task(ref)
    with ExitStack() as stack:
        run = None
        try:
            contents = contents_of(ref)
            loaded = load_task(ref)
            if not loaded.facts.reference:
                loaded = with_reference(ref, loaded, Given(read_pins(ref, loaded)), options.reference)
            claim = read_claim(loaded, Path(candidate)) if is_claim(Path(candidate)) else None
            submitted = claim.candidate if claim else loaded.read_candidate(Path(candidate))
            run = stack.enter_context(new_run(options.out))
            prepared = PreparedTask(loaded, contents, options, run, run.claim("tasks", ref.name))
            with Scheduler(options.jobs, options.scheduler) as scheduler:
                trials = Trials(prepared, scheduler, Store(results_cache(), options.progress), Tally())
                report = scheduler.complete(_graded(trials, submitted, str(candidate), claimed, claim, compare))
        except HarnessError as error:
            run = run or stack.enter_context(new_run(options.out))
            report = GradeReport(
                run=str(run.path), task=ref.name, candidate=str(candidate), fault="harness", reason=reason_for(error)
            )
        run.finish(report)
    return report


def grade_children(
    task: str | Path, folder: Path, *, compare: bool, **keywords: Unpack[GradeOptions]
) -> GradeReports | None:
    """Grade each child of a folder in a run of its own. Return None if the folder is itself one candidate."""
    if (
        not folder.is_dir()
        or is_claim(folder)
        or not any(child.is_dir() or child.suffix == ".sh" for child in folder.iterdir())
    ):
        return None
    options = RunOptions.of(GradeOptions, keywords)
    with suppress(HarnessError):  # `grade` reports it.
        loaded = load_task(find_task(task, options.rewards))
        if not any(map(is_claim, folder.iterdir())):
            with suppress(UsageError):
                loaded.read_candidate(folder)
                return None
        children = children_of(folder, loaded)
        unreadable = {name: child for name, child in children.items() if isinstance(child, str)}
        grades = []
        for name in (name for name in children if name not in unreadable):
            keywords["out"] = options.out and Path(options.out, name)
            grades.append(grade(task, folder / name, compare=compare, **keywords))
        if grades or any(map(is_claim, folder.iterdir())):
            return GradeReports(grades=tuple(grades), unreadable=unreadable)
    return None


def _read_witness(path: Path) -> Witness:
    try:
        return Witness(**json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError):
        raise UsageError(f"{path}: is not a witness of version 1; give the witness.json that `verify` kept") from None


async def _graded(
    trials: Trials, candidate: Candidate, label: str, witness: Witness | None, claim: Claim | None, compare: bool
) -> GradeReport:
    prepared = trials.prepared
    jobs = list(prepared.jobs(candidate).values())
    grades = [await future for future in list(map(trials.grade, jobs))]
    trials.forget(job for job in jobs if trials.outcomes[job.folder].timed_out)
    try:
        seen = await trials.call(partial(confirm, candidate, witness)) if witness else None
    except HarnessError as error:
        seen = WitnessResult(holds=False, reason=str(error))
    task, checked, difference, notes = prepared.task, None, None, [note for grade in grades for note in grade.notes]
    can_compare = isinstance(task, Inspectable) and bool(task.facts.reference)
    if claim:
        checked, facts = await examined(trials.call, task, claim, grades)
        difference = facts.difference if can_compare and facts.ending is not None else None
    elif compare and can_compare and grades[0].score is not None:
        try:
            difference = (await observed(trials.call, task, candidate)).difference
        except HarnessError as error:
            notes.append(f"its end state could not be compared: {error}")
    score, dimensions = mean_scores(grades)
    faulty = next((each for each in grades if each.fault), grades[0])
    pairs = list(zip(jobs, grades, strict=True))
    return GradeReport(
        run=str(prepared.run.path),
        task=prepared.facts.name,
        candidate=label,
        environment=prepared.environment,
        score=score,
        resolved=all(each.resolved for each in grades),
        fault=faulty.fault,
        reason=faulty.reason,
        dimensions=dimensions,
        notes=tuple(dict.fromkeys(notes)),
        checks=tuple(CheckResult.of(check, job.seed) for job, each in pairs for check in each.checks),
        trials=tuple(job.result(each, cached=trials.outcomes[job.folder].cached) for job, each in pairs),
        witness=seen,
        failures=tuple(dict.fromkeys(test for grade in grades for test in grade.failures)),
        difference=difference,
        claim=checked,
    )
