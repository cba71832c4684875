"""A loaded task with its images built, which turns candidates into trial jobs within a run folder."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gradeproof.audit.runs.folder import RunFolder
from gradeproof.audit.runs.options import RunOptions
from gradeproof.evidence.provenance import provenance
from gradeproof.formats.base import Task
from gradeproof.formats.contents import Contents
from gradeproof.model.task import Candidate, Environment
from gradeproof.util.files import write_folder
from gradeproof.util.paths import this_program
from gradeproof.workers.builds import prepare
from gradeproof.workers.jobs import TrialJob


class PreparedTask:
    def __init__(
        self,
        task: Task,
        contents: Contents,
        options: RunOptions,
        run: RunFolder,
        folder: str,
        environment: Environment | None = None,
    ) -> None:
        """Prepare the task, unless that gave `environment` already.

        `contents` was hashed before the task was loaded, and `folder` is its folder within the run.
        """
        self.task = task
        self.facts = facts = task.facts
        self.contents = contents
        self.options = options
        self.run = run
        self.folder = folder
        self.environment = environment or prepare(task, options)
        self.named_seeds = tuple(dict.fromkeys(options.seeds or facts.seeds)) if facts.seeds else ()
        self.seeds = self.named_seeds or (0,)  # A grader that takes no seed still gets one trial.
        shared = provenance(facts.path, self.environment, options, facts.configuration, contents.sha256())
        own = {"seeds": self.named_seeds, "grader_sha256": contents.sha256(facts.is_grader_file)}
        self.provenance = shared.model_copy(update=own)
        self._copies: dict[object, Path] = {}

    def jobs(self, candidate: Candidate) -> dict[int, TrialJob]:
        """Store a candidate in the run, so that anyone can grade it again, and return its trial job for each seed."""
        name = candidate.name if candidate.name == candidate.kind else f"{candidate.kind}-{candidate.name}"
        folder = self.run.claim(self.folder, name)
        write_folder(self.run.path / folder / "candidate", candidate.files, self._copies)
        return {seed: self.job(candidate, seed, f"{folder}/seed-{seed}", f"{folder}/candidate") for seed in self.seeds}

    def job(self, candidate: Candidate, seed: int, folder: str, candidate_folder: str | None = None) -> TrialJob:
        where = (self.run.id, self.run.path, self.folder, folder, candidate_folder)
        return TrialJob(self.task, self.environment, seed, candidate, self.provenance, *where)

    def command(self, name: str, arguments: Sequence[str], seeds: Sequence[int]) -> str:
        """Return a command line that runs a command on this task with this run's options, bypassing the cache."""
        sandbox, key, seeds = self.environment.sandbox, self.environment.reward_key, seeds if self.named_seeds else ()
        options = replace(self.options, seeds=seeds, sandbox=sandbox, reward_key=key, config=None)
        words = [*options.flags(), *(["--image", options.image] if options.image else [])]
        if python := self.environment.python:
            words += options.rewards._replace(python=python.executable).flags()
        return shlex.join([*this_program(), name, str(self.facts.path), *arguments, *words, "--no-cache"])
