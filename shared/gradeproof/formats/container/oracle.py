"""A Harbor task for the mutants. It has no rule for valid inputs, so there is no search, and a survivor is a lead."""

import time
from collections.abc import Sequence
from dataclasses import replace

from gradeproof.formats.base import Trial
from gradeproof.formats.container.deriving import derive
from gradeproof.formats.container.layout import Layout
from gradeproof.formats.container.runner import started
from gradeproof.formats.oracle import UNVIABLE, Screened, Source
from gradeproof.model.survey import FileChange, Script, Survey
from gradeproof.model.task import Candidate

LEAST_SECONDS, TIMES_THE_REFERENCE = 3, 3
MOST_FILES = 4


class ContainerScreen:
    doubt: str | None = "a Harbor task has no rule for valid inputs"
    most_mutants = 30

    def __init__(self, task: Layout, trial: Trial, survey: Survey) -> None:
        self._task, self._trial, self._survey = task, trial, survey
        self._outputs = {output.path: output for output in survey.outputs if output.path.endswith(".py")}
        self._seconds: float | None = None
        self._quick = bool(survey.state)
        self.sources: Sequence[Source] = []
        for path, output in list(self._outputs.items())[:MOST_FILES]:
            text = output.data.decode(errors="replace")
            if self._seconds is None and not self._times(self.mutant("unchanged", path, text)):
                break
            # A script that only made the outputs is not run by the tests, and all its mutants would survive.
            if self.screen(self.mutant("emptied", path, "")).outcome != "survived":
                self.sources = [*self.sources, Source(path, text)]

    def _times(self, unchanged: Candidate) -> bool:
        for quick in dict.fromkeys((self._quick, False)):
            self._quick, began = quick, time.monotonic()
            if self.screen(unchanged).outcome == "survived":
                self._seconds = max(LEAST_SECONDS, TIMES_THE_REFERENCE * (time.monotonic() - began))
                return True
        return False

    def mutant(self, name: str, path: str, text: str) -> Candidate:
        script = Script(solves=True, after=(FileChange(path, text.encode(), round=self._outputs[path].round),))
        return derive(self._task, name, "mutant", script, self._survey)

    def screen(self, mutant: Candidate) -> Screened:
        with started(self._task, replace(mutant, forked=self._quick), self._trial) as runner:
            runner.verifier_seconds = self._seconds
            grade = runner.grade()
        if grade.score is None:
            return Screened("timed out" if grade.cause == "time limit" else "no score")
        if grade.score == 1:
            return Screened("survived")
        unviable = any(UNVIABLE.search(check.detail) for check in grade.failed)
        return Screened("unviable" if unviable else "caught", tuple(check.id for check in grade.failed))
