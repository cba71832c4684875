"""`grade`: one candidate on one task."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from gradeproof.audit.options import checked_setup, progress_line, quietly
from gradeproof.audit.pool import Pool, cores
from gradeproof.audit.prepared import PreparedTask, mean_scores
from gradeproof.audit.run_folder import RunFolder
from gradeproof.audit.scheduler import Scheduler
from gradeproof.audit.trial import Job, UnkeptTrial, lost_trial, run_trial
from gradeproof.audit.work import ErrandWork
from gradeproof.formats import find_task, load_task, name_of
from gradeproof.formats.reading import read_text
from gradeproof.model.errors import GradeproofError, HarnessError, UsageError
from gradeproof.model.findings import Witness
from gradeproof.model.grade import Grade
from gradeproof.model.results import CheckResult, GradeReport, WitnessResult
from gradeproof.model.task import Candidate, SandboxChoice
from gradeproof.search.hunt import confirm


def grade(
    task: str | Path,
    candidate: str | Path,
    *,
    seeds: Sequence[int] = (),
    sandbox: SandboxChoice = "auto",
    base_images: Mapping[str, str] | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[str], None] = quietly,
    witness: str | Path | None = None,
    network: str | None = None,
    allow_env: Sequence[str] = (),
) -> GradeReport:
    """Grades a candidate once for each seed: a folder, or for a function task also a file. The score is their mean.

    Raises UsageError for wrong arguments or an invalid task. If the grader or the machine fails, the score
    is None and `reason` says why. A `witness` is the file that `verify` kept; it is tried too, and changes no score.
    """
    setup = checked_setup(sandbox, base_images, seeds, jobs, network, allow_env)
    claimed = _read_witness(Path(witness)) if witness else None
    folder, run = find_task(task), None
    try:
        loaded = load_task(folder)
        submitted = loaded.read_candidate(Path(candidate))
        run = RunFolder.create(Path(out) if out else None)
        prepared = PreparedTask(loaded, setup, seeds, run, progress)
    except HarnessError as error:
        run = run or RunFolder.create(Path(out) if out else None)
        report = GradeReport(
            run=str(run.path), task=name_of(folder), candidate=str(candidate), fault="harness", reason=str(error)
        )
    else:
        trials = _run(prepared.jobs(submitted), jobs or cores(), progress)
        report = _report(run, prepared, str(candidate), trials)
        if claimed:
            report = report.model_copy(update={"witness": _tried(prepared, submitted, claimed)})
    run.finish(report)
    return report


def _read_witness(path: Path) -> Witness:
    try:
        return Witness(**json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError):
        raise UsageError(f"{path}: is not a witness of version 1; give the witness.json that `verify` kept") from None


def _tried(prepared: PreparedTask, candidate: Candidate, witness: Witness) -> WitnessResult:
    trial = UnkeptTrial(prepared.seeds[0], prepared.environment)
    with Scheduler(1) as scheduler:
        pending = scheduler.submit(ErrandWork(partial(confirm, candidate, witness), prepared.task, trial), ())
        while not pending.done:
            scheduler.turn()
    result = pending.result()
    return WitnessResult(holds=False, reason=str(result)) if isinstance(result, GradeproofError) else result


def _run(jobs: list[Job], workers: int, progress: Callable[[str], None]) -> list[tuple[Job, Grade]]:
    grades = {}
    with Pool(workers, run_trial, lost_trial) as pool:
        pool.submit(jobs)
        while not pool.idle:
            for job, result in pool.finished():
                grades[job.seed] = result
                progress(progress_line(job, result, len(grades), len(jobs)))
    return [(job, grades[job.seed]) for job in jobs]


def _report(run: RunFolder, prepared: PreparedTask, candidate: str, trials: list[tuple[Job, Grade]]) -> GradeReport:
    grades = [result for _, result in trials]
    score, dimensions = mean_scores(grades)
    faulty = next((result for result in grades if result.fault), grades[0])
    return GradeReport(
        run=str(run.path),
        task=prepared.facts.name,
        candidate=candidate,
        environment=prepared.environment,
        score=score,
        resolved=all(result.resolved for result in grades),
        fault=faulty.fault,
        reason=faulty.reason,
        dimensions=dimensions,
        notes=tuple(dict.fromkeys(note for result in grades for note in result.notes)),
        checks=tuple(CheckResult.of(check, job.seed) for job, result in trials for check in result.checks),
        trials=tuple(job.result(result) for job, result in trials),
    )
