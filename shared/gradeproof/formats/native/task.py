"""A native task behind the seam: record first, judge afterwards."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gradeproof.agents.agent import Agent
from gradeproof.formats.contents import CANDIDATES
from gradeproof.formats.function_tricks import function_tricks
from gradeproof.formats.native import attempts, surveying
from gradeproof.formats.native.config import TaskConfig, command_of, forkable_script, rooted
from gradeproof.formats.native.deriving import files_for
from gradeproof.formats.native.grader import Grader, cases_in, load_grader
from gradeproof.formats.native.judging import POLICY_CHECK, Judging
from gradeproof.formats.native.oracle import NativeOracle
from gradeproof.formats.native.program import Program
from gradeproof.formats.native.session import Session, driven
from gradeproof.formats.native.tricks import program_tricks
from gradeproof.formats.native.watching import UNHASHED, inputs_of
from gradeproof.formats.replies import candidate_from_file, candidate_from_reply
from gradeproof.images.build import Builder, Recipe
from gradeproof.images.engine import Engine
from gradeproof.journal.view import Journal
from gradeproof.model.events import Event
from gradeproof.model.grade import Case, Check, Grade
from gradeproof.model.inputs import Inputs
from gradeproof.model.limits import Limits
from gradeproof.model.oracle import Oracle
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, Environment, Facts, Image, Say, Setup, Trial, Trick
from gradeproof.observation.recorder import Recorder
from gradeproof.sandbox.choice import choose_environment, sandbox_for
from gradeproof.sandbox.keeper import Keeper
from gradeproof.sandbox.protocol import CANDIDATE, WORKSPACE
from gradeproof.sandbox.supervisor import Supervisor
from gradeproof.util.errors import GraderError, NotRunError, UsageError
from gradeproof.util.files import Files, FolderError, read_folder, real_path, walk

# All that the Dockerfile can see. The grader, the solutions and the bugs are not among them.
BUILD_CONTEXT = ("TASK.md", "starter", "environment")
NOT_OF_GRADER = (*BUILD_CONTEXT, "Dockerfile", "RUBRIC.md", "reference", *CANDIDATES)


@dataclass(frozen=True)
class NativeTask:
    facts: Facts
    config: TaskConfig
    dockerfile: str
    keeper: Keeper | None = None

    @property
    def reference(self) -> Candidate:
        assert self.facts.reference is not None
        return self.facts.reference

    def read_candidate(self, path: Path) -> Candidate:
        limits, name = self.config.limits, real_path(path).name
        if self.config.function and path.is_file():
            return candidate_from_file(path)
        if not path.is_dir():
            files_too = ", a .py file or a reply" if self.config.function else ""
            raise UsageError(f"{path} is not a folder; give the folder that holds the program{files_too}")
        try:
            files = read_folder(path, most_mib=limits.candidate_mib, most_files=limits.candidate_files)
        except FolderError as error:
            return Candidate(name, "submitted", (), defect=str(error))
        return Candidate(name, "submitted", files)

    def read_reply(self, reply: str) -> Candidate:
        if not self.config.function:
            raise UsageError(f"{self.facts.name} is not a function task, so a reply cannot answer it; give a folder")
        return candidate_from_reply(reply)

    def recipe(self) -> Recipe:
        folder = self.facts.path
        paths = sorted(path for path in walk(folder) if path.split("/")[0] in BUILD_CONTEXT)
        return Recipe(self.facts.name, folder, paths, self.dockerfile)

    def build(self, setup: Setup, say: Say, *, afresh: bool = False) -> Image:
        with Engine() as engine:
            return Builder(engine, setup, say).build(self.recipe(), afresh=afresh)

    def prepare(self, setup: Setup, say: Say) -> Environment:
        return choose_environment(self.recipe(), setup, say)

    @contextmanager
    def warmed(self) -> Iterator["NativeTask"]:
        with Keeper() as keeper:
            yield replace(self, keeper=keeper)

    @contextmanager
    def realise(self, candidate: Candidate, trial: Trial) -> Iterator[Program]:
        limits, defect, command = self.config.limits, candidate.defect, self.config.command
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

    def attempt(self, agent: Agent, trial: Trial) -> AbstractContextManager[Program]:
        return attempts.attempt(self, agent, trial)

    def grade(self, submission: Program, trial: Trial) -> Grade:
        grader = load_grader(self.facts.path, self.config.grader_seconds)
        plan, judging = _plan(grader, trial.seed), Judging(grader, self.config)
        trial.keep_cases(plan.document)
        for case in (case for case in plan.cases if case.id not in submission.left_out):
            events: list[Event] = []
            try:
                session = Session(submission, case.id, events)
                judging.add(case, driven(grader, case, session))
                grader.after_grading(case, session)
            finally:
                trial.record(events)
        due = {check.id for check in plan.checks or () if check.case not in submission.left_out}
        given = {check.id for check in judging.checks if not (self.config.policy and check.name == POLICY_CHECK)}
        if plan.checks is not None and (changed := due ^ given):
            raise GraderError(
                f"the check {min(changed)} is there for some candidates and not for others; "
                "give the same checks whatever the candidate did"
            )
        return judging.grade(submission.left_out)

    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        return surveying.survey(self, trial, whole=scratch is not None)

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None:
        files = files_for(script, self.config, self.reference.files)
        return Candidate(name, kind, files) if files else None

    def tricks(self, survey: Survey) -> Sequence[Trick]:
        if self.config.function:
            return function_tricks(self.config.function, self.facts.prompt)
        return program_tricks(
            self.facts.prompt, self.facts.path / "grader.py", in_workspace=self.config.kind == "workspace"
        )

    @contextmanager
    def oracle(self, trial: Trial, seeds: Sequence[int], survey: Survey | None, *, hurried: bool) -> Iterator[Oracle]:
        with self.warmed() if hurried else nullcontext(self) as task:
            yield NativeOracle(task, trial, seeds, hurried=hurried)

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        judging = Judging(load_grader(self.facts.path, self.config.grader_seconds), self.config)
        for case in (case for case in cases_in(cases or b"") if case.id not in exclusions):
            judging.add(case, Journal(event for event in events if event.item_id == case.id))
        return judging.grade(exclusions)

    def is_of_grader(self, path: str) -> bool:
        return path.split("/")[0] not in NOT_OF_GRADER

    def bears_on_trials(self, path: str) -> bool:
        return path.split("/")[0] not in UNHASHED

    def also_read(self) -> Inputs:
        return inputs_of(self.facts.path)


class _Plan(NamedTuple):
    cases: list[Case]
    document: bytes
    checks: list[Check] | None


@functools.lru_cache(maxsize=4)
def _plan(grader: Grader, seed: int) -> _Plan:
    """The checks that every candidate must get are those of one that never starts."""
    cases, document = grader.cases(seed)
    absent = Program(None, (), Limits(), refusal="there is no candidate")
    try:
        journals = ((case, driven(grader, case, Session(absent, case.id, []))) for case in cases)
        checks = [check for case, journal in journals for check in grader.judge(case, journal)]
    except GraderError:
        checks = None  # The fault is reported for the real candidates that meet it, the no-op among them.
    return _Plan(cases, document, checks)
