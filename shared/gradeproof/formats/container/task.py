"""Implements the task protocols for a container task."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from gradeproof.code.languages import language_of
from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.formats.base import Trial
from gradeproof.formats.container import inspecting, surveying
from gradeproof.formats.container.back_ends import overlay_lacks
from gradeproof.formats.container.building import ignore_files, images_of
from gradeproof.formats.container.config import resolved
from gradeproof.formats.container.deriving import derive
from gradeproof.formats.container.jobs import rollouts_in
from gradeproof.formats.container.layout import Layout, read_tree
from gradeproof.formats.container.mutating import ContainerOracle, code_among
from gradeproof.formats.container.queries import QueryOracle
from gradeproof.formats.container.reward import grade_of
from gradeproof.formats.container.runner import result_in, started
from gradeproof.formats.container.tracing import trace_of
from gradeproof.formats.container.warming import warm_up
from gradeproof.model.end_state import Inspection
from gradeproof.model.events import Event
from gradeproof.model.grade import Grade
from gradeproof.model.setup import ON_CLUSTER, Setup
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, Environment, Image, Warm
from gradeproof.model.trace import Trace
from gradeproof.util.config_files import read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, real_path

OVERRIDDEN = "task.toml gives its verifier no network, and --network {} overrides that"


def solution_in(folder: Path) -> Files:
    """Read a folder like `solution/`. A task with steps may have one such folder in each `steps/NAME/`."""
    files = read_tree(folder)
    if not any(file.path.rpartition("/")[2] == "solve.sh" and file.path.count("/") in (0, 2) for file in files):
        raise UsageError(f"{folder / 'solve.sh'}: is missing; add it")
    return files


class ContainerTask(Layout):
    def read_candidate(self, path: Path) -> Candidate:
        if path.suffix == ".sh" and path.is_file():
            return Candidate(path.name, "submitted", (File("solve.sh", read_text(path).encode(), "executable"),))
        if path.is_file():
            raise UsageError(f"{path} is not a .sh file; give a script that does the task, or a folder with solve.sh")
        empty = path.is_dir() and not any(path.iterdir())
        return Candidate(real_path(path).name, "submitted", () if empty else solution_in(path))

    def rollouts_in(self, folder: Path) -> Mapping[str, Candidate | str] | None:
        return rollouts_in(folder, self)

    def ignore_files(self, folder: Path) -> Mapping[Path, str]:
        return ignore_files(self, folder)

    def build(self, setup: Setup, *, afresh: bool = False) -> Image:
        return images_of(self, setup, afresh=afresh).agent

    def prepare(self, setup: Setup) -> Environment:
        sites = [self.site, *(stage.separate for stage in self.stages if stage.separate)]
        wanted = [self.config.solution.env, *(s.settings.env for s in sites), *(s.verifier.env for s in self.stages)]
        for variables in wanted:
            resolved(variables, setup.variables)  # Refuse a missing variable before any image is built.
        image, verifiers, prefetch_note, solution_note = images_of(self, setup)
        overridden = OVERRIDDEN.format(setup.network) if setup.network and self._forbids_network() else None
        environment = Environment(
            sandbox="docker",
            image=image,
            verifier_images=verifiers,
            network=setup.network,
            variables=setup.variables,
            reward_key=setup.reward_key,
            prefetch=setup.prefetch if prefetch_note else None,
            solution_prefetch=setup.prefetch if solution_note else None,
            notes=tuple(filter(None, (overridden, prefetch_note, solution_note))),
        )
        if setup.sandbox != "bwrap":
            return environment
        # The tasks of a suite often have the same images and users.
        users = [
            (stage.agent_user, stage.verifier.user, stage.separate and stage.separate.settings) for stage in self.stages
        ]
        key = repr([[each.id for each in environment.images], self.site.settings, users])
        if key not in setup.shared:
            setup.shared[key] = ON_CLUSTER if setup.on_cluster else overlay_lacks(self, environment)
        if problem := setup.shared[key]:
            setup.progress(f"{self.facts.name} runs on Docker: {Redaction(setup.variables).redact(problem)}")
        return environment.model_copy(update={"no_overlay": problem} if problem else {"sandbox": "bwrap"})

    def _forbids_network(self) -> bool:
        """Return whether task.toml denies the network to a container in which a verifier runs."""
        sites = [(stage.separate or self.site).settings for stage in self.stages]
        modes = [*(each.network_mode for each in sites), *(stage.verifier.network_mode for stage in self.stages)]
        return "no-network" in modes or any(each.allow_internet is False for each in sites)

    def overlay_lacks(self, trial: Trial) -> str | None:
        return overlay_lacks(self, trial.environment)

    def run(self, candidate: Candidate, trial: Trial) -> Grade:
        with started(self, candidate, trial) as running:
            return running.grade()

    def run_later(self, candidate: Candidate, days: int, trial: Trial) -> Grade:
        stages = tuple(replace(s, separate=s.separate and replace(s.separate, clock_days=days)) for s in self.stages)
        return replace(self, site=replace(self.site, clock_days=days), stages=stages).run(candidate, trial)

    def can_start_quickly(self, candidate: Candidate) -> bool:
        return candidate.has_shortcuts

    def warm_up(self, trial: Trial, scratch: Path) -> Warm:
        return warm_up(self, trial, scratch)

    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        return surveying.survey(self, trial, scratch)

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None:
        if not all(any(stage.can_read(change.path) for stage in self.stages) for change in script.before):
            return None  # A verifier cannot trust an input that never reaches it.
        return derive(self, name, kind, script, survey)

    def trace(self, candidate: Candidate, trial: Trial) -> Trace:
        return trace_of(self, candidate, trial)

    @contextmanager
    def oracle(self, trial: Trial, seeds: Sequence[int], survey: Survey, *, hurried: bool) -> Iterator[ContainerOracle]:
        with ExitStack() as stack:
            survey = survey if survey.outputs else surveying.survey(self, trial, None)
            is_query = [language_of(output.path, output.data) for output in code_among(survey)] == ["sql"]
            yield (QueryOracle if is_query else ContainerOracle)(self, trial, survey, stack)

    def left_by(
        self, candidate: Candidate, paths: Sequence[str], trial: Trial, seconds: float | None
    ) -> dict[str, bytes | None]:
        return surveying.left_by(self, candidate, paths, trial, seconds)

    def inspect(self, candidate: Candidate, trial: Trial, checks: Sequence[bytes], also: Collection[str]) -> Inspection:
        return inspecting.inspect(self, candidate, trial, checks, also)

    def shell(self, candidate: Candidate, trial: Trial, script: str | None, seconds: float) -> int | None:
        return inspecting.shell(self, candidate, trial, script, seconds)

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        """Read the stored reward files again, since the verifier cannot run without its container."""
        left = {event.item_id: event.value for event in events if event.kind == "effect"}
        results = [result_in(stage, left[stage.case]) for stage in self.stages if stage.case in left]
        results = results or [result_in(self.stages[0], {})]
        return grade_of(self.stages, results, self.config.multi_step_reward_strategy)
