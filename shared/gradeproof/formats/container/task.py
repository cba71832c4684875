"""A Harbor task behind the seam."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from gradeproof.formats.container import surveying
from gradeproof.formats.container.config import HarborConfig, resolved
from gradeproof.formats.container.deriving import files_for
from gradeproof.formats.container.layout import Site, Stage, read_tree
from gradeproof.formats.container.oracle import ContainerOracle
from gradeproof.formats.container.reward import grade_of, read_rewards
from gradeproof.formats.container.runner import REWARD_FILES, ContainerTrial, started
from gradeproof.formats.container.tricks import tricks
from gradeproof.formats.contents import CANDIDATES
from gradeproof.images.build import Builder, Recipe
from gradeproof.images.engine import Engine, context_paths
from gradeproof.model.events import Event
from gradeproof.model.grade import Grade
from gradeproof.model.inputs import Inputs
from gradeproof.model.oracle import Oracle
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, Environment, Facts, Image, Say, Setup, Trial, Trick
from gradeproof.util.errors import UsageError
from gradeproof.util.files import Files, real_path


def solution_in(folder: Path) -> Files:
    """A folder like `solution/`. For a task of several steps, it may have one like that in each `steps/NAME/`."""
    files = read_tree(folder)
    if not any(file.path.rpartition("/")[2] == "solve.sh" and file.path.count("/") in (0, 2) for file in files):
        raise UsageError(f"{folder / 'solve.sh'}: is missing; add it")
    return files


@dataclass(frozen=True)
class ContainerTask:
    facts: Facts
    config: HarborConfig
    site: Site
    stages: tuple[Stage, ...]

    @property
    def tests(self) -> Files:
        return tuple(dict.fromkeys(file for stage in self.stages for file in stage.tests))

    def read_candidate(self, path: Path) -> Candidate:
        """An empty folder does nothing."""
        empty = path.is_dir() and not any(path.iterdir())
        return Candidate(real_path(path).name, "submitted", () if empty else solution_in(path))

    def read_reply(self, reply: str) -> Candidate:
        raise UsageError(f"{self.facts.name} is a Harbor task, so a reply cannot answer it; give a folder")

    def build(self, setup: Setup, say: Say, *, afresh: bool = False) -> Image:
        return self._images(setup, say, afresh=afresh)[0]

    def prepare(self, setup: Setup, say: Say) -> Environment:
        sites = [self.site, *(stage.separate for stage in self.stages if stage.separate)]
        for variables in (
            self.config.solution.env,
            *(s.settings.env for s in sites),
            *(s.verifier.env for s in self.stages),
        ):
            resolved(variables, setup.variables)
        image, of_verifiers = self._images(setup, say)
        return Environment(
            sandbox="docker",
            image=image,
            verifier_images=of_verifiers,
            network=setup.network,
            variables=setup.variables,
        )

    def _images(self, setup: Setup, say: Say, *, afresh: bool = False) -> tuple[Image, dict[str, Image]]:
        with Engine() as engine:
            builder = Builder(engine, setup, say)

            def image_of(site: Site, *, again: bool) -> Image:
                made_from = [(each.context, each.dockerfile, each.settings.docker_image) for each in (site, self.site)]
                if made_from[0] == made_from[1] and (published := builder.published()):
                    return published
                if site.dockerfile is None:
                    return builder.existing(str(site.settings.docker_image))
                paths, seconds = context_paths(site.context), site.settings.build_timeout_sec
                recipe = Recipe(self.facts.name, site.context, paths, site.dockerfile, setup.network, seconds)
                return builder.build(recipe, afresh=again)

            image = image_of(self.site, again=afresh)
            return image, {
                s.case: image_of(s.separate, again=afresh and s.tests_in_image) for s in self.stages if s.separate
            }

    def warmed(self) -> AbstractContextManager["ContainerTask"]:
        return nullcontext(self)  # A solution may change anything in its container.

    def realise(self, candidate: Candidate, trial: Trial) -> AbstractContextManager[ContainerTrial]:
        return started(self, candidate, trial)  # Steps take turns with their verifiers, so `grade` runs both.

    def grade(self, submission: ContainerTrial, trial: Trial) -> Grade:
        return submission.grade()

    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        return surveying.survey(self, trial, scratch)

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate:
        files = files_for(script, self.stages, self.facts.reference.files if self.facts.reference else ())
        return Candidate(name, kind, files, state=survey.state if script.solves and not script.before else None)

    def tricks(self, survey: Survey) -> Sequence[Trick]:
        return list(tricks(self.stages, survey, self.facts.prompt))

    def oracle(
        self, trial: Trial, seeds: Sequence[int], survey: Survey | None, *, hurried: bool
    ) -> AbstractContextManager[Oracle]:
        return nullcontext(ContainerOracle(self, trial, survey or Survey()))

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        """The verifier cannot run without its container, so this reads the rewards that it left."""
        left = {(event.item_id, event.value["path"]): event.value["data"] for event in events if event.kind == "effect"}
        reached = [stage for stage in self.stages if any(case == stage.case for case, _ in left)] or [self.stages[0]]
        results = [(read_rewards(*(left.get((stage.case, path)) for path in REWARD_FILES)), "") for stage in reached]
        return grade_of(self.stages, results, self.config.multi_step_reward_strategy)

    def is_of_grader(self, path: str) -> bool:
        parts = path.split("/")
        return parts[0] in ("tests", "task.toml") or (parts[0] == "steps" and parts[2:3] == ["tests"])

    def bears_on_trials(self, path: str) -> bool:
        return path.split("/")[0] not in CANDIDATES

    def also_read(self) -> Inputs:
        return {}  # Its grader runs in a container.
