"""For formats whose tasks bring no image: they all run on the observer's."""

from pathlib import Path

from gradeproof.images.build import Builder, Recipe
from gradeproof.images.engine import Engine
from gradeproof.images.names import OBSERVER, PLAIN
from gradeproof.model.inputs import Inputs
from gradeproof.model.task import Environment, Image, Say, Setup
from gradeproof.sandbox.choice import choose_environment

RECIPE = Recipe(PLAIN, Path(), (), f"FROM {OBSERVER}\n")


class PlainImage:
    def build(self, setup: Setup, say: Say, *, afresh: bool = False) -> Image:
        with Engine() as engine:
            return Builder(engine, setup, say).build(RECIPE)

    def prepare(self, setup: Setup, say: Say) -> Environment:
        if PlainImage not in setup.shared:
            setup.shared[PlainImage] = choose_environment(RECIPE, setup, say)
        environment: Environment = setup.shared[PlainImage]
        return environment

    def bears_on_trials(self, path: str) -> bool:
        return True

    def also_read(self) -> Inputs:
        return {}  # Its grader runs in the sandbox.
