"""The verifier of a task that was exported to Harbor. It runs as root in that verifier's container."""

import os
import sys
from functools import partial
from pathlib import Path

from gradeproof.audit.prepared import mean_scores
from gradeproof.formats import load_task
from gradeproof.model.task import Environment
from gradeproof.workers.trial import UnkeptTrial, graded

TESTS, LOGS, PROGRAM = Path("/tests"), Path("/logs/verifier"), Path("/app")
MOST_DETAILS = 20


def main() -> None:
    """Writes the reward only once every process of the candidate's has ended, and none if there is no score."""
    modes = {path: path.stat().st_mode for path in (TESTS, LOGS, PROGRAM, LOGS.with_name("artifacts")) if path.exists()}
    for path in modes:
        os.chmod(path, 0o700)
    PROGRAM.mkdir(exist_ok=True)
    task, environment = load_task(TESTS / "task"), Environment(sandbox="docker", root="in place")
    candidate, grades = task.read_candidate(PROGRAM), []
    for seed in task.facts.seeds:
        trial = UnkeptTrial(seed, environment)
        grades.append(grade := graded(task, partial(task.realise, candidate, trial), trial))
        if grade.score is None:
            sys.exit(f"seed {seed}: no score: {grade.reason}")
        for check in grade.failed[:MOST_DETAILS]:
            print(f"seed {seed}: fail: {check.id}\n{check.detail}")
        print(f"seed {seed}: score {grade.score:g}")
    (LOGS / "reward.txt").write_text(f"{mean_scores(grades)[0]}\n")
    os.chmod(LOGS, modes[LOGS])
