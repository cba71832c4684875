"""A row for the witness search: the test's calls are the seeds, and the contract says what is valid."""

import pickle
from collections import Counter
from collections.abc import Sequence
from typing import Any

from gradeproof.formats.code_rows.program import SECONDS, Code, Lost, RowProcess
from gradeproof.formats.oracle import UNVIABLE, Input, Refuted, Screened, Source
from gradeproof.formats.values import call_in, decode, encode, is_plain, spelt_call
from gradeproof.model.findings import Witness
from gradeproof.model.task import Candidate
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import File

CHECK = "test/check"
CLAIM = "On this input, which the contract allows, its answer differs from the reference's"
LEAST_SECONDS, TIMES_THE_REFERENCE = 0.03, 8
MOST_OVERRUNS = 6


class RowOracle:
    effort, most_mutants = 1500, 1000

    def __init__(self, code: Code, runner: RowProcess, *, hurried: bool) -> None:
        self._code, self._runner, self._patient = code, runner, 0 if hurried else SECONDS
        self._numbers: dict[Input, int] = {}
        self._overruns = Counter[str]()
        self.sources: Sequence[Source] = [Source("main.py", code.reference, code.row.prompt.count("\n") + 1)]
        other = code.comparing.other and f"the test checks a property and not a value ({code.comparing.other})"
        self.doubt = other or code.no_contract
        self._baseline: dict[str, Any] = runner.check([code.reference], record=True) if hurried else {"passed": True}
        if not self._baseline.get("passed"):
            raise HarnessError(f"the reference failed when it was run again: {self._baseline.get('error')}")

    def mutant(self, name: str, path: str, text: str) -> Candidate:
        return Candidate(name, "mutant", (File(path, text.encode(errors="backslashreplace")),))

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
        return []

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        spelt = [pickle.dumps(each.value, 4).decode("latin-1") for each in inputs]
        numbers = self._ask(op="accept", inputs=spelt) or []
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
        call, expected = spelt_call(given.value), answer["expected"]
        inexact = any(mark in expected for mark in ".e") and expected.lstrip("-")[:1].isdigit()
        witness = Witness(
            case=given.case,
            data=encode(given.value),
            claim=CLAIM if not self._code.no_contract else "On this input its answer differs from the reference's",
            input=self._code.row.entry_point + call,
            expected=expected,
            got=answer.get("got") or f"it raised {answer['raised']}",
            paste=f"assert abs(candidate{call} - {expected}) < 1e-6"
            if inexact
            else f"assert candidate{call} == {expected}",
        )
        return Refuted(given, witness, raised="got" not in answer)

    def read(self, witness: Witness) -> Input:
        return Input(witness.case, call_in(witness.data), call=True)

    def _ask(self, **request: Any) -> Any:
        try:
            return self._runner.ask(**request, patient=self._patient)
        except Lost:
            self._numbers.clear()  # They went with the runner.
            return None
