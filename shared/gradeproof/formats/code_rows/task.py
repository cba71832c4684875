"""Implements the task interface for one row: runs the row's test on a candidate, and compares mutants on new inputs."""

import pickle
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gradeproof.code.examples import examples_in
from gradeproof.code.languages import Source
from gradeproof.code.replies import candidate_from_file, candidate_from_reply, python_candidate
from gradeproof.formats.base import Trial
from gradeproof.formats.code_rows.program import SECONDS, Code, RowProcess, RunnerDied, runner
from gradeproof.formats.code_rows.reading import Row
from gradeproof.formats.native.values import call_in, decode, encode, format_call, is_plain
from gradeproof.formats.oracle import UNVIABLE, Input, Oracle, Refuted, Screened
from gradeproof.formats.plain_image import PlainImage
from gradeproof.formats.scoring import score_checks
from gradeproof.model.events import Event
from gradeproof.model.findings import Witness
from gradeproof.model.grade import Case, Check, Grade
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, Facts
from gradeproof.sandbox.images.names import OBSERVER
from gradeproof.util.errors import HarnessError, NotRunError, UsageError

MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '(.*?)'")
CHECK = "test/check"
CLAIM = "On this input, which the contract allows, its answer differs from the reference's"
LEAST_SECONDS, TIMES_THE_REFERENCE = 0.03, 8
MOST_OVERRUNS = 6


def load_row(path: Path, row: Row) -> "RowTask":
    code = Code.of(row, path)
    facts = Facts(
        name=row.task_id,
        path=path,
        format="humaneval",
        prompt=row.prompt,
        noops=(python_candidate("noop", "noop", ""),),
        reference=python_candidate("reference", "reference", code.reference),
        # On one seed, a mutant could pass a test that draws its inputs by luck.
        seeds=(0, 1, 2) if "random" in row.test else (),
        configuration={"entry_point": row.entry_point, "seconds": SECONDS},
        candidate_form="completion",
        function=row.entry_point,
    )
    return RowTask(facts, code)


@dataclass(frozen=True)
class RowTask(PlainImage):
    facts: Facts
    code: Code

    def read_candidate(self, path: Path) -> Candidate:
        if not (file := path / "main.py" if path.is_dir() else path).is_file():
            raise UsageError(f"{file} is not a file; give a .py file, a reply, or a folder with a main.py")
        return candidate_from_file(file)

    def read_reply(self, reply: str) -> Candidate:
        return candidate_from_reply(reply)

    def run(self, candidate: Candidate, trial: Trial) -> Grade:
        answer: dict[str, Any] = {"error": candidate.defect}
        if not candidate.defect:
            with runner(self.code, trial) as running:
                answer = running.check(self.code.parts(candidate))
        error = str(answer.get("error"))[:500]
        if MISSING_MODULE.match(error):
            self._require_modules(trial)
        asked = {"op": "check", "entry_point": self.code.row.entry_point}
        seen = {"passed": answer.get("passed") is True, "error": error, "line": answer.get("line")}
        events = [Event("attempt", "test", "test:1", "grader", asked)]
        events.append(Event("effect", "test", "test:1", "supervisor", seen))
        if seen["error"] == "Overrun":
            events.append(Event("decision", "test", "test:1", "supervisor", {"cap": "trial_time"}))
        trial.record(events)
        return self.judge_again(events, None, ())

    def _require_modules(self, trial: Trial) -> None:
        """Raise NotRunError if the reference lacks a module too. Otherwise a failed import is the candidate's fault."""
        with runner(self.code, trial) as running:
            error = str(running.check([self.code.reference]).get("error"))
        if module := MISSING_MODULE.match(error):
            raise NotRunError(
                f"the row needs the module {module[1]}; install it in an image that starts FROM {OBSERVER}, "
                f"and give --base-image {OBSERVER}=IMAGE"
            )

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        seen = next(event.value for event in events if event.kind == "effect")
        problem = f"it exceeded the time limit ({SECONDS} s)" if seen["error"] == "Overrun" else seen["error"]
        lines = dict(enumerate(self.code.test.split("\n"), 1))
        if type(seen["line"]) is int and seen["line"] in lines:
            problem = f"{lines[seen['line']].strip()[:300]}\n{problem}"
        check = Check.unless(None if seen["passed"] else problem, Case("test"), "check", "test")
        return score_checks([check], {"test": 1})

    @contextmanager
    def oracle(self, trial: Trial, seeds: Sequence[int], survey: Survey, *, hurried: bool) -> Iterator[Oracle]:
        with runner(self.code, trial) as running:
            yield RowOracle(self.code, running, hurried=hurried)


class RowOracle:
    effort = 1500
    most_mutants = 1000

    def __init__(self, code: Code, runner: RowProcess, *, hurried: bool) -> None:
        self._code = code
        self._runner = runner
        self._patient = 0 if hurried else SECONDS
        self._numbers: dict[Input, int] = {}
        self._overruns = Counter[str]()
        self.sources: Sequence[Source] = [Source("main.py", code.reference, code.row.prompt.count("\n") + 1)]
        other = code.comparisons.other
        self.doubt = other and f"the test checks a property and not a value ({other})"
        self.knows_validity = not code.no_contract
        self.stays_within = False
        unrecorded = {"passed": True, "calls": []}
        self._baseline: dict[str, Any] = runner.check([code.reference], record=True) if hurried else unrecorded
        if not self._baseline.get("passed"):
            raise HarnessError(f"the reference failed when it was run again: {self._baseline.get('error')}")

    def mutant(self, name: str, path: str, text: str) -> Candidate:
        return python_candidate(name, "mutant", text)

    def screen(self, mutant: Candidate) -> Screened:
        seconds = min(SECONDS, max(LEAST_SECONDS, TIMES_THE_REFERENCE * self._baseline["seconds"]))
        answer = self._runner.check(self._code.parts(mutant), seconds)
        if answer.get("passed"):
            return Screened("survived")
        if (error := str(answer.get("error"))) == "Overrun":
            return Screened("timed out")
        return Screened("unviable") if UNVIABLE.search(error) else Screened("caught", (CHECK,))

    def recorded(self) -> list[Input]:
        calls = {repr(call): decode(call) for call in self._baseline["calls"]}
        return [Input("test", call, call=True) for call in calls.values() if is_plain(call)]

    def drawn(self, number: int) -> list[Input]:
        examples = [] if number else examples_in(self._code.row.prompt, self._code.row.entry_point)
        return [Input("test", each.arguments, call=True) for each in examples]

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        pickled = [pickle.dumps(each.value, 4).decode("latin-1") for each in inputs]
        numbers = self._ask(op="accept", inputs=pickled) or []
        self._numbers |= {each: number for each, number in zip(inputs, numbers, strict=False) if number is not None}
        return [each for each in inputs if each in self._numbers]

    def refute(self, mutant: Candidate, inputs: Sequence[Input]) -> Refuted | None:
        by_number = {self._numbers[each]: each for each in inputs if each in self._numbers}
        if not by_number or self._overruns[mutant.name] >= MOST_OVERRUNS:
            return None
        answer = self._ask(op="refute", parts=self._code.parts(mutant), numbers=list(by_number)) or {}
        self._overruns[mutant.name] += answer.get("overruns", 0)
        if "number" not in answer:
            return None
        given = by_number[answer["number"]]
        if answer["expected"] in ("inf", "-inf", "nan"):  # The reference may have overflowed, so this proves nothing.
            del self._numbers[given]
            return None
        call, expected = format_call(given.value), answer["expected"]
        inexact = any(mark in expected for mark in ".e") and expected.lstrip("-")[:1].isdigit()
        called = self._code.comparisons.name + call
        test = f"abs({called} - {expected}) < 1e-6" if inexact else f"{called} == {expected}"
        witness = Witness(
            case=given.case,
            data=encode(given.value),
            claim=CLAIM if not self._code.no_contract else "On this input its answer differs from the reference's",
            input=self._code.row.entry_point + call,
            expected=expected,
            got=answer.get("got") or f"it raised {answer['raised']}",
            paste=f"assert {test}",
        )
        return Refuted(given, witness, raised="got" not in answer)

    def read(self, witness: Witness) -> Input:
        return Input(witness.case, call_in(witness.data), call=True)

    def _ask(self, **request: Any) -> Any:
        try:
            return self._runner.ask(**request, patient=self._patient)
        except RunnerDied:
            self._numbers.clear()  # They went with the runner.
            return None
