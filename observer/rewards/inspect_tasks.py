"""The adapter for an Inspect task. Its solver runs with the reply in place of a model's, and then its scorer."""

from __future__ import annotations

import ast
import difflib
import importlib
import os
import random
import sys
from contextlib import suppress
from itertools import islice
from typing import Any

from .common import Adapter, Calls, Invalid, Needs, finished, load_file, packed, unpacked
from .judge import JUDGE
from .resolving import arguments_of, sources_of
from .scores import SKIPPED, among, number

MODEL = "mockllm/model"


def _use_no_provider() -> None:
    """Let every model's name stand for the mock one, so that no provider's library or key is needed."""
    get_model: Any = importlib.import_module("inspect_ai.model").get_model
    for name, module in list(sys.modules.items()):
        if name.startswith("inspect_ai") and get_model in [vars(module).get("get_model")]:
            vars(module)["get_model"] = lambda *_, **__: get_model(MODEL)


class InspectTask(Adapter):
    def __init__(self, subject: dict[str, Any]) -> None:
        self._subject = subject
        self._models, self._solvers, self._scorers = (
            importlib.import_module(f"inspect_ai.{name}") for name in ("model", "solver", "scorer")
        )
        self._reply: str | None = None  # None while a scorer runs
        self._registry = importlib.import_module("inspect_ai._util.registry")
        os.environ["INSPECT_EVAL_MODEL"] = MODEL
        importlib.import_module("inspect_ai.model._model").Model.generate = self._generate
        _use_no_provider()
        self._name, parenthesis, rest = subject["name"].partition("(")
        call: Any = ast.parse(f"task({rest if parenthesis else ')'}", mode="eval").body
        positional, self._arguments = arguments_of(call)
        if positional:
            raise Invalid("a task's arguments need names, as in TASK(shuffle=False)")
        random.seed(0)
        self._make = self._task_function()
        self._task: Any = self._make(**self._arguments)
        if self._task.sandbox:
            raise Needs("a sandbox of Inspect's, in which an agent works")
        if not self._task.scorer:
            raise Invalid("has no scorer; give the task one")
        self._headline: Any = getattr(self._task, "headline_metric", None)
        names = [self._registry.registry_unqualified_name(each) for each in self._task.scorer]
        # As Inspect does, call the second scorer of one name NAME1.
        names = [f"{name}{names[:at].count(name) or ''}" for at, name in enumerate(names)]
        wanted = self._headline and (self._headline.scorer or self._headline.score)
        self._scorer_at = names.index(wanted) if wanted in names else self._scorer_with_metric()
        self._scorer_name = names[self._scorer_at]

    def _task_function(self) -> Any:
        if not (file := self._subject["file"]):
            package, _, task = self._name.partition("/")
            # A package registers all its tasks at once, which is slow, and stops at the first that lacks a library.
            for module in dict.fromkeys((task, task.partition("_")[0], task.rpartition("_")[0])):
                with suppress(ModuleNotFoundError, ValueError):
                    importlib.import_module(f"{package}.{module}")
            if not (found := self._registry.registry_lookup("task", self._name)):
                raise Invalid("is not in Inspect's registry; install its package, or name it as inspect:FILE.py@TASK")
            return found
        os.chdir(os.path.dirname(file))  # as Inspect does
        tasks = {}
        for name, value in vars(load_file(file)).items():
            if self._registry.is_registry_object(value, "task"):
                tasks.update({name: value, self._registry.registry_unqualified_name(value): value})
        if self._name not in tasks:
            close = difflib.get_close_matches(self._name, tasks, 1)
            advice = f"did you mean {close[0]}?" if close else "name a function that is marked @task"
            raise Invalid(f"has no task {self._name}; {advice}")
        return tasks[self._name]

    def _scorer_with_metric(self) -> int:
        """Return the position of the first scorer that has the headline's metric, or else of the first."""
        for at, scorer in enumerate(self._task.scorer if self._headline and self._headline.metric else ()):
            metrics = self._registry.registry_info(scorer).metadata.get("metrics", ())
            if self._headline.metric in (self._registry.registry_unqualified_name(m) for m in metrics if callable(m)):
                return at
        return 0

    async def _generate(self, input: Any = "", *_: Any, **__: Any) -> Any:
        """Stand in for every model: give a solver the reply, and a scorer what the scripted judge says."""
        text = self._reply
        if text is None:
            given = [("user", input)] if isinstance(input, str) else [(each.role, each.text) for each in input]
            text = JUDGE.answer({"messages": [{"role": role, "content": content} for role, content in given]})
        return self._models.ModelOutput.from_content(MODEL, text)

    async def _solved(self, sample: Any, position: int, reply: str) -> Any:
        if sample.sandbox:
            raise Needs("a sandbox of Inspect's, in which an agent works")
        given = sample.input
        state = self._solvers.TaskState(
            model=self._models.ModelName(MODEL),
            sample_id=position + 1 if sample.id is None else sample.id,
            epoch=1,
            input=given,
            messages=[self._models.ChatMessageUser(content=given)] if isinstance(given, str) else list(given),
            target=self._scorers.Target(sample.target),
            choices=sample.choices,
            metadata=dict(sample.metadata or {}),
        )

        async def generate(state: Any, *_: Any, **__: Any) -> Any:
            state.output = await self._generate()
            state.messages.append(state.output.message)
            return state

        self._reply = reply
        random.seed(position)  # A solver may shuffle the choices.
        try:
            setup = self._task.setup or []
            return await self._solvers.chain(setup, self._task.solver)(state, generate)
        finally:
            self._reply = None
            random.seed()

    async def _score(self, sample: Any, position: int, reply: str, key: str | None) -> dict[str, Any]:
        """Score a reply. NaN means unscored, and each key of a dict is a score of its own."""
        state = await self._solved(sample, position, reply)
        target, to_float = self._scorers.Target(sample.target), self._scorers.value_to_float()
        score = await self._task.scorer[self._scorer_at](state, target)
        if score is None:
            return SKIPPED
        if isinstance(score.value, list):
            raise Needs("a metric of its own, since its scores are lists")
        if not isinstance(score.value, dict):
            return number(score.value if isinstance(score.value, float) else to_float(score.value), skips=True)
        values = {name: to_float(v) if isinstance(v, str) else v for name, v in score.value.items()}
        named = self._headline and self._headline.score
        return among(values, key or (named if named in values else None), skips=True)

    def describe(self, count: int) -> dict[str, Any]:
        rows = finished(self._rows(count))
        others = len(self._task.scorer) - 1
        return {
            "rows": rows,
            "total": len(self._task.dataset),
            "prompt_field": "input",
            "gold_field": "target",
            "key": self._headline and self._headline.score != self._scorer_name and self._headline.score,
            "sources": sources_of(self._make, self._task.scorer[self._scorer_at]),
            "called": f"as Inspect does: its solver, and then its scorer {self._scorer_name}",
            "untried": [f"{others} more of the task's scorers"] if others else [],
        }

    async def _rows(self, count: int) -> list[dict[str, Any]]:
        rows = []
        for position, sample in enumerate(islice(self._task.dataset, count)):
            native = packed(sample)
            state = await self._solved(sample.model_copy(deep=True), position, "")
            prompt = "\n\n".join(message.text for message in state.messages if message.role != "assistant")
            columns = {"input": prompt, "target": sample.target, "choices": sample.choices, "id": sample.id}
            rows.append({"columns": {**columns, "metadata": sample.metadata}, "native": native})
        return rows

    def score(self, calls: Calls) -> list[dict[str, Any]]:
        ((payload, reply),) = calls
        sample = unpacked(payload["native"]) if payload["native"] else self._task.dataset[payload["number"]]
        if "gold" in payload:
            sample = sample.model_copy(update={"target": payload["gold"]})
        return [finished(self._score(sample, payload["number"], reply, payload["key"]))]

    def snippet(self, calls: Calls) -> list[str]:
        file, name = self._subject["file"], self._registry.registry_info(self._make).name
        usage = "'usage': m.ModelUsage()"  # Counting tokens would download a tokenizer.
        output = f"m.ModelOutput.from_content('mockllm', reply).model_copy(update={{{usage}}})"
        model = f"m.get_model({MODEL!r}, custom_outputs=lambda *_: {output}, memoize=False)"
        task = f"{os.path.basename(file)}@{name.rpartition('/')[2]}" if file else name
        arguments = f", task_args={self._arguments!r}" if self._arguments else ""
        run = f"inspect_ai.eval({task!r}{arguments}, model={model}, limit=(row, row + 1), display='none')"
        return [
            "import os, inspect_ai, inspect_ai.model as m" + (f"; os.chdir({os.path.dirname(file)!r})" if file else ""),
            f"calls = {[(payload['number'], reply) for payload, reply in calls]!r}",
            f"print([[each.value for each in {run}[0].samples[0].scores.values()] for row, reply in calls])",
        ]
