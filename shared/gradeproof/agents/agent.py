"""The seam between agents and the tasks that they can attempt."""

from contextlib import AbstractContextManager
from typing import Any, Protocol, runtime_checkable

from gradeproof.agents.command import Command
from gradeproof.agents.server import Model
from gradeproof.model.task import Trial

Agent = Model | Command


@runtime_checkable
class Attemptable(Protocol):
    def attempt(self, agent: Agent, trial: Trial) -> AbstractContextManager[Any]:
        """As `Task.realise`, for a candidate that the agent has yet to make, or to be."""
