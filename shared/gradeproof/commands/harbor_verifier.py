"""The verifier of a task that was exported to Harbor. It runs as root in that verifier's container."""

import os
import sys
from functools import partial
from pathlib import Path

from gradeproof.formats.base import Trial
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.grade import mean_scores
from gradeproof.model.task import Environment
from gradeproof.workers.jobs import graded

TESTS, LOGS, PROGRAM = Path("/tests"), Path("/logs/verifier"), Path("/app")
MOST_DETAILS = 20


def main() -> None:
    """Grade /app, and write the reward once all the candidate's processes have ended. With no score, write none."""
    modes = {path: path.stat().st_mode for path in (TESTS, LOGS, PROGRAM, LOGS.with_name("artifacts")) if path.exists()}
    for path in modes:
        os.chmod(path, 0o700)
    PROGRAM.mkdir(exist_ok=True)
    task = load_task(find_task(TESTS / "task"))
    environment = Environment(sandbox="docker", root="in place")
    candidate = task.read_candidate(PROGRAM)
    grades = []
    for seed in task.facts.seeds:
        grades.append(grade := graded(partial(task.run, candidate, Trial(seed, environment))))
        if grade.score is None:
            sys.exit(f"seed {seed}: no score: {grade.reason}")
        for check in grade.failed[:MOST_DETAILS]:
            print(f"seed {seed}: fail: {check.id}\n{check.detail}")
        print(f"seed {seed}: score {grade.score:g}")
    (LOGS / "reward.txt").write_text(f"{mean_scores(grades)[0]}\n")
    os.chmod(LOGS, modes[LOGS])
