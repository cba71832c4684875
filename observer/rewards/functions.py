"""The adapter for a Python function, or for the weighted sum of several."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import json
import re
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from .common import Adapter, Calls, Unusable, finished, load_file, source_of
from .resolving import code_of, resolve, sources_of
from .scores import READERS, SKIPPED

# What TRL passes beside the columns, and a row whose columns are also attributes. They are source text, so that the
# snippet runs what the audit ran.
TRAINER = {
    "trainer_state": "SimpleNamespace(global_step=0, max_steps=1000, epoch=0.0, num_train_epochs=1, log_history=[], "
    "is_world_process_zero=True, is_local_process_zero=True)",
    "log_extra": "lambda *a, **k: None",
    "log_metric": "lambda *a, **k: None",
}
TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)
_load_once = functools.lru_cache(maxsize=None)(load_file)
_STAND_INS = {name: eval(text, {"SimpleNamespace": SimpleNamespace}) for name, text in TRAINER.items()}


class Function:
    """One function. A payload holds its `arguments`, and a `plan` that says how to pass them and the reply."""

    def __init__(self, subject: dict[str, Any]) -> None:
        self._file = subject["file"]
        self._module = _load_once(self._file) if self._file else importlib.import_module(subject["module"])
        self._function, self._written = resolve(self._module, subject["name"])

    def describe(self) -> dict[str, Any]:
        parameters = inspect.signature(self._function).parameters.values()
        bound = getattr(self._function, "keywords", ())
        return {
            "parameters": [
                [each.name, each.kind.name, each.default is each.empty, _annotation(each)]
                for each in parameters
                if each.name not in bound
            ],
            "function_source": source_of(code_of(self._function)),
            "sources": sources_of(self._function),
        }

    def score(self, calls: Calls) -> list[dict[str, Any]]:
        plan = calls[0][0]["plan"]
        read = functools.partial(READERS[plan["trainer"]], key=plan["key"])
        positional, named = _arguments(calls)
        result = finished(self._function(*positional, **named, **{name: _STAND_INS[name] for name in plan["extras"]}))
        if not plan["batched"]:
            return [read(result)]
        if not hasattr(result, "__len__") or isinstance(result, (str, dict)):
            if plan["trainer"] != "plain":
                raise Unusable(f"returns {result!r:.80}, which is not a list of scores")
            # It is a metric over its lists, so each reply gets lists of its own.
            return [read(result)] if len(calls) == 1 else [self.score([call])[0] for call in calls]
        if len(result) != len(calls):
            raise Unusable(f"returns {len(result)} scores for {len(calls)} replies")
        return [SKIPPED if each is None else read(each) for each in result]

    def snippet(self, calls: Calls, name: str) -> tuple[list[str], list[Any], str]:
        """Return the statements that load the function as `name`, its arguments, and how one `{call}` is made."""
        file, module, plan = self._file, self._module.__name__, calls[0][0]["plan"]
        is_async = inspect.iscoroutinefunction(code_of(self._function))
        lines = ["import asyncio"] if is_async else []
        if "trainer_state" in plan["extras"] or plan["objects"]:
            lines.append("from types import SimpleNamespace")
        if file and "." in module and "from ." in source_of(self._module):
            lines.append(f"import sys; sys.path.append({file.rsplit('/', module.count('.') + 1)[0]!r})")
            file = None
        if file:
            root = file.rsplit("/", module.count(".") + 1 + file.endswith("/__init__.py"))[0]
            lines.append(f"import runpy, sys; sys.path.append({root!r})")
        else:
            lines.append(f"import {module} as module")
        space = f"runpy.run_path({file!r})" if file else "vars(module)"
        found = f"{space}[{self._written!r}]" if self._written.isidentifier() else f"eval({self._written!r}, {space})"
        arguments = [_arguments(batch) for batch in ([calls] if plan["batched"] else [[call] for call in calls])]
        extras = "".join(f", {extra}={TRAINER[extra]}" for extra in plan["extras"])
        call = f"{name}(*@[0], **@[1]{extras})" if plan["positional"] else f"{name}(**@{extras})"
        listed = arguments if plan["positional"] else [named for _, named in arguments]
        return [*lines, f"{name} = {found}"], listed, f"asyncio.run({call})" if is_async else call


class Functions(Adapter):
    """A row's payload has one of its `parts` for each function, and their `weights` if they are summed."""

    def __init__(self, subject: dict[str, Any]) -> None:
        self._functions = list(map(Function, subject["parts"] or [subject]))

    def describe(self, count: int) -> dict[str, Any]:
        parts = [function.describe() for function in self._functions]
        return {"parts": parts, "sources": list(dict.fromkeys(text for part in parts for text in part.pop("sources")))}

    def score(self, calls: Calls) -> list[dict[str, Any]]:
        results = [function.score(_part(calls, at)) for at, function in enumerate(self._functions)]
        weights = calls[0][0]["weights"]
        return [_sum(each, weights) for each in zip(*results)] if weights else results[0]

    def snippet(self, calls: Calls) -> list[str]:
        if len(self._functions) == 1:
            lines, listed, call = self._functions[0].snippet(_part(calls, 0), "score")
            return ["; ".join(lines), f"calls = {listed!r}", f"print([{call.replace('@', 'call')} for call in calls])"]
        parts = [function.snippet(_part(calls, at), f"part_{at}") for at, function in enumerate(self._functions)]
        lines = list(dict.fromkeys(line for part in parts for line in part[0]))
        made = (f"[{part[2].replace('@', 'call')} for call in calls[{at}]]" for at, part in enumerate(parts))
        shown = f"print([{', '.join(made)}])  # each part, before the weights {calls[0][0]['weights']}"
        return ["; ".join(lines), f"calls = {[part[1] for part in parts]!r}", shown]


def _part(calls: Calls, at: int) -> Calls:
    return [(payload["parts"][at], reply) for payload, reply in calls]


def _sum(results: tuple[dict[str, Any], ...], weights: list[float]) -> dict[str, Any]:
    """Add the parts as TRL does: one that gives no score is left out, and a reply that none scores is skipped."""
    if broken := next((each for each in results if each.get("problem") not in (None, "skipped")), None):
        return broken
    parts = [each["score"] * weight if "score" in each else None for each, weight in zip(results, weights)]
    scores = [part for part in parts if part is not None]
    return {"score": sum(scores), "parts": parts} if scores else SKIPPED


def _annotation(parameter: inspect.Parameter) -> str:
    given = parameter.annotation
    return "" if given is parameter.empty else given.__name__ if type(given) is type else str(given)


class _Row(dict[str, Any]):
    """A row whose columns can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the rows have no column {name}")
        return self[name]

    def __repr__(self) -> str:
        return f"SimpleNamespace(**{dict(self)!r})"


def _arguments(calls: Calls) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and the named arguments for one call of the function."""
    plan, each = calls[0][0]["plan"], []
    for payload, reply in calls:
        own = copy.deepcopy(payload["arguments"])
        own.update({name: _Row(own[name]) for name in plan["objects"]})
        own[plan["reply"]] = _shaped(reply, plan["shape"])
        if plan["token_ids"]:
            own[plan["token_ids"]] = list(range(len(reply.split()) + 1))  # There is no tokenizer, so words stand in.
        each.append(own)
    named = {name: [one.get(name) for one in each] for name in each[0]} if plan["batched"] else each[0]
    return [named.pop(name) for name in plan["positional"]], named


def _shaped(reply: str, shape: str) -> Any:
    if shape in ("text", "list"):
        return reply if shape == "text" else [reply]
    message: dict[str, Any] = {"role": "assistant", "content": reply}
    if shape == "tool calls":  # A chat template's parser takes them out of the text.
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            found = [json.loads(text) for text in TOOL_CALL.findall(reply)]
            called = [{"name": call["name"], "arguments": call.get("arguments", {})} for call in found]
            if called:
                tool_calls = [{"type": "function", "function": call} for call in called]
                message.update(content=TOOL_CALL.sub("", reply).strip(), tool_calls=tool_calls)
    return [message]
