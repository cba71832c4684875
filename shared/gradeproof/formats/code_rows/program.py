"""Turns a row into the code that its sandbox runs, and sends requests to the runner in that sandbox."""

import ast
import json
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from gradeproof.formats.base import Trial
from gradeproof.formats.code_rows.assertions import Comparisons, comparisons_in
from gradeproof.formats.code_rows.reading import Row
from gradeproof.model.limits import Limits
from gradeproof.model.task import Candidate
from gradeproof.sandbox.choice import sandbox_for
from gradeproof.sandbox.protocol import FROM_OBSERVER
from gradeproof.sandbox.supervisor import Launch, Supervisor, Turn
from gradeproof.util.errors import HarnessError, UsageError

SECONDS = 10
LIMITS = Limits(reply_seconds=8 * SECONDS, trial_seconds=86_400, output_mib=1024)
COMMAND = ("python3", "-I", "-B", "-c", f"{FROM_OBSERVER}.rows import main; main()")


def parsed(text: str) -> ast.Module:
    """Parse Python source. Any failure is raised as SyntaxError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


@dataclass(frozen=True)
class Code:
    row: Row
    test: str  # defines check(candidate)
    stub: str  # the prompt, made to run
    contract: str  # a function that raises on an invalid input
    no_contract: str | None  # why that function allows everything
    comparisons: Comparisons

    @classmethod
    def of(cls, row: Row, where: object) -> "Code":
        try:
            test = parsed(row.test)
        except SyntaxError as error:
            raise UsageError(f"{where}: test: is not Python ({error}); fix it") from None
        text = row.test
        if not any(isinstance(node, ast.FunctionDef) and node.name == "check" for node in test.body):
            if not any(isinstance(node, ast.Assert) and row.entry_point in ast.unparse(node) for node in test.body):
                advice = f"define check(candidate) in it, or assert on calls of {row.entry_point}"
                raise UsageError(f"{where}: test: has no check; {advice}")
            text = _as_check(test.body, row.entry_point)
            # The prompt's example may allow more answers than the test does, such as any order.
            test = parsed(_as_check([*test.body, *_examples(row.prompt)], row.entry_point))
        return cls(row, text, _stub(row), *_contract(row), comparisons_in(test))

    @property
    def reference(self) -> str:
        return self.row.prompt + self.row.canonical_solution

    def parts(self, candidate: Candidate) -> list[str]:
        """Return the sources to run in turn. `main.py` may be a whole program, or only the function's body."""
        text = next((f.data for f in candidate.files if f.path == "main.py"), b"").decode("utf-8-sig", errors="replace")
        if re.match(r"(\s*\n)?[ \t]+\S", text) and not text.startswith(self.row.prompt):
            return [self.row.prompt + text]
        return [text] if candidate.kind in ("reference", "mutant") else [self.stub, text]


def _as_check(statements: list[ast.stmt], function: str) -> str:
    """Wrap MBPP-style statements, which call the function by its name, in a `check` that takes it under that name."""
    imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    # Some rows use a standard module that only their original harness imported.
    nodes = (node for statement in statements for node in ast.walk(statement))
    used = {ast.unparse(node.value) for node in nodes if isinstance(node, ast.Attribute)} & sys.stdlib_module_names
    implied = [ast.Import([ast.alias(name)]) for name in sorted(used - {function})]
    # The definition hides a candidate that is itself called `check`, and that may call itself.
    module: Any = parsed(f"def check({function}): globals()[{function!r}] = locals()[{function!r}]")
    kept = module.body[0].body if function == "check" else []
    module.body[0].body = [*kept, *(node for node in statements if node not in imports)]
    return ast.unparse(ast.Module([*implied, *imports, *module.body], []))


def _examples(prompt: str) -> Iterator[ast.stmt]:
    for line in re.findall(r"^assert .*", prompt, re.MULTILINE):
        with suppress(SyntaxError):
            yield from parsed(line).body


def _stub(row: Row) -> str:
    indent = re.search(r"^[ \t]*(?=\S)", row.canonical_solution, re.MULTILINE)
    for text in (row.prompt, f"{row.prompt}\n{indent[0] if indent else ''}pass\n"):
        with suppress(SyntaxError):
            parsed(text)
            return text
    return ""


def _contract(row: Row) -> tuple[str, str | None]:
    anything = "def gradeproof_contract(*arguments): pass"
    if not (row.contract or "").strip():
        return anything, "the row has no contract, so there is no way to know that the input is valid"
    try:
        functions = (n for n in parsed(row.prompt + row.canonical_solution).body if isinstance(n, ast.FunctionDef))
        *_, entry = (node for node in functions if node.name == row.entry_point)
        body = textwrap.indent(textwrap.dedent(str(row.contract).replace("\r\n", "\n")), "    ")
        parsed(text := f"def gradeproof_contract({ast.unparse(entry.args)}):\n{body}\n")
    except (SyntaxError, ValueError):
        return anything, "the row's contract does not fit its function"
    return text, None


@dataclass
class RowProcess:
    supervisor: Supervisor
    greeting: bytes
    _running: bool = False

    def ask(self, **request: Any) -> Any:
        """Send one request to the runner, starting it if need be, and return its reply."""
        line = json.dumps(request).encode() + b"\n"
        if not self._running:
            self.supervisor.start(Launch(COMMAND))
            line = self.greeting + line
        self._running = False  # in case the machine is too busy, which ends the runner
        talk = self.supervisor.talk([Turn(line, 1)])
        self._running = talk.ending is None
        if talk.ending:
            raise RunnerDied(talk.ending.summary)
        try:
            return json.loads(talk.replies[0])
        except (ValueError, RecursionError):
            raise RunnerDied("wrote over the runner's reply") from None

    def check(self, parts: list[str], seconds: float = SECONDS, *, record: bool = False) -> dict[str, Any]:
        patience = min(SECONDS, 0.5 + 4 * seconds)
        try:
            answer = self.ask(op="check", parts=parts, seconds=seconds, patience=patience, record=record)
        except RunnerDied as error:
            answer = {"error": f"the candidate {error}"}
        return answer if isinstance(answer, dict) else {"error": "it wrote over the runner's reply"}


class RunnerDied(HarnessError):
    """The code under test ended the runner too, by exceeding a limit or by a signal."""


@contextmanager
def runner(code: Code, trial: Trial) -> Iterator[RowProcess]:
    row, how = code.row, code.comparisons
    greeting = {
        "entry": row.entry_point,
        "test": code.test,
        "reference": [code.reference],
        "contract": code.contract,
        "tolerance": max(how.tolerance, row.atol or 0),
        "by_truth": how.by_truth,
        "seed": trial.seed,
    }
    with sandbox_for(trial.environment).open(LIMITS) as channel:
        yield RowProcess(Supervisor(channel, LIMITS, (), ()), json.dumps(greeting).encode() + b"\n")
