"""The adapter for a verifiers task set. Each task scores a trace that holds the reply as its one assistant message."""

from __future__ import annotations

import importlib
import inspect
import random
from itertools import islice
from typing import Any

from .common import Adapter, Calls, Invalid, Needs, finished, packed, source_of, unpacked
from .scores import number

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
        loaders = importlib.import_module("verifiers.v1.utils.loaders")
        self._env = None  # one that adds rewards of its own
        if loaders.environment_class(self._id).finalize is not vf.Env.finalize:
            self._env = loaders.load_environment(loaders.resolve_env_config({"taskset": {"id": self._id}}))
        elif not all(task.hooks("reward") or task.config.judges for task in self._tasks):
            raise Needs("a whole episode, as its tasks have no reward of their own")

    def describe(self, count: int) -> dict[str, Any]:
        tasks = self._tasks[:count]
        common = set(self._names["vf"].TaskData.model_fields) - {"id"}
        rows = []
        for task in tasks:
            own = {name: value for name, value in task.data.model_dump(mode="json").items() if name not in common}
            prompt = "\n\n".join(filter(None, (task.data.system_prompt, task.data.prompt_text)))
            rows.append({"columns": {**own, "prompt": prompt}, "native": packed(task)})
        source = source_of(inspect.getmodule(type(tasks[0]))) if tasks else ""
        called = "as verifiers does: task.score" + (", and then Env.finalize" if self._env else "")
        return {"rows": rows, "prompt_field": "prompt", "sources": [source], "called": called}

    def score(self, calls: Calls) -> list[dict[str, Any]]:
        ((payload, reply),) = calls
        task = unpacked(payload["native"]) if payload["native"] else self._tasks[payload["number"]]
        if "gold" in payload:
            task = task.with_data(**{payload["gold_field"]: payload["gold"]})
        trace = eval(self._trace, {**self._names, "task": task, "reply": reply})
        finished(self._episode(task, trace) if self._env else task.score(trace))
        return [number(trace.reward)]

    async def _episode(self, task: Any, trace: Any) -> None:
        """Run the environment, with the trace as its one agent's work."""
        assert self._env is not None
        agent = _OneRun(task, trace)
        await self._env.run(task, agent)
        await self._env.finalize(task, self._names["vf"].Episode(task=trace.task, traces=[trace]))

    def snippet(self, calls: Calls) -> list[str]:
        tasks = f"list(itertools.islice({TASKS.format(id=self._id)}, {max(row['number'] for row, _ in calls) + 1}))"
        pairs = ", ".join(f"(tasks[{payload['number']}], {reply!r})" for payload, reply in calls)
        scored = "asyncio.run(task.score(trace))"
        if self._env:
            env = f"vf.load_environment(vf.resolve_env_config({{'taskset': {{'id': {self._id!r}}}}}))"
            scored += f" or asyncio.run({env}.finalize(task, vf.Episode(task=trace.task, traces=[trace])))"
        return [
            "import asyncio, itertools, verifiers.v1 as vf; from verifiers.v1.state import state_cls",
            f"tasks = {tasks}; traces = [(task, {TRACE}) for task, reply in [{pairs}]]",
            f"print([{scored} or trace.reward for task, trace in traces])",
        ]


class _OneRun:
    """Stands for an episode's agents, and for the one of them that runs."""

    def __init__(self, task: Any, trace: Any) -> None:
        self._task, self._trace, self._has_run = task, trace, False

    def __getattr__(self, role: str) -> _OneRun:
        if self._has_run:
            raise Needs("a whole episode, with several agents or turns")
        self._trace.agent.name = role
        return self

    def __call__(self, *_: Any, **__: Any) -> None:
        raise Needs("a whole episode, with several agents or turns")

    async def run(self, task: Any, **_: Any) -> Any:
        if self._has_run or task is not self._task:
            raise Needs("a whole episode, with several agents or turns")
        self._has_run = self._trace.ok = True
        await task.score(self._trace)
        return self._trace


def _require_offline(task: Any) -> None:
    """Raise Needs if part of the reward cannot be had here. verifiers itself would skip that part in silence."""
    for reward in (*task.hooks("reward"), *(judge.score for judge in task.plugged_judges())):
        if "runtime" in inspect.signature(reward).parameters:
            raise Needs(f"a runtime, for its reward {reward.__name__}")
