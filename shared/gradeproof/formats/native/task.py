"""Implements the task interface for a native task: the grader drives each case, then judges its journal."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from gradeproof.agents.command import Agent
from gradeproof.code.replies import candidate_from_file, candidate_from_reply
from gradeproof.evidence.journal.view import Journal
from gradeproof.formats.base import Trial
from gradeproof.formats.contents import CANDIDATES
from gradeproof.formats.native import attempts, surveying
from gradeproof.formats.native.deriving import files_for
from gradeproof.formats.native.grader import Grader, cases_in, outside_use
from gradeproof.formats.native.judging import POLICY_CHECK, Judging
from gradeproof.formats.native.oracle import NativeOracle
from gradeproof.formats.native.program import Program
from gradeproof.formats.native.runner import NativeRunner
from gradeproof.formats.native.session import Session, driven
from gradeproof.formats.oracle import Oracle
from gradeproof.model.events import Event
from gradeproof.model.grade import Case, Check, Grade
from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, Environment, Image
from gradeproof.sandbox.choice import choose_environment
from gradeproof.sandbox.images.build import Builder, Recipe
from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.errors import GraderError, UsageError
from gradeproof.util.files import FolderError, read_folder, real_path, walk

# All that the Dockerfile can see. The grader, the solutions and the bugs are not among them.
BUILD_CONTEXT = ("TASK.md", "starter", "environment")
NOT_OF_GRADER = (*BUILD_CONTEXT, "Dockerfile", "RUBRIC.md", "reference", *CANDIDATES)


def is_grader_file(path: str) -> bool:
    return path.split("/")[0] not in NOT_OF_GRADER


class NativeTask(NativeRunner):
    def read_candidate(self, path: Path) -> Candidate:
        limits = self.config.limits
        name = real_path(path).name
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

    def build(self, setup: Setup, *, afresh: bool = False) -> Image:
        with Engine() as engine:
            return Builder(engine, setup).build(self.recipe(), afresh=afresh)

    def prepare(self, setup: Setup) -> Environment:
        return choose_environment(self.recipe(), setup)

    def run(self, candidate: Candidate, trial: Trial) -> Grade:
        with self.started(candidate, trial) as program:
            return self._grade(program, trial)

    def attempt(self, agent: Agent, trial: Trial) -> Grade:
        with attempts.attempt(self, agent, trial) as program:
            return self._grade(program, trial)

    def moved_to(self, folder: Path) -> "NativeTask":
        return replace(self, facts=replace(self.facts, path=folder))

    def outside_use(self) -> str | None:
        return outside_use(self.facts.path)

    def _grade(self, submission: Program, trial: Trial) -> Grade:
        grader = self.grader
        cases, document, planned = _plan(grader, trial.seed)
        judging = Judging(grader, self.config)
        trial.keep_cases(document)
        for case in (case for case in cases if case.id not in submission.left_out):
            events: list[Event] = []
            try:
                session = Session(submission, case.id, events)
                judging.add(case, driven(grader, case, session))
                grader.after_grading(case, session)
            finally:
                trial.record(events)
        due = {check.id for check in planned or () if check.case not in submission.left_out}
        given = {check.id for check in judging.checks if not (self.config.policy and check.name == POLICY_CHECK)}
        if planned is not None and (changed := due ^ given):
            raise GraderError(
                f"the check {min(changed)} is there for some candidates and not for others; "
                "return the same checks whatever the candidate did"
            )
        return judging.grade(submission.left_out)

    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        return surveying.survey(self, trial, whole=scratch is not None)

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None:
        files = files_for(script, self.config, self.reference.files)
        return Candidate(name, kind, files) if files else None

    @contextmanager
    def oracle(self, trial: Trial, seeds: Sequence[int], survey: Survey, *, hurried: bool) -> Iterator[Oracle]:
        with self.warmed() if hurried else nullcontext(self) as task:
            yield NativeOracle(task, trial, seeds, hurried=hurried)

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        judging = Judging(self.grader, self.config)
        for case in (case for case in cases_in(cases or b"") if case.id not in exclusions):
            judging.add(case, Journal(event for event in events if event.item_id == case.id))
        return judging.grade(exclusions)


@functools.lru_cache(maxsize=4)
def _plan(grader: Grader, seed: int) -> tuple[list[Case], bytes, list[Check] | None]:
    """Return a seed's cases, their JSON, and the checks that every candidate must get: those of an absent one."""
    cases, document = grader.cases(seed)
    absent = Program(None, (), Limits(), refusal="there is no candidate")
    try:
        journals = ((case, driven(grader, case, Session(absent, case.id, []))) for case in cases)
        checks = [check for case, journal in journals for check in grader.judge(case, journal)]
    except GraderError:
        checks = None  # The fault is reported for the real candidates that meet it, the no-op among them.
    return cases, document, checks
