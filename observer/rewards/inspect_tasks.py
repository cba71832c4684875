"""The adapter for an Inspect task. Its solver runs with the reply in place of a model's, and then its first scorer."""

from __future__ import annotations

import importlib
import os
import random
from itertools import islice
from typing import Any

from .common import Adapter, Calls, Invalid, Needs, finished, load_file, packed, source_of, unpacked

MODEL = "mockllm/model"


class InspectTask(Adapter):
    def __init__(self, subject: dict[str, Any]) -> None:
        self._subject = subject
        self._models, self._solvers, self._scorers = (
            importlib.import_module(f"inspect_ai.{name}") for name in ("model", "solver", "scorer")
        )
        self._reply: str | None = None  # None while a scorer runs
        self._asked_judge = False
        os.environ["INSPECT_EVAL_MODEL"] = MODEL
        os.chdir(os.path.dirname(subject["file"]))  # as Inspect does
        random.seed(0)
        self._module = load_file(subject["file"])
        make = getattr(self._module, subject["name"], None)
        self._task: Any = make() if callable(make) else None
        if not isinstance(self._task, importlib.import_module("inspect_ai").Task):
            raise Invalid(f"has no task {subject['name']}; name a function that is marked @task")
        if self._task.sandbox:
            raise Needs("a sandbox of Inspect's, in which an agent works")
        if not self._task.scorer:
            raise Invalid("has no scorer; give the task one")

    async def _generate(self, *_: Any, **__: Any) -> Any:
        """Stand in for every model: give a solver the reply, and refuse a scorer."""
        if self._reply is None:
            self._asked_judge = True
            raise Needs("a judge model")
        return self._models.ModelOutput.from_content(MODEL, self._reply)

    async def _solved(self, sample: Any, number: int, reply: str) -> Any:
        if sample.sandbox:
            raise Needs("a sandbox of Inspect's, in which an agent works")
        given = sample.input
        state = self._solvers.TaskState(
            model=self._models.ModelName(MODEL),
            sample_id=number + 1 if sample.id is None else sample.id,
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

        self._models.Model.generate = self._generate
        self._reply = reply
        random.seed(number)  # A solver may shuffle the choices.
        try:
            setup = self._task.setup or []
            return await self._solvers.chain(setup, self._task.solver)(state, generate)
        finally:
            self._reply = None
            random.seed()

    async def _score(self, sample: Any, number: int, reply: str) -> Any:
        state = await self._solved(sample, number, reply)
        self._asked_judge = False
        score = await self._task.scorer[0](state, self._scorers.Target(sample.target))
        if self._asked_judge:
            raise Needs("a judge model")
        to_float = self._scorers.value_to_float()
        if score is None or isinstance(score.value, list):
            return score and score.value
        if isinstance(score.value, dict):
            return {key: to_float(value) for key, value in score.value.items()}
        return score.value if isinstance(score.value, float) else to_float(score.value)

    def describe(self, count: int) -> dict[str, Any]:
        rows = []
        for number, sample in enumerate(islice(self._task.dataset, count)):
            native = packed(sample)
            state = finished(self._solved(sample.model_copy(deep=True), number, ""))
            prompt = "\n\n".join(message.text for message in state.messages if message.role != "assistant")
            columns = {"input": prompt, "target": sample.target, "choices": sample.choices, "id": sample.id}
            rows.append({"columns": {**columns, "metadata": sample.metadata}, "native": native})
        others = len(self._task.scorer) - 1
        return {
            "rows": rows,
            "prompt_field": "input",
            "gold_field": "target",
            "source": source_of(self._module),
            "untried": [f"{others} more of the task's scorers"] if others else [],
        }

    def score(self, calls: Calls) -> list[Any]:
        ((payload, reply),) = calls
        sample = unpacked(payload["native"]) if payload["native"] else self._task.dataset[payload["number"]]
        if "gold" in payload:
            sample = sample.model_copy(update={"target": payload["gold"]})
        return [finished(self._score(sample, payload["number"], reply))]

    def snippet(self, calls: Calls) -> list[str]:
        file, name = self._subject["file"], self._subject["name"]
        usage = "'usage': m.ModelUsage()"  # Counting tokens would download a tokenizer.
        output = f"m.ModelOutput.from_content('mockllm', reply).model_copy(update={{{usage}}})"
        model = f"m.get_model({MODEL!r}, custom_outputs=lambda *_: {output}, memoize=False)"
        run = f"inspect_ai.eval({name!r}, model={model}, limit=(row, row + 1), display='none')"
        run = run.replace(repr(name), repr(f"{os.path.basename(file)}@{name}"), 1)
        return [
            f"import os, inspect_ai, inspect_ai.model as m; os.chdir({os.path.dirname(file)!r})",
            f"calls = {[(payload['number'], reply) for payload, reply in calls]!r}",
            f"print([[each.value for each in {run}[0].samples[0].scores.values()] for row, reply in calls])",
        ]
