"""The `run` command: an agent attempts tasks, and each attempt is graded."""

import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Unpack, get_args

from gradeproof.agents.command import Agent, Command
from gradeproof.agents.server import Model
from gradeproof.audit.runs.folder import RunFolder, new_run
from gradeproof.audit.runs.options import AttemptOptions, RunOptions
from gradeproof.audit.runs.prepared import PreparedTask
from gradeproof.audit.runs.selection import selected_tasks
from gradeproof.audit.runs.settings import Configured
from gradeproof.evidence.provenance import candidate_digest
from gradeproof.formats.base import has
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.evidence import Mode
from gradeproof.model.grade import Usage
from gradeproof.model.results import AttemptedTask, AttemptResult, RunReport
from gradeproof.model.task import Candidate, TaskRef
from gradeproof.util.errors import GradeproofError, NotRunError, UsageError, reason_for
from gradeproof.util.statistics import mean_interval, share_interval
from gradeproof.workers.attempt import AttemptJob
from gradeproof.workers.pool import Pool, cores


@dataclass
class _Tally:
    """The planned attempts at one task, and their results so far."""

    head: AttemptedTask
    attempts: list[AttemptJob] = field(default_factory=list)
    results: dict[str, AttemptResult] = field(default_factory=dict)

    def result(self) -> AttemptedTask:
        trials = [self.results[each.trial.folder] for each in self.attempts if each.trial.folder in self.results]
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
            # The trials that were not graded may be the hard ones, so the intervals allow for any score of theirs.
            missing = len(trials) - len(scores)
            means = [mean_interval([*scores, *[bound] * missing])[bound] for bound in (0, 1)]
            shares = [share_interval(resolved + bound * missing, len(trials))[bound] for bound in (0, 1)]
            figures |= {"mean_score": round(statistics.fmean(scores), 12), "mean_interval": tuple(means)}
            figures |= {"resolved_share": resolved / len(scores), "resolved_interval": tuple(shares)}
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
    **keywords: Unpack[AttemptOptions],
) -> RunReport:
    """Have a model, or the command `agent`, attempt each task `repeat` times for each seed.

    Without `seeds`, the repeats use consecutive seeds from the task's first. Raises UsageError for wrong arguments.
    """
    options = RunOptions.of(AttemptOptions, keywords)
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
    refs, configured = selected_tasks(paths, options), Configured(options)
    with new_run(options.out) as folder:
        tallies = {ref.path: _plan(ref, who, judge, mode, repeat, configured.for_task(ref), folder) for ref in refs}
        results = {path: tally.result() for path, tally in tallies.items()}
        report = RunReport(
            run=str(folder.path),
            model=model.name if model else None,
            base_url=model.base_url if model else None,
            agent=agent,
            judge_model=judge.name if judge else None,
            tasks=tuple(results.values()),
        )
        attempts = [attempt for tally in tallies.values() for attempt in tally.attempts]
        for number, (attempt, result) in enumerate(_results(attempts, options.jobs or cores()), 1):
            facts = attempt.task.facts
            tallies[facts.path].results[result.folder] = result
            results[facts.path] = tallies[facts.path].result()
            folder.keep_results(report := report.model_copy(update={"tasks": tuple(results.values())}))
            outcome = f"not graded: {result.reason}" if result.score is None else f"{result.score:.2f}"
            options.progress(f"[{number}/{len(attempts)}] {facts.name}, seed {result.seed}: {outcome}")
        folder.finish(report)
    return report


def _plan(
    ref: TaskRef, agent: Agent, judge: Model | None, mode: Mode, repeat: int, options: RunOptions, run: RunFolder
) -> _Tally:
    """Prepare a task, and make a job for each attempt at it."""
    head = AttemptedTask(name=ref.name, path=str(ref.path))
    try:
        contents = contents_of(ref)
        task = load_task(ref)
        if not has(task, "attempt"):
            raise UsageError(f"{ref.path} is a {ref.format} task, and `run` takes native ones; use its own harness")
        prepared = PreparedTask(task, contents, options, run, run.claim("tasks", ref.name))
    except (GradeproofError, OSError) as error:
        return _Tally(head.model_copy(update={"reason": reason_for(error), "invalid": isinstance(error, UsageError)}))
    seeds = list(prepared.seeds) * repeat if options.seeds else [prepared.seeds[0] + n for n in range(repeat)]
    who = (
        asdict(agent) if isinstance(agent, Model) else {"command": agent.words, "sha256": candidate_digest(agent.files)}
    )
    configuration = {**task.facts.configuration, "agent": who, "judge": asdict(judge) if judge else None}
    prepared.provenance = prepared.provenance.model_copy(
        update={
            "mode": mode,
            "seeds": tuple(dict.fromkeys(seeds)),
            "repetitions": repeat,
            "configuration": configuration,
        }
    )
    tally = _Tally(head.model_copy(update={"environment": prepared.environment}))
    for seed in seeds:
        trial = prepared.job(
            Candidate("agent", "submitted", ()), seed, run.claim(f"{prepared.folder}/agent", f"seed-{seed}")
        )
        tally.attempts.append(AttemptJob(task, prepared.environment, seed, trial, agent, judge))
    return tally


def _results(attempts: Sequence[AttemptJob], workers: int) -> Iterator[tuple[AttemptJob, AttemptResult]]:
    """Yield each attempt with its result. Once the server is gone or has refused the key or the model, none begins."""
    waiting, obstacle = deque(attempts), None

    def until_obstacle() -> Iterator[AttemptJob]:
        while waiting and not obstacle:
            yield waiting.popleft()

    with closing(Pool(workers)) as pool:
        for attempt, done in pool.results(until_obstacle()):
            obstacle = obstacle or done.obstacle
            yield attempt, done.result
    for attempt in waiting:
        yield attempt, attempt.failed(NotRunError(obstacle)).result
