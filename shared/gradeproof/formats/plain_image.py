"""A base class for tasks that bring no image of their own."""

from collections.abc import Sequence
from pathlib import Path

from gradeproof.formats.base import Trial
from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment, Facts
from gradeproof.sandbox.choice import choose_environment, sandbox_for
from gradeproof.sandbox.images.build import Recipe
from gradeproof.sandbox.images.names import OBSERVER, PLAIN
from gradeproof.sandbox.supervisor import Launch, Ran, Supervisor
from gradeproof.util.files import Files

RECIPE = Recipe(PLAIN, Path(), (), f"FROM {OBSERVER}\n")
LIMITS = Limits()


class PlainImage:
    """Gives a task its `prepare`: trials run on the observer image, which has Python 3 and Node.js."""

    facts: Facts

    def prepare(self, setup: Setup) -> Environment:
        if PlainImage not in setup.shared:
            setup.shared[PlainImage] = choose_environment(RECIPE, setup)
        environment: Environment = setup.shared[PlainImage]
        return environment

    def run_command(
        self, trial: Trial, files: Files, command: Sequence[str], stdin: bytes = b"", limits: Limits = LIMITS
    ) -> Ran:
        """Run a command to its end in a fresh sandbox whose working folder holds `files`, and return its output."""
        with sandbox_for(trial.environment, hidden=[self.facts.path]).open(limits) as channel:
            return Supervisor(channel, limits, files, ()).run(Launch(command), stdin, limits.output_mib << 20)
