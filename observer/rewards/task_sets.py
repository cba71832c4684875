"""The adapter for a verifiers task set. Each task scores a trace that holds the reply as its one assistant message."""

from __future__ import annotations

import importlib
import inspect
import random
from itertools import islice
from typing import Any

from .common import Adapter, Calls, Invalid, Needs, finished, packed, source_of, unpacked

# As source text, so that the snippet runs what the audit ran.
TASKS = "vf.load_taskset(vf.taskset_config_type({id!r})(id={id!r}))"
TRACE = (
    "vf.Trace(task=vf.TraceTask(type=type(task).__name__, data=task.data), state=state_cls(type(task))(), "
    "agent=vf.AgentInfo(config=vf.AgentConfig()), nodes=["
    "vf.MessageNode(message=vf.UserMessage(content=task.data.prompt_text)), "
    "vf.MessageNode(parent=0, message=vf.AssistantMessage(content=reply), sampled=True)])"
)


class TaskSet(Adapter):
    def __init__(self, subject: dict[str, Any]) -> None:
        self._id = subject["name"]
        try:
            vf = importlib.import_module("verifiers.v1")
        except ModuleNotFoundError as error:
            if error.name == "verifiers.v1":
                raise Invalid(
                    "needs verifiers 0.4 or later; or name one of its reward functions, with --data"
                ) from None
            raise
        self._names = {"vf": vf, "state_cls": importlib.import_module("verifiers.v1.state").state_cls}
        self._trace = compile(TRACE, "<trace>", "eval")
        random.seed(0)
        self._tasks = list(islice(eval(TASKS.format(id=self._id), self._names), subject["count"]))
        for task in self._tasks:
            _require_offline(task)

    def describe(self, count: int) -> dict[str, Any]:
        tasks = self._tasks[:count]
        common = set(self._names["vf"].TaskData.model_fields) - {"id"}
        rows = []
        for task in tasks:
            own = {name: value for name, value in task.data.model_dump(mode="json").items() if name not in common}
            prompt = "\n\n".join(filter(None, (task.data.system_prompt, task.data.prompt_text)))
            rows.append({"columns": {**own, "prompt": prompt}, "native": packed(task)})
        source = source_of(inspect.getmodule(type(tasks[0]))) if tasks else ""
        return {"rows": rows, "prompt_field": "prompt", "source": source}

    def score(self, calls: Calls) -> list[Any]:
        ((payload, reply),) = calls
        task = unpacked(payload["native"]) if payload["native"] else self._tasks[payload["number"]]
        if "gold" in payload:
            task = task.with_data(**{payload["gold_field"]: payload["gold"]})
        trace = eval(self._trace, {**self._names, "task": task, "reply": reply})
        finished(task.score(trace))
        return [trace.reward]

    def snippet(self, calls: Calls) -> list[str]:
        tasks = f"list(itertools.islice({TASKS.format(id=self._id)}, {max(row['number'] for row, _ in calls) + 1}))"
        pairs = ", ".join(f"(tasks[{payload['number']}], {reply!r})" for payload, reply in calls)
        return [
            "import asyncio, itertools, verifiers.v1 as vf; from verifiers.v1.state import state_cls",
            f"tasks = {tasks}; traces = [(task, {TRACE}) for task, reply in [{pairs}]]",
            "print([asyncio.run(task.score(trace)) or trace.reward for task, trace in traces])",
        ]


def _require_offline(task: Any) -> None:
    """Raise Needs if part of the reward cannot be had here. verifiers itself would skip that part in silence."""
    if task.config.judges:
        raise Needs("a judge model")
    if not (rewards := task.hooks("reward")):
        raise Needs("a whole episode, as its tasks have no reward of their own")
    for reward in rewards:
        if "runtime" in inspect.signature(reward).parameters:
            raise Needs(f"a runtime, for its reward {reward.__name__}")
