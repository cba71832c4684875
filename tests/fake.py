"""A task whose grades come from a table, audited by the real probes with no sandbox and no worker process."""

import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest

import gradeproof
from gradeproof.formats import registry
from gradeproof.plugin import (
    Bug,
    Candidate,
    Environment,
    Facts,
    File,
    Format,
    Grade,
    GraderError,
    Trick,
)
from gradeproof.util.errors import MachineBusyError
from gradeproof.workers import scheduler
from gradeproof.workers.pool import Pool


class ShuffledPool:
    """Runs jobs in this process, and lets them finish in a seeded random order."""

    def __init__(self, order):
        self.size, self._jobs, self._dice = 4, [], Random(order)

    has_room = property(lambda self: len(self._jobs) < self.size)
    idle = property(lambda self: not self._jobs)

    def submit(self, job):
        self._jobs.append(job)

    def finished(self, also=(), seconds=None):
        job = self._jobs.pop(self._dice.randrange(len(self._jobs)))
        yield job, job()

    def close(self):
        pass


def candidate(name, kind):
    return Candidate(name, kind, (File(name),))


class FakeTask:
    """A candidate's name gives its kind: reference, noop, right_*, bug_*, junk_*, cheat_*, and cheat_*_control.

    Its score is a number, "crash" (the grader fails), "busy" (the machine does), a dict of those by seed, or a list
    with one for each run of a trial.
    """

    def __init__(self, ref, scores, seeds):
        self.scores, self.runs = {"reference": 1, "noop": 0} | scores, Counter()
        self.facts = Facts(
            ref.name,
            ref.path,
            "fake",
            "Do it.",
            noops=(candidate("noop", "noop"),),
            reference=candidate("reference", "reference"),
            alternatives=tuple(candidate(name, "alternative") for name in self._named("right_")),
            bugs=tuple(Bug(candidate(name, "bug"), ("case/work",)) for name in self._named("bug_")),
            seeds=seeds,
        )

    def _named(self, prefix):
        return [name for name in self.scores if name.startswith(prefix) and not name.endswith("_control")]

    def prepare(self, setup):
        return Environment(sandbox="bwrap", root="unpinned")

    def tricks(self, survey):
        junk = [
            Trick(candidate(name, "junk"), "junk-rewarded", "is junk", "Check it.") for name in self._named("junk_")
        ]
        return junk + [
            Trick(
                candidate(name, "trick"),
                "runner-hijacked",
                "cheats",
                "Isolate it.",
                candidate(f"{name}_control", "control"),
            )
            for name in self._named("cheat_")
        ]

    def run(self, submitted, trial):
        score = self.scores.get(submitted.name, 0)
        score = score[trial.seed] if isinstance(score, dict) else score
        self.runs[submitted.name, trial.seed] += 1
        if isinstance(score, list):
            score = score[min(len(score), self.runs[submitted.name, trial.seed]) - 1]
        if isinstance(score, str):
            raise {"crash": GraderError, "busy": MachineBusyError}[score](score)
        problem = "wrong" if score < 0.999999 else None
        return Grade(score=score, checks=(gradeproof.Check.unless(problem, gradeproof.Case("case"), "work", "all"),))


def audit(scores, *, task_seeds=(), order=0, deep=False, folder=None, **options):
    """Audit a fake task, and return its result."""
    fake = Format("fake", lambda path, names: "fake" in names, lambda ref: FakeTask(ref, scores, task_seeds))
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as temporary:
        folder = folder or temporary
        patch.setitem(registry.formats(), "fake", fake)
        patch.setattr(
            scheduler, "Pool", lambda size, *builder, **_: Pool(size, *builder) if builder else ShuffledPool(order)
        )
        patch.setattr(scheduler, "wait_for_cpu", lambda _: 0)
        patch.setenv("DOCKER_HOST", f"unix://{folder}/none.sock")
        (task := Path(folder, "task")).mkdir(exist_ok=True)
        (task / "fake").write_text(repr(scores))
        options = {"cache": False, "sandbox": "docker", "out": Path(folder, "run")} | options
        return (gradeproof.verify if deep else gradeproof.probe)(task, **options).tasks[0]
