"""The kinds of agent that can attempt a task: a model behind a server, or the user's own program."""

from gradeproof.agents.command import Command
from gradeproof.agents.server import Model

Agent = Model | Command
