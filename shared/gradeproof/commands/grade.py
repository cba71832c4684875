"""The `grade` command: grades one candidate on one task."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Unpack

from gradeproof.audit.runs.folder import new_run
from gradeproof.audit.runs.options import GradeOptions, RunOptions
from gradeproof.audit.runs.prepared import PreparedTask
from gradeproof.audit.runs.selection import require_rewards
from gradeproof.audit.runs.settings import Configured
from gradeproof.audit.tally import Tally
from gradeproof.audit.trials import Trials
from gradeproof.cache.store import Store
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.findings import Witness
from gradeproof.model.grade import mean_scores
from gradeproof.model.results import CheckResult, GradeReport, WitnessResult
from gradeproof.model.task import Candidate
from gradeproof.probes.blind_spots.jobs import confirm
from gradeproof.util.config_files import read_text
from gradeproof.util.errors import HarnessError, UsageError, reason_for
from gradeproof.util.paths import results_cache
from gradeproof.workers.scheduler import Scheduler


def grade(
    task: str | Path, candidate: str | Path, *, witness: str | Path | None = None, **keywords: Unpack[GradeOptions]
) -> GradeReport:
    """Grade a candidate once for each seed: a folder, or for a function task also a file. The score is their mean.

    Raises UsageError for wrong arguments or an invalid task. If the grader or the machine fails, the score
    is None and `reason` says why. A `witness` is the file that `verify` kept; it is tried too, and changes no score.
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
            submitted = loaded.read_candidate(Path(candidate))
            run = stack.enter_context(new_run(options.out))
            prepared = PreparedTask(loaded, contents, options, run, run.claim("tasks", ref.name))
            with Scheduler(options.jobs, options.scheduler) as scheduler:
                trials = Trials(prepared, scheduler, Store(results_cache(), options.progress), Tally())
                report = scheduler.complete(_graded(trials, submitted, str(candidate), claimed))
        except HarnessError as error:
            run = run or stack.enter_context(new_run(options.out))
            report = GradeReport(
                run=str(run.path), task=ref.name, candidate=str(candidate), fault="harness", reason=reason_for(error)
            )
        run.finish(report)
    return report


def _read_witness(path: Path) -> Witness:
    try:
        return Witness(**json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError):
        raise UsageError(f"{path}: is not a witness of version 1; give the witness.json that `verify` kept") from None


async def _graded(trials: Trials, candidate: Candidate, label: str, witness: Witness | None) -> GradeReport:
    prepared = trials.prepared
    jobs = list(prepared.jobs(candidate).values())
    grades = [await future for future in list(map(trials.grade, jobs))]
    trials.forget(job for job in jobs if trials.outcomes[job.folder].timed_out)
    try:
        seen = await trials.call(partial(confirm, candidate, witness)) if witness else None
    except HarnessError as error:
        seen = WitnessResult(holds=False, reason=str(error))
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
        notes=tuple(dict.fromkeys(note for each in grades for note in each.notes)),
        checks=tuple(CheckResult.of(check, job.seed) for job, each in pairs for check in each.checks),
        trials=tuple(job.result(each, cached=trials.outcomes[job.folder].cached) for job, each in pairs),
        witness=seen,
    )
