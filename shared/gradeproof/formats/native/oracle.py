"""Screens a native task's mutants and tests them on new inputs, using the grader's `valid` and `judge`."""

import json
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count, islice, zip_longest
from typing import NamedTuple

from gradeproof.code.languages import Source
from gradeproof.evidence.journal.view import Journal
from gradeproof.formats.base import Trial
from gradeproof.formats.native.judging import Judging
from gradeproof.formats.native.program import Program
from gradeproof.formats.native.runner import NativeRunner
from gradeproof.formats.native.session import Session, driven
from gradeproof.formats.native.shapes.rounds import Rounds
from gradeproof.formats.native.values import call_in, decode, encode, format_call
from gradeproof.formats.oracle import UNVIABLE, Input, Refuted, Screened
from gradeproof.model.findings import Witness
from gradeproof.model.grade import Case, Check
from gradeproof.model.limits import TIME_CAPS
from gradeproof.model.task import Candidate
from gradeproof.util.errors import GraderError, HarnessError
from gradeproof.util.text import excerpt, quoted

CLAIM = "On this {}case, judge passes the reference and fails it"
LEAST_SECONDS, TIMES_THE_REFERENCE = 0.5, 3
MORE_SEEDS = 2
MOST_OVERRUNS = 2
STDERR_KEPT = 1900  # characters, a little under the supervisor's limit
OPENINGS = (6, 20)  # A long case is first played for only this many exchanges: its opening.


class Played(NamedTuple):
    checks: list[Check]
    journal: Journal

    @property
    def passed(self) -> bool:
        return all(check.outcome == "pass" for check in self.checks)

    @property
    def overran(self) -> bool:
        return any(start.ending.cap in TIME_CAPS for start in self.journal.starts)


class NativeOracle:
    most_mutants = 1000

    def __init__(self, task: NativeRunner, trial: Trial, seeds: Sequence[int], *, hurried: bool) -> None:
        self._task, self._trial, self._seeds, self._hurried = task, trial, seeds, hurried
        self._grader = grader = task.grader
        self._outputs: dict[Input, list[str]] = {}
        self._kills, self._overruns = Counter[str](), Counter[str]()
        self._seconds: float | None = None
        self._openings: list[tuple[int, set[str]]] = []  # of the first case, with the checks that each settles
        self._forked = hurried and task.can_start_quickly(task.reference)
        files = (file for file in task.reference.files if file.kind != "link" and b"\0" not in file.data)
        self.sources: Sequence[Source] = [
            Source(file.path, file.data.decode("utf-8-sig", errors="replace")) for file in files
        ]
        self.doubt: str | None = None
        self.knows_validity = grader.has_valid
        self.stays_within = True
        # A call is cheap, a start is not, and a traced one even less.
        self.effort = 1200 if grader.calls_a_function else 48 if task.config.policy else 120
        self._cases = [case for seed in seeds for case in grader.cases(seed)[0]] if self.sources else []
        if hurried and self._cases and not self._time_reference():
            self._forked = False
            if not self._time_reference():
                raise HarnessError("the reference failed when it was run again")
        if self._openings:  # Even a piece of so long a case has many starts.
            self.effort = min(self.effort, 72)

    def _time_reference(self) -> bool:
        """Derive the mutants' time limit from a run of the reference. Return False if the reference failed."""
        times: list[float] = []
        talks = 0
        self._openings = []
        with self._started(self._task.reference) as program:
            for case in self._cases:
                began = time.monotonic()
                if not self._play(program, case).passed:
                    return False
                times.append(time.monotonic() - began)
                talks = talks or program.talks
            # In an episode the candidate chooses its pace, so an opening says nothing of how it ends.
            for most in (n for n in OPENINGS if self._task.config.kind == "service" and talks > 2 * n):
                with suppress(GraderError):
                    checks = self._opening(program, most).checks
                    self._openings.append((most, {check.id for check in checks if check.outcome == "pass"}))
        self._seconds = min(program.limits.reply_seconds, max(LEAST_SECONDS, TIMES_THE_REFERENCE * max(times)))
        return True

    def mutant(self, name: str, path: str, text: str) -> Candidate:
        files = tuple(f._replace(data=text.encode()) if f.path == path else f for f in self._task.reference.files)
        return Candidate(name, "mutant", files)

    def screen(self, mutant: Candidate) -> Screened:
        with self._started(mutant) as program:
            try:
                for case, played, settled in self._screenings(program):
                    if played.overran:
                        return Screened("timed out")
                    failed = [check for check in played.checks if check.outcome != "pass"]
                    if failed := [check for check in failed if settled is None or check.id in settled]:
                        if any(check.outcome == "unknown" for check in failed):
                            return Screened("no score")
                        self._kills[case.id] += 1
                        words = [failed[0].detail, *(start.ending.stderr for start in played.journal.starts)]
                        unviable = any(map(UNVIABLE.search, words))
                        return Screened("unviable" if unviable else "caught", tuple(check.id for check in failed))
            except GraderError:
                return Screened("no score")
        return Screened("survived")

    def _screenings(self, program: Program) -> Iterator[tuple[Case, Played, set[str] | None]]:
        """Play the openings, where most mutants fail, and then the cases, those that caught the most mutants first."""
        for most, settled in self._openings:
            with suppress(GraderError):
                played = self._opening(program, most)
                yield self._cases[0], played, settled
        for case in sorted(self._cases, key=lambda case: -self._kills[case.id]):
            yield case, self._play(program, case), None

    def _opening(self, program: Program, talks: int) -> Played:
        seconds = program.seconds
        program.talks = 0
        program.most_talks = talks
        program.seconds = seconds and max(min(seconds, LEAST_SECONDS), seconds / 2)
        try:
            return self._play(program, self._cases[0])
        finally:
            program.seconds, program.most_talks, program.refusal = seconds, None, None

    def recorded(self) -> list[Input]:
        return self._inputs(self._cases)

    def drawn(self, number: int) -> list[Input]:
        if number >= (1 if self._openings else MORE_SEEDS):
            return []
        seed = next(islice((seed for seed in count(1000) if seed not in self._seeds), number, None))
        return self._inputs(self._grader.cases(seed)[0])

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        valid = [each for each in inputs if self._grader.valid(_case(each))]
        for given, played in self._each(self._task.reference, valid) if valid else ():
            if played.passed and played.checks:
                self._outputs[given] = _outputs(given, played.journal)
        return [each for each in inputs if each in self._outputs]

    def errors(self, candidate: Candidate, inputs: Sequence[Input]) -> dict[Input, str]:
        valid = [each for each in inputs if self._grader.valid(_case(each))]
        printed = {}
        for given, played in self._each(candidate, valid) if valid else ():
            parts = [start.ending.stderr for start in played.journal.starts]
            # Only the end of a long output is kept, and a part of it would mislead.
            printed[given] = "" if any(len(part) > STDERR_KEPT for part in parts) else "".join(parts)
        return printed

    def refute(self, mutant: Candidate, inputs: Sequence[Input]) -> Refuted | None:
        if not inputs or self._overruns[mutant.name] >= MOST_OVERRUNS:
            return None
        for given, played in self._each(mutant, inputs):
            if played.overran:
                self._overruns[mutant.name] += 1
                return None
            if failed := next((check for check in played.checks if check.outcome == "fail"), None):
                return Refuted(given, self._witness(given, failed, played.journal))
        return None

    def read(self, witness: Witness) -> Input:
        if self._grader.calls_a_function:
            return Input(witness.case, call_in(witness.data), call=True)
        return Input(witness.case, witness.data)

    def _witness(self, given: Input, failed: Check, journal: Journal) -> Witness:
        pairs = zip_longest(self._outputs[given], _outputs(given, journal), fillvalue="nothing more")
        differing = (pair for pair in pairs if pair[0] != pair[1])
        expected, got = next(differing, (f"{failed.id} to pass", "the same outputs"))
        function = self._task.config.function
        maker, data = ("FunctionTests.case", [given.value]) if given.call else ("Case", given.value)
        # Two witnesses from one case must not share a name.
        case = f"{maker}({f'{given.case}_{zlib.crc32(ascii(data).encode()):08x}'!r}, {data!r})"
        return Witness(
            case=given.case,
            data=encode(given.value) if given.call else given.value,
            claim=CLAIM.format("valid " if self.knows_validity else ""),
            input=f"{function}{format_call(given.value)}" if given.call else quoted(given.value, 1500),
            expected=expected,
            got=got if given.call else f"{got}\nIt fails {failed.id}: {failed.detail}",
            # A `yield` in a function that returns its cases would drop them all.
            paste=f"yield {case}" if self._grader.yields_cases else case,
        )

    def _inputs(self, cases: list[Case]) -> list[Input]:
        if self._grader.calls_a_function:
            return [Input(case.id, decode(call), call=True) for case in cases for call in case.data]
        # The grader may drive each case in a way of its own.
        return [Input(case.id, case.data, target=case.id) for case in cases]

    def _each(self, candidate: Candidate, inputs: Sequence[Input]) -> Iterator[tuple[Input, Played]]:
        """Play each input. Skip any on which the grader itself fails, since it may not be meant for that input."""
        with self._started(candidate) as program:
            for given in inputs:
                program.refusal, program.breaches = None, 0
                with suppress(GraderError):
                    played = self._play(program, _case(given))
                    yield given, played

    @contextmanager
    def _started(self, candidate: Candidate) -> Iterator[Program]:
        # A candidate from outside may be in another language, or slower than the reference and still right.
        is_like_reference = candidate.kind != "submitted"
        with self._task.started(replace(candidate, forked=self._forked and is_like_reference), self._trial) as program:
            if self._hurried:
                program.seconds = self._seconds if is_like_reference else program.seconds
                program.limits = program.limits.model_copy(update={"breaches": 1})
            with suppress(GeneratorExit):  # A search that stops early leaves the sandbox fit for the next.
                yield program

    def _play(self, program: Program, case: Case) -> Played:
        session = Session(program, case.id, [])
        judging = Judging(self._grader, self._task.config)
        judging.add(case, journal := driven(self._grader, case, session))
        self._grader.after_grading(case, session)
        return Played(judging.checks, journal)


def _case(given: Input) -> Case:
    return Case(given.case, [encode(given.value)] if given.call else given.value)


def _outputs(given: Input, journal: Journal) -> list[str]:
    """Describe everything that a candidate produced: its replies, its changed files and how it ended."""
    lines = [line for start in journal.starts for line in start.received]
    if given.call:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            (call,) = json.loads(lines[0])
            return [f"it raised {call['raised']}" if "raised" in call else quoted(decode(call["returned"]), 1500)]
    rounds = Rounds.played(_case(given), journal)
    changed = (e for r in rounds for path, e in sorted(r.after.entries.items()) if e != r.before.entries.get(path))
    endings = (f"it {start.ending.summary}" for start in journal.starts)
    return [*map(excerpt, lines), *(f"{entry.path}: {excerpt(entry.data)}" for entry in changed), *endings]
