"""`probe`: examines tasks, with the trials of all of them sharing one pool."""

from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from pathlib import Path

from gradeproof.audit.examination import Examination
from gradeproof.audit.options import checked_setup, progress_line, quietly
from gradeproof.audit.pool import Pool, cores
from gradeproof.audit.prepared import PreparedTask
from gradeproof.audit.run_folder import RunFolder
from gradeproof.audit.trial import lost_trial, run_trial
from gradeproof.formats import find_tasks, load_task
from gradeproof.model.errors import GradeproofError, UsageError
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.task import SandboxChoice
from gradeproof.probes import select_probes


def probe(
    *paths: str | Path,
    only: Collection[str] = (),
    seeds: Sequence[int] = (),
    sandbox: SandboxChoice = "auto",
    base_images: Mapping[str, str] | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[str], None] = quietly,
    fork: bool = True,
) -> ProbeReport:
    """Shows whether each task's grader can be trusted.

    Raises UsageError for wrong arguments. A task that is invalid or cannot run gets the verdict `unknown`,
    and the others go on. Without `fork`, each start of a planted bug is a new interpreter too.
    """
    setup, probes = checked_setup(sandbox, base_images, seeds, jobs), select_probes(only)
    folders = list(dict.fromkeys(folder for path in paths for folder in find_tasks(path)))
    if not folders:
        raise UsageError("name at least one task")
    run = RunFolder.create(Path(out) if out else None)
    waiting, planned, numbers = deque(folders), 0, count(1)
    examinations: dict[Path, Examination] = {}
    results: dict[Path, TaskResult] = {}

    def report() -> ProbeReport:
        return ProbeReport(run=str(run.path), tasks=tuple(results[f] for f in folders if f in results))

    with Pool(jobs or cores(), run_trial, lost_trial) as pool:
        while waiting or not pool.idle:
            if waiting and pool.has_room:
                folder = waiting.popleft()
                try:
                    prepared = PreparedTask(load_task(folder), setup, seeds, run, progress)
                    examinations[folder] = Examination(prepared, probes, may_fork=fork)
                    planned += examinations[folder].planned
                    pool.submit(examinations[folder].first_jobs())
                except (GradeproofError, OSError) as error:
                    examinations.pop(folder, None)
                    results[folder] = _unexamined(folder, error)
            else:
                for job, grade in pool.finished():
                    pool.submit(examinations[job.task.facts.path].record(job, grade))
                    progress(progress_line(job, grade, next(numbers), planned))
            for folder in [folder for folder, examination in examinations.items() if examination.done]:
                results[folder] = examinations.pop(folder).result()
                run.keep_results(report())
    run.finish(report())
    return report()


def _unexamined(folder: Path, error: Exception) -> TaskResult:
    invalid = isinstance(error, UsageError)
    return TaskResult(name=folder.name, path=str(folder), verdict="unknown", reason=str(error), invalid=invalid)
