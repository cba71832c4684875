"""Starts a native task's candidates in sandboxes."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from gradeproof.evidence.observation.recorder import Recorder
from gradeproof.formats.base import Trial
from gradeproof.formats.native.config import TaskConfig, command_of, forkable_script, rooted
from gradeproof.formats.native.grader import Grader, load_grader
from gradeproof.formats.native.program import Program
from gradeproof.model.limits import Limits
from gradeproof.model.task import Candidate, Facts
from gradeproof.sandbox.choice import sandbox_for
from gradeproof.sandbox.protocol import CANDIDATE, WORKSPACE
from gradeproof.sandbox.supervisor import Keeper, Supervisor
from gradeproof.util.errors import NotRunError, UsageError
from gradeproof.util.files import Files


@dataclass(frozen=True)
class NativeRunner:
    """The part of a native task that runs candidates. Grading, surveying and searching all build on it."""

    facts: Facts
    config: TaskConfig
    dockerfile: str
    keeper: Keeper | None = None

    @property
    def reference(self) -> Candidate:
        assert self.facts.reference is not None
        return self.facts.reference

    @property
    def grader(self) -> Grader:
        return load_grader(self.facts.path, self.config.grader_seconds)

    def can_start_quickly(self, candidate: Candidate) -> bool:
        files = candidate.files
        return not self.config.function and bool(forkable_script(files, command_of(files, self.config.command)))

    @contextmanager
    def warmed(self) -> Iterator[Self]:
        with Keeper() as keeper:
            yield replace(self, keeper=keeper)

    @contextmanager
    def started(self, candidate: Candidate, trial: Trial) -> Iterator[Program]:
        """Put a candidate in a sandbox, and yield the Program that the grader's cases start."""
        limits = self.config.limits
        defect = candidate.defect
        command = self.config.command
        try:
            command = command if self.config.function else command_of(candidate.files, command)
        except UsageError as error:
            defect = str(error)
        if defect:
            yield Program(None, command, limits, refusal=defect)
            return
        make = functools.partial(self.sandbox, trial, limits, candidate.files, self.config.interpreters)
        with self.keeper.lend(candidate.files, make) if self.keeper else make() as supervisor:
            # Only for the interpreters that the task promises: naming another is the candidate's own fault.
            if (interpreter := command[0].rpartition("/")[2]) in supervisor.missing_interpreters:
                if trial.environment.image:
                    raise NotRunError(f"the image has no {interpreter}; install it in the task's Dockerfile")
                raise NotRunError(f"this machine has no {interpreter}; run `gradeproof doctor --fix`, or start Docker")
            if candidate.forked and (script := forkable_script(candidate.files, command)):
                supervisor.fork_for(script)
            folder = CANDIDATE if self.config.working_folder == "candidate" else WORKSPACE
            yield Program(supervisor, rooted(command, candidate.files, self.config), limits, self.facts.prompt, folder)

    @contextmanager
    def sandbox(
        self, trial: Trial, limits: Limits, files: Files, programs: Sequence[str], *, observed: bool = True
    ) -> Iterator[Supervisor]:
        recorder = Recorder(self.config.policy) if observed and self.config.policy else None
        with sandbox_for(trial.environment, hidden=[self.facts.path]).open(limits, observed=bool(recorder)) as channel:
            yield Supervisor(channel, limits, files, programs, recorder)
