"""Grades again on Docker each candidate that a run graded in the overlay runner, and lists those that differ.

python -m bench.back_ends RUN...
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.measuring import say
from gradeproof.formats.base import Trial
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.results import TaskResult
from gradeproof.model.task import Environment
from gradeproof.workers.jobs import graded
from gradeproof.workers.pool import cores


def _on_docker(path: str, environment: Environment, candidate: Path) -> float | None:
    task = load_task(find_task(path))
    trial = Trial(0, environment.model_copy(update={"sandbox": "docker"}))
    return graded(lambda: task.run(task.read_candidate(candidate), trial)).score


def compare(run: Path, result: TaskResult, pool: ProcessPoolExecutor) -> tuple[int, int]:
    """Return how many of a task's candidates were compared, and how many of those differ."""
    assert result.environment
    pending, warm = [], 0
    for row in result.candidates:
        for trial in row.trials:
            if json.loads((run / trial.folder / "manifest.json").read_bytes())["sandbox"] == "bwrap":
                warm += bool(trial.forked and result.environment.warm_verifier)
                candidate = (run / trial.folder).with_name("candidate")
                pending.append(
                    (row.name, trial.score, pool.submit(_on_docker, result.path, result.environment, candidate))
                )
    different = [(name, score, other.result()) for name, score, other in pending if other.result() != score]
    for name, overlay, docker in different:
        say(f"{result.name}, {name}: overlay {overlay}, Docker {docker}  DIFFERENT")
    fallback = result.environment.no_overlay or result.environment.no_warm_verifier
    say(f"{result.name}: {len(pending)} candidates, {warm} of them warm" + f"; cold, as {fallback}" * bool(fallback))
    return len(pending), len(different)


def main(runs: list[Path]) -> None:
    counts = []
    with ProcessPoolExecutor(2 * cores()) as pool:  # A trial on Docker waits for half of its time.
        for run in runs:
            results = map(TaskResult.model_validate, json.loads((run / "results.json").read_bytes())["tasks"])
            counts += [compare(run, result, pool) for result in results if result.environment]
    compared, different = map(sum, zip(*counts, strict=True))
    say(f"{compared} candidates of {sum(count > 0 for count, _ in counts)} tasks; {different} differ")
    sys.exit(different > 0)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
