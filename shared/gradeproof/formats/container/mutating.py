"""Grades the mutants of the code that a container task's reference leaves, and compares them with it on new inputs."""

import ast
import json
import math
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any

from gradeproof.code.examples import examples_in
from gradeproof.code.languages import Source, language_in
from gradeproof.formats.base import Trial
from gradeproof.formats.container import surveying
from gradeproof.formats.container.calls import Answer, Entry, call, recorded_calls
from gradeproof.formats.container.containers import TaskContainer, opened
from gradeproof.formats.container.deriving import derive
from gradeproof.formats.container.layout import Layout
from gradeproof.formats.container.prefetch import install
from gradeproof.formats.container.runner import started
from gradeproof.formats.oracle import UNVIABLE, Answered, Input, Refuted, Screened
from gradeproof.model.findings import Witness
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, under
from gradeproof.util.text import printable

MOST_FILES = 4
LARGEST_SOURCE = 1 << 20
WHOLE = re.compile(r"-?[0-9]+")
BROKEN = "((( {\n"  # a syntax error in every language
OTHER_ANSWER = "the prompt may allow more than one answer"


def code_among(survey: Survey) -> list[Output]:
    """Return the reference's outputs that are source code, or patches to a text file that it was given."""
    small = [output for output in survey.outputs if len(output.data) < LARGEST_SOURCE and b"\0" not in output.data]
    mutable = [output for output in small if language_in(output.path, output.data.decode(errors="replace"))]
    return mutable + [output for output in small if output.earlier and output not in mutable]


class ContainerOracle:
    """The Oracle of a container task. Its inputs are the tests' calls of the reference's functions or programs."""

    knows_validity = False
    stays_within = True

    def __init__(self, task: Layout, trial: Trial, survey: Survey, stack: ExitStack) -> None:
        self._task, self._trial, self._stack = task, trial, stack
        self._survey = survey
        self._code = {output.path: output for output in code_among(self._survey)[:MOST_FILES]}
        self._seconds: float | None = None
        self._quick = bool(survey.state or survey.warm)
        self._expected: dict[Input, Any] = {}
        self._left: dict[Candidate, dict[str, bytes]] = {}
        self._agrees: dict[Candidate, bool] = {}
        self.doubt: str | None = None

    @cached_property
    def sources(self) -> Sequence[Source]:
        sources = []
        for path, output in self._code.items():
            text = output.data.decode(errors="replace")
            if self._seconds is None and not self._measure(self.mutant("unchanged", path, text)):
                break
            # A script that only made the outputs is not run by the tests, and all its mutants would survive.
            if self.screen(self.mutant("broken", path, BROKEN)).outcome != "survived" or (
                self.screen(self.mutant("empty", path, "")).outcome != "survived"
            ):
                sources.append(
                    Source(path, text, earlier=output.earlier.decode(errors="replace") if output.earlier else None)
                )
        return sources

    @property
    def most_mutants(self) -> int:
        return 24 if self._survey.verifier.is_slow else 60

    @property
    def effort(self) -> int:
        return 60 if any(Entry.of(each.target).kind == "program" for each in self._recorded[:1]) else 600

    def _measure(self, unchanged: Candidate) -> bool:
        for quick in dict.fromkeys((self._quick, False)):
            self._quick = quick
            began = time.monotonic()
            if self.screen(unchanged).outcome == "survived":
                self._seconds = max(1, 3 * (time.monotonic() - began))
                return True
        return False

    def mutant(self, name: str, path: str, text: str) -> Candidate:
        script = Script(solves=True, after=(FileChange(path, text.encode(), round=self._code[path].round),))
        candidate = derive(self._task, name, "mutant", script, self._survey)
        self._left[candidate] = {path: text.encode()}
        return candidate

    def screen(self, mutant: Candidate) -> Screened:
        with started(self._task, replace(mutant, forked=self._quick), self._trial) as runner:
            runner.verifier_seconds = self._seconds
            grade = runner.grade()
        if grade.score is None:
            return Screened("timed out" if grade.cause == "time limit" else "no score")
        if grade.full_marks:
            return Screened("survived")
        unviable = any(UNVIABLE.search(check.detail) for check in grade.failed)
        return Screened("unviable" if unviable else "caught", tuple(check.id for check in grade.failed))

    @cached_property
    def _recorded(self) -> list[Input]:
        calls = recorded_calls(self._task, self._survey, list(self._code.values()), self._trial)
        programs = [arguments for entry, arguments in calls if entry.kind == "program"]
        # Whole numbers on a command line are like a function's arguments. In other text, the inference is often wrong.
        if not all(not stdin and all(map(WHOLE.fullmatch, words)) for *words, stdin in programs):
            self.doubt = self.doubt or "the task does not say which command lines and standard inputs are valid"
        return [self._input(entry, arguments) for entry, arguments in calls]

    def _input(self, entry: Entry, arguments: Any) -> Input:
        return Input(self._task.stages[-1].case, arguments, True, entry.target)

    def recorded(self) -> list[Input]:
        return self._recorded

    def drawn(self, number: int) -> list[Input]:
        """Return the tests' own inputs, on which a lax assertion may let a mutant differ, and the prompt's own."""
        entries = [Entry.of(target) for target in dict.fromkeys(each.target for each in self._recorded)]
        prompt = self._task.facts.prompt
        shown = [self._input(entry, call.arguments) for entry in entries for call in examples_in(prompt, entry.name)]
        return [] if number else [*self._recorded[: self.effort], *shown]

    @cached_property
    def _container(self) -> TaskContainer:
        """A container like the verifier's, in which to call the code of one candidate after another."""
        stage, environment = self._task.stages[-1], self._trial.environment
        image = environment.verifier_images[stage.case] if stage.separate else environment.image
        assert image
        container = self._stack.enter_context(
            opened(stage.separate or self._task.site, image, environment, verifies=False)
        )
        for step in () if stage.separate else self._task.stages:
            install(container, step)
        container.upload([] if stage.tests_in_image else under("tests", stage.tests))
        container.upload([File(each.path.lstrip("/"), each.data) for each in self._survey.outputs])
        return container

    def answers(self, candidate: Candidate | None, inputs: Sequence[Input]) -> list[Answer | None]:
        """Call a candidate's code on each input, or the reference's."""
        if not inputs:
            return []
        code = {path: output.data for path, output in self._code.items()} | (
            self._code_of(candidate) if candidate else {}
        )
        self._container.upload([File(path.lstrip("/"), data, "executable") for path, data in code.items()])
        found: dict[Input, Answer | None] = {}
        for target in dict.fromkeys(each.target for each in inputs):
            own = [each for each in inputs if each.target == target]
            found |= zip(own, call(self._container, Entry.of(target), [each.value for each in own]), strict=True)
        return [found[each] for each in inputs]

    def answered(self, inputs: Sequence[Input]) -> Answered | None:
        entry, answers = Entry.of(inputs[0].target), self.answers(None, inputs)
        pairs = [(given.value, got.value) for given, got in zip(inputs, answers, strict=True) if got and not got.error]
        function = None if entry.kind == "program" else entry.name
        return Answered(entry.path, function, pairs) if len(pairs) == len(inputs) else None

    def _code_of(self, candidate: Candidate) -> dict[str, bytes]:
        if candidate not in self._left:
            left = surveying.left_by(self._task, candidate, list(self._code), self._trial, None)
            self._left[candidate] = {path: data or b"" for path, data in left.items()}
        return self._left[candidate]

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        pairs = zip(inputs, self.answers(None, inputs), strict=True)
        # With None or no output, a reference often says that an input is outside the task.
        good = {
            each: answer.value
            for each, answer in pairs
            if answer and not answer.error and answer.value not in (None, "")
        }
        self._expected |= good
        return list(good)

    def refute(self, mutant: Candidate, inputs: Sequence[Input]) -> Refuted | None:
        for given, answer in zip(inputs, self.answers(mutant, inputs), strict=True):
            if answer and _differs(self._expected[given], answer):
                shown, expected = Entry.of(given.target).shown(given.value), repr(self._expected[given])
                witness = Witness(
                    case=given.case,
                    data={"entry": json.loads(given.target), "arguments": ascii(given.value)},
                    claim="On this input, it differs from the reference",
                    input=printable(shown),
                    expected=printable(expected),
                    got=printable(answer.error or repr(answer.value)),
                    paste=printable(f"{shown} gives {expected}"),
                )
                # Only a failure is wrong whatever the prompt allows. Another value may be another right answer.
                doubt = None if answer.error and self._is_comparable(mutant) else OTHER_ANSWER
                return Refuted(given, witness, bool(answer.error), doubt)
        return None

    def _is_comparable(self, mutant: Candidate) -> bool:
        """Return whether a candidate answers the tests' own inputs as the reference does.

        If not, the tests may be right to accept several answers, and one that differs is not known to be wrong.
        """
        if mutant not in self._agrees:
            inputs = self.accepted(self._recorded[: self.effort])
            pairs = zip(inputs, self.answers(mutant, inputs), strict=True)
            self._agrees[mutant] = not any(answer and _differs(self._expected[each], answer) for each, answer in pairs)
        return self._agrees[mutant]

    def read(self, witness: Witness) -> Input:
        try:
            return self._input(Entry(*witness.data["entry"]), ast.literal_eval(witness.data["arguments"]))
        except (TypeError, KeyError, ValueError, SyntaxError):
            raise UsageError("that witness is not of a container task; give the one that `verify` kept") from None


def _differs(expected: Any, answer: Answer) -> bool:
    return bool(answer.error) or not _is_same(expected, answer.value)


def _is_same(one: Any, other: Any) -> bool:
    """Compare two answers, allowing for rounding and for spacing at the ends of lines."""
    if isinstance(one, float | int) and isinstance(other, float | int) and float in (type(one), type(other)):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-6)
    if isinstance(one, str) and isinstance(other, str):
        return [line.rstrip() for line in one.rstrip().split("\n")] == [
            line.rstrip() for line in other.rstrip().split("\n")
        ]
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return bool(one == other)
