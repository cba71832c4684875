"""`run`: an agent attempts tasks, and each attempt is graded."""

import statistics
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import get_args

from gradeproof.agents.agent import Agent, Attemptable
from gradeproof.agents.command import Command
from gradeproof.agents.server import Model
from gradeproof.audit.prepared import PreparedTask
from gradeproof.evidence.provenance import candidate_digest
from gradeproof.formats import load_task, name_of
from gradeproof.formats.contents import contents_of
from gradeproof.model.attempts import AttemptedTask, AttemptResult, RunReport
from gradeproof.model.axes import Usage
from gradeproof.model.evidence import Mode
from gradeproof.model.grade import Grade
from gradeproof.model.task import SandboxChoice, Say, Setup
from gradeproof.runs.folder import RunFolder
from gradeproof.runs.options import checked_setup, quietly
from gradeproof.runs.selection import selected_tasks
from gradeproof.util.errors import GradeproofError, UsageError
from gradeproof.util.statistics import mean_interval, share_interval
from gradeproof.workers.attempt import Attempt, lost_attempt, not_attempted, run_attempt
from gradeproof.workers.pool import Pool, cores


@dataclass
class _Tally:
    head: AttemptedTask
    attempts: list[Attempt] = field(default_factory=list)
    results: dict[str, AttemptResult] = field(default_factory=dict)

    def result(self) -> AttemptedTask:
        trials = [self.results[each.job.folder] for each in self.attempts if each.job.folder in self.results]
        scores = [trial.score for trial in trials if trial.score is not None]
        resolved, unknown = sum(trial.resolved for trial in trials), Usage.from_provider({})
        figures: dict[str, object] = {
            "planned": len(self.attempts),
            "graded": len(scores),
            "not_graded": len(trials) - len(scores),
            "resolved": resolved,
            "usage": Usage.total(trial.usage or unknown for trial in trials if trial.replies),
            "trials": tuple(trials),
        }
        if scores:
            figures |= {"mean_score": round(statistics.fmean(scores), 12), "mean_interval": mean_interval(scores)}
            figures |= {"resolved_share": resolved / len(scores)}
            figures |= {"resolved_interval": share_interval(resolved, len(scores))}
        return self.head.model_copy(update=figures)


def run(
    *paths: str | Path,
    model: Model | None = None,
    agent: str | None = None,
    agent_folder: str | Path | None = None,
    agent_seconds: float = 600,
    judge: Model | None = None,
    mode: Mode | None = None,
    repeat: int = 1,
    seeds: Sequence[int] = (),
    sandbox: SandboxChoice = "auto",
    base_images: Mapping[str, str] | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[str], None] = quietly,
    image: str | None = None,
) -> RunReport:
    """Has a model, or the command `agent`, attempt each task `repeat` times for each seed.

    With no seeds, each repeat has its own, counting up from the task's first. Raises UsageError for wrong arguments.
    """
    setup = checked_setup(sandbox, base_images, seeds, jobs, image=image)
    who = model or (
        None if agent is None else Command.parse(agent, Path(agent_folder) if agent_folder else None, agent_seconds)
    )
    if who is None or (model and agent is not None):
        raise UsageError("give either --model with --base-url, or --agent")
    if (mode := mode or ("native-api" if model else "offline-fixture")) not in get_args(Mode):
        raise UsageError(f"there is no mode {mode!r}; use one of {', '.join(get_args(Mode))}")
    if repeat < 1:
        raise UsageError("the number of repeats must be 1 or more")
    for each in filter(None, (model, judge)):
        each.check()
    folders = selected_tasks(paths, image=image)
    folder = RunFolder.create(Path(out) if out else None)
    tallies = {task: _plan(task, who, judge, mode, repeat, seeds, setup, folder, progress) for task in folders}
    results = {task: tally.result() for task, tally in tallies.items()}

    def report() -> RunReport:
        return RunReport(
            run=str(folder.path),
            model=model.name if model else None,
            base_url=model.base_url if model else None,
            agent=agent,
            judge_model=judge.name if judge else None,
            tasks=tuple(results.values()),
        )

    attempts = [attempt for tally in tallies.values() for attempt in tally.attempts]
    for number, (attempt, result) in enumerate(_results(attempts, jobs or cores()), 1):
        facts = attempt.job.task.facts
        tallies[facts.path].results[result.folder] = result
        results[facts.path] = tallies[facts.path].result()
        folder.keep_results(report())
        outcome = f"not graded: {result.reason}" if result.score is None else f"{result.score:.2f}"
        progress(f"[{number}/{len(attempts)}] {facts.name}, seed {result.seed}: {outcome}")
    folder.finish(report())
    return report()


def _plan(
    path: Path,
    agent: Agent,
    judge: Model | None,
    mode: Mode,
    repeat: int,
    seeds: Sequence[int],
    setup: Setup,
    run: RunFolder,
    say: Say,
) -> _Tally:
    head = AttemptedTask(name=name_of(path), path=str(path))
    try:
        contents, task = contents_of(path), load_task(path)
        if not isinstance(task, Attemptable):
            raise UsageError(f"{path} is a {task.facts.format} task, and `run` takes native ones; use its own harness")
        prepared = PreparedTask(task, contents, setup, seeds, run, run.claim("tasks", head.name), say)
    except (GradeproofError, OSError) as error:
        return _Tally(head.model_copy(update={"reason": str(error), "invalid": isinstance(error, UsageError)}))
    chosen = [*prepared.seeds] * repeat if seeds else [prepared.seeds[0] + number for number in range(repeat)]
    who = (
        asdict(agent) if isinstance(agent, Model) else {"command": agent.words, "sha256": candidate_digest(agent.files)}
    )
    jobs = prepared.attempts(chosen, repeat, mode, {"agent": who, "judge": asdict(judge) if judge else None})
    attempts = [Attempt(job, agent, judge) for job in jobs]
    return _Tally(head.model_copy(update={"environment": prepared.environment}), attempts)


def _results(attempts: Sequence[Attempt], workers: int) -> Iterator[tuple[Attempt, AttemptResult]]:
    """Once the server has refused the key or the model, or is not there, no more trials begin."""
    waiting, obstacle = deque(attempts), None
    with Pool(workers, run_attempt, lost_attempt) as pool:
        while not pool.idle or (waiting and not obstacle):
            while waiting and not obstacle and pool.has_room:
                pool.submit([waiting.popleft()])
            for attempt, done in pool.finished():
                obstacle = obstacle or done.obstacle
                yield attempt, done.result
    for attempt in waiting:
        yield attempt, not_attempted(attempt, Grade(score=None, fault="not-run", reason=obstacle)).result
