"""A task that is ready for trials, and the place where its candidates and trials are kept."""

import shlex
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gradeproof.evidence.provenance import provenance
from gradeproof.formats.contents import Contents
from gradeproof.model.evidence import Mode
from gradeproof.model.findings import Code, Witness
from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, Say, Setup, Task
from gradeproof.runs.folder import RunFolder
from gradeproof.runs.options import this_program
from gradeproof.util.files import write_folder, write_whole
from gradeproof.workers.trial import Job


class PreparedTask:
    def __init__(
        self,
        task: Task[Any],
        contents: Contents,
        setup: Setup,
        seeds: Sequence[int],
        run: RunFolder,
        folder: str,
        say: Say,
    ) -> None:
        """The contents were hashed before the task was loaded. The folder is the task's within the run."""
        self.contents, self._folder = contents, folder
        self.task, self.facts, self.setup, self._run = task, task.facts, setup, run
        self.environment = task.prepare(setup, say)
        self.seeds = tuple(dict.fromkeys(seeds or self.facts.seeds)) if self.facts.seeds else (0,)
        self.provenance = provenance(
            self.facts.path,
            self.environment,
            self.facts.configuration,
            of_grader=task.is_of_grader,
            digest=self.facts.digest,
            shared=setup.shared,
            seeds=self.seeds if self.facts.seeds else (),
        )

    def jobs(self, candidate: Candidate) -> list[Job]:
        """One for each seed. The candidate is kept first, so that anyone can run it again."""
        name = candidate.name if candidate.name == candidate.kind else f"{candidate.kind}-{candidate.name}"
        folder = self._run.claim(self._folder, name)
        write_folder(self._run.path / folder / "candidate", candidate.files)
        shared = Job(
            self.task,
            self.environment,
            candidate,
            0,
            self._run.id,
            self._run.path,
            self.provenance,
            self._folder,
            folder,
            f"{folder}/candidate",
        )
        return [replace(shared, seed=seed, folder=f"{folder}/seed-{seed}") for seed in self.seeds]

    def attempts(
        self, seeds: Sequence[int], repetitions: int, mode: Mode, agent_settings: Mapping[str, Any]
    ) -> list[Job]:
        """One for each seed, repeated or not, of a candidate that an agent has yet to make."""
        agent, jobs = Candidate("agent", "submitted", ()), []
        settings = {**self.provenance.configuration, **agent_settings}
        update = {
            "mode": mode,
            "seeds": tuple(dict.fromkeys(seeds)),
            "repetitions": repetitions,
            "configuration": settings,
        }
        shared = (self._run.id, self._run.path, self.provenance.model_copy(update=update), self._folder)
        for seed in seeds:
            folder = self._run.claim(f"{self._folder}/agent", f"seed-{seed}")
            jobs.append(Job(self.task, self.environment, agent, seed, *shared, folder))
        return jobs

    def keep(self, name: str, document: Frozen) -> None:
        write_whole(self._run.path / self._folder / name, document.to_json().encode())

    def reproduce(self, job: Job, witness: Witness | None = None) -> str:
        """The command that grades a kept candidate again. A witness is kept beside it."""
        candidate = (job.run / job.folder).with_name("candidate")
        words = ["grade", str(self.facts.path), str(candidate)]
        if witness:
            write_whole(candidate.with_name("witness.json"), witness.to_json().encode())
            words += ["--witness", str(candidate.with_name("witness.json"))]
        return self._command(words, self.seeds if witness else [job.seed])

    def examine_again(self, code: Code) -> str:
        return self._command(["verify", str(self.facts.path), "--only", code], self.seeds)

    def _command(self, words: list[str], seeds: Sequence[int]) -> str:
        options = [("--seed", str(seed)) for seed in seeds if self.facts.seeds]
        options += [("--sandbox", self.environment.sandbox)]
        options += [("--base-image", f"{old}={new}") for old, new in self.setup.base_images.items()]
        options += [("--network", self.setup.network)] if self.setup.network else []
        options += [("--allow-env", name) for name in self.setup.variables]
        options += [("--image", self.setup.image)] if self.setup.image else []
        return shlex.join([*this_program(), *words, *(word for option in options for word in option), "--no-cache"])


def mean_scores(grades: Sequence[Grade]) -> tuple[float | None, dict[str, float]]:
    """Over seeds: the score, and each dimension's. There is none unless every trial has one."""
    scores = [grade.score for grade in grades if grade.score is not None]
    if not scores or len(scores) < len(grades):
        return None, {}
    names = dict.fromkeys(name for grade in grades for name in grade.dimensions)
    shares = {name: [grade.dimensions[name] for grade in grades if name in grade.dimensions] for name in names}
    return round(statistics.fmean(scores), 12), {name: statistics.fmean(values) for name, values in shares.items()}
