"""`grade`: one candidate on one task."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from gradeproof.audit.prepared import PreparedTask, mean_scores
from gradeproof.audit.trials import Trials
from gradeproof.cache.store import Store
from gradeproof.formats import find_task, load_task, name_of
from gradeproof.formats.contents import contents_of
from gradeproof.model.findings import Witness
from gradeproof.model.results import CheckResult, GradeReport, WitnessResult
from gradeproof.model.task import SandboxChoice
from gradeproof.runs.folder import RunFolder
from gradeproof.runs.options import checked_setup, quietly
from gradeproof.search.witness import confirm
from gradeproof.util import paths
from gradeproof.util.config_files import read_text
from gradeproof.util.errors import GradeproofError, HarnessError, UsageError
from gradeproof.workers.jobs import TrialWork
from gradeproof.workers.scheduler import Scheduler
from gradeproof.workers.trial import Job, Tried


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
    cache: bool = True,
    image: str | None = None,
    scheduler: str | None = None,
) -> GradeReport:
    """Grades a candidate once for each seed: a folder, or for a function task also a file. The score is their mean.

    Raises UsageError for wrong arguments or an invalid task. If the grader or the machine fails, the score
    is None and `reason` says why. A `witness` is the file that `verify` kept; it is tried too, and changes no score.
    """
    setup = checked_setup(sandbox, base_images, seeds, jobs, network, allow_env, image)
    claimed = _read_witness(Path(witness)) if witness else None
    folder, run = find_task(task), None
    try:
        contents, loaded = contents_of(folder), load_task(folder)
        submitted = loaded.read_candidate(Path(candidate))
        run = RunFolder.create(Path(out) if out else None)
        prepared = PreparedTask(loaded, contents, setup, seeds, run, run.claim("tasks", name_of(folder)), progress)
        workers = Scheduler(jobs, scheduler)
    except HarnessError as error:
        run = run or RunFolder.create(Path(out) if out else None)
        report = GradeReport(
            run=str(run.path), task=name_of(folder), candidate=str(candidate), fault="harness", reason=str(error)
        )
    else:
        with workers:
            trials = Trials(prepared, workers, Store(paths.results_cache(), progress), reuse=cache, rank=0)
            done, planned = count(1), prepared.jobs(submitted)

            async def tried(job: Job) -> tuple[Job, Tried]:
                await trials.grade(TrialWork(job))
                if (result := trials.tried[job.folder]).ran_out_of_time:
                    trials.forget([job])
                progress(result.progress(job, next(done), len(planned)))
                return job, result

            report = _report(run, prepared, str(candidate), workers.complete(workers.together(map(tried, planned))))
            if claimed:
                seen = workers.complete(trials.errand(partial(confirm, submitted, claimed)))
                seen = WitnessResult(holds=False, reason=str(seen)) if isinstance(seen, GradeproofError) else seen
                report = report.model_copy(update={"witness": seen})
    run.finish(report)
    return report


def _read_witness(path: Path) -> Witness:
    try:
        return Witness(**json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError):
        raise UsageError(f"{path}: is not a witness of version 1; give the witness.json that `verify` kept") from None


def _report(run: RunFolder, prepared: PreparedTask, candidate: str, trials: list[tuple[Job, Tried]]) -> GradeReport:
    grades = [tried.grade for _, tried in trials]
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
        checks=tuple(CheckResult.of(check, job.seed) for job, tried in trials for check in tried.grade.checks),
        trials=tuple(job.result(tried.grade, cached=tried.cached) for job, tried in trials),
    )
