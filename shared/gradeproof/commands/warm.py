"""`WarmGrader`: grades candidates as a library call, fast enough for a training loop."""

import asyncio
import operator
import os
import queue
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal, Self

from gradeproof.audit.runs.options import RunOptions
from gradeproof.formats.base import Task, Trial, has
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.grade import Grade
from gradeproof.model.results import CheckResult, Graded
from gradeproof.model.setup import SandboxChoice
from gradeproof.model.task import Candidate, Environment
from gradeproof.util.errors import NoScoreError, UsageError
from gradeproof.workers.jobs import death_of_worker, graded, no_score
from gradeproof.workers.pool import cores
from gradeproof.workers.worker import Worker, WorkerDied, resources

_held: list[Task] = []  # in the worker: its task


class WarmGrader:
    """Grades candidates on one task, from any number of threads. Each worker reuses one sandbox, cleared each time.

    `if_null` is what the reward becomes when the grader or the machine fails: a number, None, or "raise" for a
    NoScoreError. It has no default, since a silent 0 would teach a model that a right answer was wrong.
    """

    def __init__(
        self,
        task: str | Path,
        *,
        if_null: float | Literal["raise"] | None,
        sandbox: SandboxChoice = "auto",
        base_images: Mapping[str, str] | None = None,
        jobs: int | None = None,
    ) -> None:
        if if_null not in (None, "raise") and not isinstance(if_null, int | float):
            raise UsageError(f'if_null is {if_null!r}; give a number, None or "raise"')
        options = RunOptions(sandbox=sandbox, base_images=base_images or {}, jobs=jobs)
        self._task = load_task(find_task(task))
        self._if_null = if_null
        jobs = jobs or cores()
        self.name, self.prompt = self._task.facts.name, self._task.facts.prompt
        self.environment = self._task.prepare(options)
        self._owner = os.getpid()
        self._idle: queue.SimpleQueue[WarmWorker] = queue.SimpleQueue()
        for _ in range(jobs):
            self._idle.put(WarmWorker(self._task, self.environment))
        self._threads = ThreadPoolExecutor(jobs, "gradeproof")
        self._close = weakref.finalize(self, _close, self._owner, self._idle, jobs)
        self._close.atexit = False  # A worker ends by itself when this process does.

    def grade(self, *, reply: str | None = None, folder: str | Path | None = None, seed: int | None = None) -> Graded:
        """Grade a model's reply to a function task, or a folder. The seed is by default the task's first."""
        if (reply is None) == (folder is None):
            raise UsageError("give either reply= or folder=")
        seed = (*self._task.facts.seeds, 0)[0] if seed is None else operator.index(seed)
        RunOptions(seeds=[seed])  # It raises if the seed is out of range.
        if reply is None:
            candidate = self._task.read_candidate(Path(folder or ""))
        elif has(self._task, "read_reply"):
            candidate = self._task.read_reply(reply)
        else:
            raise UsageError(
                f"{self.name} is a {self._task.facts.format} task, so a reply cannot answer it; give a folder"
            )
        self._require_usable()
        worker = self._idle.get()
        try:
            self._require_usable()
            grade = worker.grade(candidate, seed)
        finally:
            self._idle.put(worker)
        reward = self._if_null if grade.score is None else grade.score
        if reward == "raise":
            raise NoScoreError(f"{self.name}, seed {seed}: there is no score: {grade.reason}")
        return Graded(
            **grade.model_dump(include={"score", "dimensions", "fault", "reason", "notes"}),
            reward=reward,
            resolved=grade.resolved,
            seed=seed,
            checks=tuple(CheckResult.of(check, seed) for check in grade.checks),
        )

    async def agrade(
        self, *, reply: str | None = None, folder: str | Path | None = None, seed: int | None = None
    ) -> Graded:
        """Do the same as `grade`, in a thread. If it is cancelled, a grade that has begun still runs to its end."""
        self._require_usable()
        call = partial(self.grade, reply=reply, folder=folder, seed=seed)
        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    def close(self) -> None:
        """Wait for the grades that are under way, and stop the workers."""
        self._close()
        self._threads.shutdown(wait=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_usable(self) -> None:
        if not self._close.alive:
            raise UsageError("this grader was closed; make another")
        if self._owner != os.getpid():
            raise UsageError("this grader belongs to the process that made it; make another after the fork")


def _close(owner: int, idle: queue.SimpleQueue["WarmWorker"], count: int) -> None:
    if owner == os.getpid():
        workers = [idle.get() for _ in range(count)]
        for worker in workers:
            worker.stop()
            idle.put(worker)  # A thread that waits for one then learns that the grader is closed.


class WarmWorker:
    """Starts a new process whenever the last one has died. Use it from one thread at a time."""

    def __init__(self, task: Task, environment: Environment) -> None:
        self._task = task
        self._environment = environment
        self._worker = Worker()
        self._has_task = False

    def grade(self, candidate: Candidate, seed: int) -> Grade:
        if self._worker.exit_code() is not None:
            self.stop()
            self._worker = Worker()
            self._has_task = False
        task = None if self._has_task else self._task
        self._has_task = True
        try:
            return self._worker.call(partial(_grade, task, candidate, Trial(seed, self._environment)))
        except WorkerDied as died:
            return no_score(death_of_worker(self._task, died.exit_code))

    def stop(self) -> None:
        self._worker.stop()


def _grade(task: Task | None, candidate: Candidate, trial: Trial) -> Grade:
    if task:
        _held.append(resources.enter_context(task.warmed()) if has(task, "warmed") else task)
    return graded(partial(_held[0].run, candidate, trial))
