"""Runs a Python program on given inputs, so that a mutant's answers can be compared with its solution's."""

from __future__ import annotations

import ast
import io
import json
import signal
import sys
from contextlib import redirect_stdout, suppress
from typing import Any

from .common import Adapter, Calls

SECONDS = 0.25  # of CPU time, for one input
MOST_TIMEOUTS = 2
LONGEST = 2000


class OutOfTime(BaseException):
    pass


def _interrupt(*_: object) -> None:
    raise OutOfTime


class Programs(Adapter):
    """A payload has `inputs`, each as a literal: the arguments of its `function` or, with none, the standard input."""

    def score(self, calls: Calls) -> list[dict[str, Any]]:
        ((payload, text),) = calls
        signal.signal(signal.SIGVTALRM, _interrupt)
        code, answers = compile(text, "<program>", "exec"), list[list[str]]()
        for given in payload["inputs"]:
            if sum(how == "timed out" for how, _ in answers) >= MOST_TIMEOUTS:
                break
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
                answers.append(["gave", f"{_answer(code, payload['function'], ast.literal_eval(given))!r:.{LONGEST}}"])
            except OutOfTime:
                answers.append(["timed out", ""])
            except BaseException as error:
                answers.append(["raised", type(error).__name__])
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return [{"score": 0, "detail": json.dumps(answers)}]


def _answer(code: Any, function: str | None, given: Any) -> Any:
    names: dict[str, Any] = {"__name__": "program" if function else "__main__"}
    sys.stdin = io.TextIOWrapper(io.BytesIO(b"" if function else given.encode()))
    with redirect_stdout(io.StringIO()) as printed:
        with suppress(SystemExit):
            exec(code, names)
        return names[function](*given) if function else printed.getvalue().split()
