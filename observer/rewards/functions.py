"""The adapter for a Python function: a plain one, verl's `compute_score`, or TRL's, which takes lists."""

from __future__ import annotations

import copy
import difflib
import importlib
import inspect
from functools import reduce
from types import SimpleNamespace
from typing import Any

from .common import Adapter, Calls, Invalid, Unusable, finished, load_file, source_of

# What TRL passes beside the columns, as source text for both the call and the snippet.
TRAINER = {
    "trainer_state": "SimpleNamespace(global_step=0, max_steps=1, epoch=0.0)",
    "log_extra": "lambda *a, **k: None",
    "log_metric": "lambda *a, **k: None",
}


class Function(Adapter):
    """A row's payload holds its `arguments`, and a `plan` that says how to pass them and the reply."""

    def __init__(self, subject: dict[str, Any]) -> None:
        self._subject = subject
        file, name = subject["file"], subject["name"]
        self._module = load_file(file) if file else importlib.import_module(subject["module"])
        try:
            self._function: Any = reduce(getattr, name.split("."), self._module)
        except AttributeError:
            own = vars(self._module).items()
            names = [key for key, value in own if getattr(value, "__module__", None) == self._module.__name__]
            close = difflib.get_close_matches(name, names, 1)
            advice = f"did you mean {close[0]}?" if close else f"it defines {', '.join(names[:12]) or 'none'}"
            raise Invalid(f"has no function {name}; {advice}") from None
        if not callable(self._function) or inspect.isclass(self._function):
            raise Invalid(f"{name} is not a function; name one that takes a reply and returns its score")

    def describe(self, count: int) -> dict[str, Any]:
        parameters = inspect.signature(self._function).parameters.values()
        return {
            "parameters": [[each.name, each.kind.name, each.default is each.empty] for each in parameters],
            "function_source": source_of(self._function),
            "source": source_of(self._module),
        }

    def score(self, calls: Calls) -> list[Any]:
        positional, named = _arguments(copy.deepcopy(calls))
        plan = calls[0][0]["plan"]
        named.update({name: eval(TRAINER[name], {"SimpleNamespace": SimpleNamespace}) for name in plan["trainer"]})
        result = finished(self._function(*positional, **named))
        if not plan["batched"]:
            if result is None:
                raise Unusable("returns None, which is not a score")
            return [result]
        if not hasattr(result, "__len__") or isinstance(result, (str, dict)):
            raise Unusable(f"returns {result!r:.80}, which is not a list of scores")
        if len(result) != len(calls):
            raise Unusable(f"returns {len(result)} scores for {len(calls)} replies")
        return list(result)

    def snippet(self, calls: Calls) -> list[str]:
        file, plan = self._subject["file"], calls[0][0]["plan"]
        head, dot, rest = self._subject["name"].partition(".")
        is_async = inspect.iscoroutinefunction(self._function)
        lines = ["import asyncio"] if is_async else []
        if "trainer_state" in plan["trainer"]:
            lines.append("from types import SimpleNamespace")
        if not file or "." in self._module.__name__:
            module = self._module.__name__
            if file and "from ." in source_of(self._module):
                lines.append(f"import sys; sys.path.append({file.rsplit('/', module.count('.') + 1)[0]!r})")
                file = None
        if file:
            lines.append(f"import runpy, sys; sys.path.append({file.rpartition('/')[0]!r})")
            lines.append(f"score = runpy.run_path({file!r})[{head!r}]{dot}{rest}")
        else:
            lines.append(f"import {self._module.__name__} as module; score = module.{head}{dot}{rest}")
        arguments = [_arguments(batch) for batch in ([calls] if plan["batched"] else [[call] for call in calls])]
        trainer = "".join(f", {name}={TRAINER[name]}" for name in plan["trainer"])
        by_position = bool(plan["positional"])
        calls_text = repr(arguments if by_position else [named for _, named in arguments])
        call = f"score(*call[0], **call[1]{trainer})" if by_position else f"score(**call{trainer})"
        call = f"asyncio.run({call})" if is_async else call
        return ["; ".join(lines), f"calls = {calls_text}", f"print([{call} for call in calls])"]


def _arguments(calls: Calls) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and the named arguments for one call of the function."""
    plan, each = calls[0][0]["plan"], []
    for payload, reply in calls:
        own: dict[str, Any] = {plan["reply"]: [{"role": "assistant", "content": reply}] if plan["messages"] else reply}
        if plan["token_ids"]:
            own[plan["token_ids"]] = list(range(len(reply.split()) + 1))  # There is no tokenizer, so words stand in.
        each.append({**payload["arguments"], **own})
    named = {name: [one.get(name) for one in each] for name in each[0]} if plan["batched"] else each[0]
    return [named.pop(name) for name in plan["positional"]], named
